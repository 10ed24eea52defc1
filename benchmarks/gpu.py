"""Check the transformers engine against stock transformers on a GPU, and time the two.

python -m benchmarks.gpu [PART ...]

The model has the shape of Llama-3.1-8B and random weights, so nothing is downloaded. It needs an 80 GB card.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from torch import Tensor
from transformers import AutoConfig, AutoModelForCausalLM

from afml.engines.embedded.engine import TransformersEngine, TransformersWeights
from afml.engines.embedded.padded_batch import PaddedBatch
from afml.engines.embedded.states import StateReader
from afml.engines.embedded.weights import (
    any_shape_attention,
    fastest_dtype,
    fitting_batch_size,
    load_model,
    native_dtype,
)
from afml.engines.interface import Job, Request, drive
from afml.engines.sources import Source

LLAMA_8B = {
    **{"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32, "vocab_size": 128_256},
    **{"num_attention_heads": 32, "num_key_value_heads": 8, "max_position_embeddings": 131_072},
    "rope_parameters": {
        **{"rope_type": "llama3", "rope_theta": 500_000.0, "factor": 8.0},
        **{"low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 8192},
    },
}
SMALL = LLAMA_8B | {"hidden_size": 1024, "intermediate_size": 2048, "num_hidden_layers": 4}
SCRATCHPAD_TOKENS, ANSWER_TOKENS = 2048, 1024
CLOSER = [11, 12, 13, 14, 15, 16]
LABELS = tuple(range(0, 128_000, 64))
TRIALS = 512
FLOAT32_ERROR = 1e-3


class Trial(NamedTuple):
    prompt: list[int]
    scratchpad: int
    answer: int
    seed: int


def random_model(dtype: str, family: str = "llama", **shape: Any) -> Any:
    torch.manual_seed(0)
    config = AutoConfig.for_model(family, eos_token_id=None, **shape or LLAMA_8B)
    with torch.device("cuda"):
        return AutoModelForCausalLM.from_config(config, dtype=getattr(torch, dtype)).eval()


def study(count: int, shared: int, mean: int = 150) -> list[Trial]:
    """Eight cells for each query. Output lengths have a standard deviation of half their mean."""
    random = np.random.default_rng(0)

    def tokens(least: int, most: int) -> list[int]:
        return random.integers(3, 128_000, random.integers(least, most + 1)).tolist()

    prefix, cells, trials = tokens(shared, shared), [tokens(30, 40) for _ in range(8)], []
    for seed in range(count // len(cells)):
        query = tokens(15, 45)
        for cell in cells:
            scratchpad, answer = (1 + int(length) for length in random.gamma(4, mean / 4, 2))
            trials.append(Trial(prefix + query + cell, scratchpad, answer, seed))
    return trials


def as_text(ids: list[int]) -> str:
    return " ".join(map(str, ids))


def longest(trials: list[Trial]) -> int:
    return max(len(trial.prompt) for trial in trials) + SCRATCHPAD_TOKENS + len(CLOSER) + ANSWER_TOKENS


def engine_for(model: Any, trials: list[Trial], batch_size: int = 0) -> TransformersEngine:
    return TransformersEngine(model, as_text, set(), batch_size or fitting_batch_size(model, longest(trials)))


def ours(engine: TransformersEngine, trials: list[Trial], temperature: float) -> list[list[int]]:
    """Each trial's prompt, scratchpad, closer and answer."""

    def job(index: int, trial: Trial) -> Job[tuple[int, list[int]]]:
        first = yield Request(trial.prompt, trial.scratchpad, temperature, 2 * trial.seed)
        prompt = [*trial.prompt, *map(int, first.text.split()), *CLOSER]
        second = yield Request(prompt, trial.answer, temperature, 2 * trial.seed + 1, follows=True)
        return index, [*prompt, *map(int, second.text.split())]

    return [tokens for _, tokens in sorted(drive(engine, map(job, range(len(trials)), trials)))]


def left_padded(prompts: list[list[int]]) -> dict[str, Tensor]:
    width = max(map(len, prompts))
    ids = torch.tensor([[-1] * (width - len(prompt)) + prompt for prompt in prompts], device="cuda")
    return {"input_ids": ids.clamp(min=0), "attention_mask": (ids >= 0).long()}


def stock(model: Any, trials: list[Trial], temperature: float) -> list[list[int]]:
    """The same as `ours`, as one batch, with a call of `generate` for each phase."""
    model.set_attn_implementation("sdpa")
    options = {"do_sample": True, "temperature": temperature, "top_k": 0} if temperature else {}

    def extended(prompts: list[list[int]], counts: list[int]) -> list[list[int]]:
        written = model.generate(**left_padded(prompts), max_new_tokens=max(counts), **options)
        new = written[:, -max(counts) :].tolist()
        return [prompt + tokens[:count] for prompt, tokens, count in zip(prompts, new, counts, strict=True)]

    first = extended([trial.prompt for trial in trials], [trial.scratchpad for trial in trials])
    return extended([tokens + CLOSER for tokens in first], [trial.answer for trial in trials])


