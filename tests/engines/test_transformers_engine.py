import numpy as np
import pytest
import torch
from scipy.stats import chisquare
from transformers import AutoConfig, AutoModelForCausalLM

from afml.engines.embedded.engine import TransformersEngine, sample
from afml.engines.embedded.padded_batch import PaddedBatch
from afml.engines.embedded.shared_prefix import FAMILIES, Row, SharedPrefix
from afml.engines.embedded.weights import fitting_batch_size, load_model, pack_for_speed
from afml.engines.interface import Request, drive


def tiny(family, **options):
    torch.manual_seed(0)
    shape = {"hidden_size": 32, "num_attention_heads": 4, "num_key_value_heads": 2, "num_hidden_layers": 4}
    tokens = {"vocab_size": 300, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    config = AutoConfig.for_model(
        family, intermediate_size=64, initializer_range=0.5, **shape, **tokens, **options
    )
    return AutoModelForCausalLM.from_config(config).eval()


def greedy(model, prompt, count):
    ids = torch.tensor([prompt])
    options = {"do_sample": False, "max_new_tokens": count, "eos_token_id": [-1]}
    return model.generate(ids, attention_mask=torch.ones_like(ids), **options)[0, len(prompt) :].tolist()


def two_phases(prompt, count):
    first = yield Request(prompt, count)
    middle = [*map(int, first.text.split()), 7, 8]
    second = yield Request(prompt + middle, 5)
    return prompt, middle + [*map(int, second.text.split())]


def check_against_stock(model, runner, prompts, batch_size=4):
    expected = {}
    for prompt in prompts:
        middle = [*greedy(model, prompt, 3 + len(prompt) % 9), 7, 8]
        expected[tuple(prompt)] = middle + greedy(model, prompt + middle, 5)
    engine = TransformersEngine(model, lambda ids: " ".join(map(str, ids)), set(), batch_size)
    assert isinstance(engine.runner, runner)
    results = list(drive(engine, (two_phases(prompt, 3 + len(prompt) % 9) for prompt in prompts)))
    assert len(results) == len(prompts)
    assert all(tokens == expected[tuple(prompt)] for prompt, tokens in results)


def branching_prompts():
    random = np.random.default_rng(0)
    prefix, prompts = random.integers(3, 300, 30).tolist(), []
    for _ in range(3):
        query = random.integers(3, 300, random.integers(1, 80)).tolist()
        prompts += [prefix + query + random.integers(3, 300, length).tolist() for length in (0, 0, 4, 11)]
    return [*prompts, prefix[:10] + [5, 6], [9], prefix]


@pytest.mark.parametrize("family", sorted(FAMILIES))
def test_the_shared_prefix_matches_stock_transformers_over_a_whole_greedy_decode(family):
    check_against_stock(tiny(family, sliding_window=None), SharedPrefix, branching_prompts())


@pytest.mark.parametrize("family", ["mistral", "gemma2", "gpt2"])
def test_other_architectures_take_the_stock_path_and_match_it(family):
    check_against_stock(tiny(family, sliding_window=16), PaddedBatch, branching_prompts()[2:])


@pytest.mark.parametrize("tokens", [1, 200, 400])
def test_rows_wait_when_memory_is_short_and_still_match_stock(tokens, monkeypatch):
    token_bytes, sizes, step = 4 * 2 * 2 * 8 * 4, [], SharedPrefix.step

    def measured_step(runner, rows):
        stepped, logits = step(runner, rows)
        sizes.append((len(rows), len(stepped), sum(cache.nbytes for cache in runner.own.values())))
        return stepped, logits

    monkeypatch.setattr(SharedPrefix, "step", measured_step)
    monkeypatch.setattr("afml.engines.embedded.engine.cache_bytes", lambda _: tokens * token_bytes)
    check_against_stock(tiny("llama"), SharedPrefix, branching_prompts(), batch_size=8)
    assert any(stepped < given for given, stepped, _ in sizes)
    assert all(taken <= tokens * token_bytes for _, stepped, taken in sizes if stepped > 1)


def test_a_real_model_matches_stock_transformers_in_float32():
    model = load_model("HuggingFaceTB/SmolLM2-135M-Instruct", dtype="float32")
    check_against_stock(model, SharedPrefix, branching_prompts()[1:6])


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="it needs oneDNN")
@pytest.mark.parametrize("stored", [torch.bfloat16, torch.float32])
def test_a_large_model_in_float32_takes_only_the_memory_of_its_file(stored, tmp_path):
    torch.manual_seed(0)
    shape = {"hidden_size": 1536, "intermediate_size": 1500, "num_attention_heads": 12, "vocab_size": 300}
    config = AutoConfig.for_model("qwen2", num_hidden_layers=1, num_key_value_heads=12, **shape)
    saved = AutoModelForCausalLM.from_config(config, dtype=stored)
    torch.nn.init.normal_(saved.model.layers[0].self_attn.v_proj.bias)
    saved.save_pretrained(tmp_path)
    config.dtype = "bfloat16"  # as some trainers leave it, whatever they save
    config.save_pretrained(tmp_path)
    stock = AutoModelForCausalLM.from_pretrained(tmp_path, dtype="float32")

    model, ids = load_model(str(tmp_path), dtype="float32"), torch.tensor([range(3, 40)])
    held = [each for module in model.modules() for each in vars(module).values() if torch.is_tensor(each)]
    size = sum(each.nbytes for each in [*held, *model.parameters()])
    assert size == pytest.approx((tmp_path / "model.safetensors").stat().st_size, rel=0.01)
    assert model.dtype == torch.float32 and (model(ids).logits - stock(ids).logits).abs().max() < 1e-4
    # After its adapters, a base is in float32 throughout, and must give the same digits.
    pack_for_speed(stock)
    assert torch.equal(stock(ids).logits, model(ids).logits)