def our_logprobs(engine: TransformersEngine, prompts: list[list[int]]) -> Tensor:
    def job(index: int, prompt: list[int]) -> Job[tuple[int, tuple[float, ...]]]:
        return index, (yield Request(prompt, labels=LABELS)).logprobs

    return torch.tensor(
        [values for _, values in sorted(drive(engine, map(job, range(len(prompts)), prompts)))]
    )


@torch.inference_mode()
def stock_logprobs(model: Any, prompts: list[list[int]], batch_size: int = 1) -> Tensor:
    model.set_attn_implementation("sdpa")
    logits = []
    for start in range(0, len(prompts), batch_size):
        batch = left_padded(prompts[start : start + batch_size])
        positions = (batch["attention_mask"].cumsum(1) - 1).clamp(min=0)
        logits.append(model(**batch, position_ids=positions, logits_to_keep=1).logits[:, -1])
    return torch.cat(logits).float().log_softmax(-1)[:, LABELS].cpu()


def require(holds: bool, claim: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)


def require_same_decodes(name: str, engine: TransformersEngine, trials: list[Trial], expected: Any) -> None:
    same = sum(one == other for one, other in zip(ours(engine, trials, 0), expected, strict=True))
    require(
        same == len(trials), f"{name}: {same} of {len(trials)} greedy trials match ({useful(trials)} tokens)"
    )


def check() -> None:
    trials = study(24, 603, mean=12)
    # The last prompt shortens the shared prefix while other rows are running.
    trials.append(trials[0]._replace(prompt=trials[0].prompt[:301]))
    prompts = [trial.prompt for trial in trials]
    model = random_model("float32")
    expected, exact = [stock(model, [trial], 0)[0] for trial in trials], stock_logprobs(model, prompts)
    require_same_decodes("float32", engine_for(model, trials, 10), trials, expected)
    engine = engine_for(model, trials, 10)
    engine.runner.memory = 2**27
    require_same_decodes("float32, short of memory", engine, trials, expected)
    error = (our_logprobs(engine_for(model, trials, 10), prompts) - exact).abs().max()
    require(error < FLOAT32_ERROR, f"float32 label log-probabilities differ by {error:.1e} at most")

    for weights in model.parameters():  # not the whole model, since the rotary frequencies stay in float32
        weights.data = weights.data.bfloat16()
    single, batched = stock_logprobs(model, prompts), stock_logprobs(model, prompts, len(prompts))
    logprobs = our_logprobs(engine_for(model, trials, 10), prompts)
    error, usual = (logprobs - single).abs().mean(), (batched - single).abs().mean()
    print(f"bfloat16, mean distance from stock's single rows: afml {error:.4f}, stock's batch {usual:.4f}")
    error, usual = (logprobs - exact).abs().mean(), (single - exact).abs().mean()
    require(error < 1.5 * usual, f"bfloat16, mean distance from float32: afml {error:.4f}, stock {usual:.4f}")


def loading() -> None:
    trials, tokenizer = study(16, 603, mean=12), SimpleNamespace(decode=as_text, end_of_turn=set())
    for family, options in (("llama", {}), ("mistral", {"sliding_window": 128})):
        with tempfile.TemporaryDirectory() as folder:
            random_model("float32", family, **SMALL, **options).save_pretrained(folder)
            exact = load_model(folder, dtype="float32")
            weights = TransformersWeights(Source(folder), TransformersWeights.checked({}), tokenizer)
        model, engine = weights.model, weights.engine(tokenizer, 0, longest(trials))
        name = type(engine.runner).__name__
        loaded = model.device.type == "cuda" and model.dtype == getattr(torch, native_dtype())
        require(loaded, f"{family} loads on the GPU in {native_dtype()}, with batches of {engine.capacity}")
        require(isinstance(engine.runner, PaddedBatch) == bool(options), f"{family} runs on {name}")
        require(ours(engine, trials, 1) == ours(engine, trials, 1), f"{name} samples the same text twice")
        expected = [stock(exact, [trial], 0)[0] for trial in trials]
        require_same_decodes(name, engine_for(exact, trials, 6), trials, expected)
        weights.close()

    model, prompt = random_model("float32", **SMALL), study(8, 3001)[0].prompt
    states = StateReader(model.base_model, prompt[:603]).states(prompt)
    whole = model.base_model(**left_padded([prompt])).last_hidden_state[0, 603:].cpu()
    error = (states - whole).norm() / whole.norm()
    require(error < FLOAT32_ERROR, f"StateReader is {error:.1e} from a single pass")
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        exact, *rounded = (
            StateReader(load_model(folder, first_layers=2, dtype=dtype), prompt[:603]).states(prompt)
            for dtype in ("float32", fastest_dtype(), "int8")
        )
    error = max((each - exact).norm() / exact.norm() for each in rounded)
    require(error < 0.1, f"the judge's first layers are {error:.1e} from float32, also in 8 bits")


def adapters() -> None:
    """Two adapters in turn on one loaded base, each against peft's own."""
    from peft import LoraConfig, PeftModel, get_peft_model

    trials, tokenizer = study(8, 603, mean=12), SimpleNamespace(decode=as_text, end_of_turn=set())
    with tempfile.TemporaryDirectory() as folder:
        base, weights = Source(f"{folder}/base"), None
        random_model("float32", **SMALL).save_pretrained(base.name)
        plain = [stock(load_model(base.name, dtype="float32"), [trial], 0)[0] for trial in trials]
        for rank in (16, 8):
            source = Source(f"{folder}/rank-{rank}", base=base, rank=rank)
            config = LoraConfig(r=rank, target_modules="all-linear", init_lora_weights=False)
            get_peft_model(load_model(base.name, dtype="float32"), config).save_pretrained(source.name)
            by_peft = PeftModel.from_pretrained(load_model(base.name, dtype="float32"), source.name)
            expected = [stock(by_peft, [trial], 0)[0] for trial in trials]
            weights = weights or TransformersWeights(source, {"dtype": "float32"}, tokenizer)
            require(
                weights.switch_to(source) and expected != plain, f"rank {rank} is on, and changes the text"
            )
            require_same_decodes(
                f"rank {rank}", weights.engine(tokenizer, 6, longest(trials)), trials, expected
            )


def useful(trials: list[Trial]) -> int:
    return sum(trial.scratchpad + trial.answer for trial in trials)


def rate(name: str, run: Callable[[list[Trial], float], object], trials: list[Trial]) -> float:
    """Useful tokens per second."""
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    start = time.perf_counter()
    run(trials, 1.0)
    seconds, peak = time.perf_counter() - start, torch.cuda.max_memory_allocated() / 2**30
    speed = useful(trials) / seconds
    print(
        f"{name}: {len(trials)} trials in {seconds:.1f} s, {speed:.0f} tokens/s, {peak:.1f} GiB", flush=True
    )
    return speed


def our_rate(model: Any, trials: list[Trial]) -> float:
    engine = engine_for(model, trials)
    ours(engine, study(8, 100, mean=4), 1)
    return rate(f"afml, batches of {engine.capacity}", partial(ours, engine), trials)


# With cuDNN's attention, which torch prefers on recent GPUs, stock is slower.
@any_shape_attention()
def stock_rate(model: Any, trials: list[Trial]) -> float:
    """Timed on one full batch, so that stock pays for no ragged last one."""
    stock(model, study(8, 100, mean=4), 1)
    try:
        return rate("stock, one batch", partial(stock, model), trials)
    except torch.OutOfMemoryError:
        print(f"stock, one batch: {len(trials)} trials do not fit", flush=True)
        return 0


def speed(shared: int, stock_batches: tuple[int, ...]) -> None:
    model, trials = random_model("bfloat16"), study(TRIALS, shared)
    afml, best = our_rate(model, trials), max(stock_rate(model, trials[:size]) for size in stock_batches)
    print(f"{shared} shared tokens: afml is {afml / best:.2f} times as fast as stock's best", flush=True)


def memory() -> None:
    """A batch of short rows, then one that uses up both budgets. To save time, most of that text is given."""
    random, trials = np.random.default_rng(0), study(512, 1603, mean=12)
    for index, trial in enumerate(trials[256:], 256):
        given = random.integers(3, 128_000, SCRATCHPAD_TOKENS + ANSWER_TOKENS - useful([trial])).tolist()
        trials[index] = trial._replace(prompt=trial.prompt + given)
    our_rate(random_model("bfloat16"), trials)


PARTS = {
    "check": check,
    "loading": loading,
    "adapters": adapters,
    "short": partial(speed, 603, (128, 256, 384)),
    "long": partial(speed, 1603, (64, 128, 192)),
    "memory": memory,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"{min(unknown)} is not one of: {', '.join(PARTS)}")
    if not torch.cuda.is_available():
        sys.exit("This benchmark needs a GPU.")
    print(
        f"{torch.cuda.get_device_name()}, torch {torch.__version__}, transformers {transformers.__version__}"
    )
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