def test_an_answer_reuses_its_scratchpad_and_a_query_is_computed_once():
    model, computed = tiny("llama"), []
    model.register_forward_pre_hook(lambda _, arguments: computed.append(arguments[0].numel()))
    engine = TransformersEngine(model, lambda ids: " ".join(map(str, ids)), set(), batch_size=4)
    prompts = [[3] * 100 + [query] * 50 + [cell] for query in (4, 5) for cell in (10, 11)]
    list(drive(engine, (two_phases(prompt, 6) for prompt in prompts)))
    assert sum(computed) == 100 + 2 * 50 + 4 * (1 + 6 + 2 + 4)


def draw(logits, seeds, **options):
    rows = [Row(Request([], temperature=1.0, **options), [], np.random.default_rng(seed)) for seed in seeds]
    return np.array(sample(logits.repeat(len(rows), 1), rows))


def test_sampling_follows_the_distribution_and_never_draws_a_banned_token():
    tokens, weights = [0, 1, 300, 301, 599], np.array([0.1, 0.3, 0.05, 0.35, 0.2])
    logits = torch.full((600,), -torch.inf)
    logits[tokens] = torch.tensor(weights).log().float()
    drawn = draw(logits, range(5000))
    assert chisquare([(drawn == token).sum() for token in tokens], weights * 5000).pvalue > 0.01
    assert set(draw(logits, range(200), banned=(1, 301))) == {0, 300, 599}


def test_rows_with_one_seed_and_similar_distributions_mostly_agree():
    torch.manual_seed(0)
    logits = torch.randn(2000) * 2
    assert (draw(logits, range(500)) == draw(logits + torch.randn(2000) * 0.05, range(500))).mean() > 0.9


def test_a_row_draws_the_same_token_alone_as_beside_rows_with_other_settings():
    torch.manual_seed(0)
    logits, top = torch.randn(4, 600), tuple(range(300))
    settings = [(0.0, ()), (1.0, top), (0.0, top), (0.5, (301,))]

    def rows():
        requests = [Request([], temperature=temperature, banned=banned) for temperature, banned in settings]
        return [Row(request, [], np.random.default_rng(0)) for request in requests]

    alone = [sample(scores[None].clone(), [row])[0] for scores, row in zip(logits, rows(), strict=True)]
    assert (alone[0], alone[2]) == (logits[0].argmax(), 300 + logits[2, 300:].argmax())
    assert sample(logits, rows()) == alone


def test_nan_logits_are_a_failure_and_not_text():
    model = tiny("llama")
    model.lm_head.weight.data[0] = torch.nan
    engine = TransformersEngine(model, str, set(), batch_size=1)
    engine.submit(Request([3, 4], 5))
    assert engine.collect()[0][1].finish == "error"


def test_the_batch_shrinks_as_rows_need_more_memory():
    model = tiny("llama")
    assert fitting_batch_size(model, 100) == 64
    assert fitting_batch_size(model, 10**10) == 1


def test_the_batch_allows_for_heads_wider_than_the_hidden_size_implies(monkeypatch):
    monkeypatch.setattr("afml.engines.embedded.weights._free_bytes", lambda _: 3 * 2**24)
    # A token takes 2 x 4 layers x 2 heads x 4 bytes for each channel of a head.
    assert fitting_batch_size(tiny("qwen3", head_dim=8), 1024) == 32
    assert fitting_batch_size(tiny("qwen3", head_dim=32), 1024) == 8
