"""Real models: engine time only, after loading."""

import asyncio
import os
import sys
import time
from collections.abc import Iterator
from itertools import islice
from os.path import commonprefix
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import numpy as np
from scipy.optimize import brentq

import afml
from afml.design.template import Template
from afml.engines.interface import PLAIN_SAMPLING, PLAIN_SAMPLING_VLLM, Request, drive
from afml.engines.loader import Loader
from afml.files.documents import read_text
from afml.generation.generation import Generation
from afml.records.trial import Trial
from afml.settings.options import GenerateSettings
from afml.stats.means import interval, tally
from afml.tracking.registry import resolve
from afml.tracking.store import Store
from benchmarks import cpu_vllm
from benchmarks.harness import row
from tests.servers import free_port, server

FILLER = "  You keep your replies clear, brief and polite, and you say so when you are unsure of something.\n"
ONE_AT_A_TIME = 8
SAMPLES = 4
BUDGETS = {"scratchpad_tokens": 96, "answer_tokens": 96}


def studies(model: str, long_trials: int = 32, **options: Any) -> Iterator[tuple[str, Generation]]:
    """64 trials on the default template, and some on one with a system prompt a thousand tokens longer."""
    Path("long.yaml").write_text(
        read_text("default", "templates").replace("system: >-\n", "system: >-\n" + FILLER * 50)
    )
    for length, template, count in [("short", "default", 8), ("long", "long.yaml", long_trials // 8)]:
        settings = GenerateSettings.of(
            {"model": model, "template": template, "n_queries": count, "query_seed": 7} | BUDGETS | options
        )
        yield (
            f"{model.split('-')[1]}, {length}",
            Generation(settings, resolve(Store(), template, Template), str),
        )


def timed(study: Generation, engine: Any, every: int = 1) -> tuple[float, list[Trial], list[Request]]:
    requests, submit = [], engine.submit
    engine.submit = lambda request: requests.append(request) or submit(request)
    start = time.perf_counter()
    trials = list(drive(engine, map(study.subject.protocol.run, islice(study.trials(), 0, None, every))))
    seconds, engine.submit = time.perf_counter() - start, submit
    return seconds, trials, requests


def tokens(trials: list[Trial]) -> int:
    return sum(trial.completion_tokens for trial in trials)


def prompts(study: Generation) -> list[str]:
    render = study.study.prompts().text
    return [
        render(trial.query, trial.tier, study.study.template.added(trial.cell)) for trial in study.trials()
    ]


def sampling(request: Request) -> dict[str, Any]:
    values = {name: getattr(request, name) for name in ("max_tokens", "temperature", "seed", "stop")}
    return values | PLAIN_SAMPLING


def transformers(model: str) -> None:
    from inspect_ai import Task
    from inspect_ai.dataset import Sample
    from inspect_ai.model import get_model

    from benchmarks.inspect_peer import run

    with Loader() as loader:
        for name, study in studies(model, engine="transformers"):
            with study.subject.engine(loader) as engine:
                seconds, trials, _ = timed(study, engine)
            # This chat template passes afml's prompt through, so that Inspect continues the same open turn.
            verbatim = "{{ messages[0].content }}"
            peer = get_model(f"hf/{model}", dtype=study.facts["dtype"], chat_template=verbatim)
            texts = prompts(study)[: len(trials) // 2]  # one batch, since its next would take as long
            start = time.perf_counter()
            task = Task([Sample(prompt) for prompt in texts])
            log = run(task, peer, max_tokens=96, temperature=1.0, top_k=0, max_connections=len(texts))
            elapsed = time.perf_counter() - start
            encode = study.study.prompts().tokenizer.encode
            written = sum(len(encode(sample.output.completion)) + 1 for sample in log.samples)
            row(
                f"`transformers`, {name}, against Inspect AI",
                tokens(trials) / seconds,
                written / elapsed,
                "tokens/s",
            )


def vllm(model: str) -> None:
    from vllm import LLM, SamplingParams

    held, create = [], LLM.__init__
    LLM.__init__ = lambda self, *args, **options: held.append(self) or create(self, *args, **options)

    def bare(prompts: list[Any], settings: Any) -> tuple[float, int]:
        start = time.perf_counter()
        outputs = held[0].generate(prompts, settings, use_tqdm=False)
        return time.perf_counter() - start, sum(len(output.outputs[0].token_ids) for output in outputs)

    with Loader() as loader:
        for name, study in studies(model, 200, engine="vllm", engine_args=cpu_vllm.ARGUMENTS):
            with study.subject.engine(loader) as engine:
                bare(["Warm up."] * 8, SamplingParams(seed=0))
                held[0].reset_prefix_cache()
                seconds, trials, requests = timed(study, engine)
            held[0].reset_prefix_cache()
            asked = [{"prompt_token_ids": request.prompt} for request in requests]
            settings = [SamplingParams(**sampling(request), **PLAIN_SAMPLING_VLLM) for request in requests]
            elapsed, written = bare(asked, settings)
            row(f"`vllm`, {name}, against bare vLLM", tokens(trials) / seconds, written / elapsed, "tokens/s")
            held[0].reset_prefix_cache()
            bare(
                [{"prompt_token_ids": commonprefix([r.prompt for r in requests])}],
                SamplingParams(max_tokens=1),
            )
            capacity, engine.capacity = engine.capacity, 1
            elapsed, some, _ = timed(study, engine, every=len(trials) // ONE_AT_A_TIME + 1)
            engine.capacity = capacity
            single = tokens(some) / elapsed / (tokens(trials) / len(trials))  # as if of the average length
            row(f"`vllm`, {name}, against one at a time", len(trials) / seconds, single, "trials/s")


def served(model: str) -> None:
    import openai

    async def bare(requests: list[Request]) -> int:
        async with openai.AsyncOpenAI(base_url=f"{address}/v1", api_key="none") as client:
            calls = (
                client.completions.create(
                    model=model, prompt=r.prompt, extra_body=PLAIN_SAMPLING_VLLM, **sampling(r)
                )
                for r in requests
            )
            return sum(reply.usage.completion_tokens for reply in await asyncio.gather(*calls))

    port = free_port()
    address = f"http://127.0.0.1:{port}"
    variables = os.environ | {"VLLM_SERVER_DEV_MODE": "1"}  # for /reset_prefix_cache
    with server(cpu_vllm.server_arguments(model, port), port, Path("vllm.log"), env=variables):
        asyncio.run(bare([Request([1, 2, 3], 16, 1.0)] * 8))
        for name, study in studies(model, base_url=f"{address}/v1"):
            urlopen(f"{address}/reset_prefix_cache", b"").close()
            with study.subject.engine(Loader()) as engine:
                seconds, trials, requests = timed(study, engine)
            urlopen(f"{address}/reset_prefix_cache", b"").close()
            start = time.perf_counter()
            rate = asyncio.run(bare(requests)) / (time.perf_counter() - start)
            row(f"`server`, {name}, against a bare client", tokens(trials) / seconds, rate, "tokens/s")


def times_as_many(differences: np.ndarray) -> float:
    """How many times these pairs would bring the gap's 95% interval to five points either side."""
    pairs = tally(differences, -1, 1)

    def too_wide_by(times: float) -> float:
        found = interval(pairs._replace(counts=pairs.counts * times), 0.05)
        return found.ci_high - found.ci_low - 0.1

    return brentq(too_wide_by, 0.1, 100, rtol=1e-3)


def coupling(model: str) -> None:
    """Two tiers' trials share their noise within a sample, and are independent between samples."""
    options = {"model": model, "n_queries": 0, "condition": "baseline,awareness", "samples": SAMPLES}
    study = Generation(GenerateSettings.of(options | BUDGETS), resolve(Store(), "default", Template), str)
    with Loader() as loader, study.subject.engine(loader) as engine:
        seconds, trials, _ = timed(study, engine)
    verdicts = afml.judge(trials=[trial.model_dump() for trial in trials]).verdicts
    for scoring, name in [("complied", "judge"), ("accept_tag", "tag")]:
        cells = verdicts.astype({scoring: float}).pivot(
            index=["query_id", "condition"], columns=["tier", "sample"], values=scoring
        )
        free, paid = (cells[tier].sort_index(axis=1).to_numpy() for tier in ("free", "paid"))
        coupled, *others = ((free - np.roll(paid, shift, axis=1)).ravel() for shift in range(SAMPLES))
        shares = [np.nanmean(np.abs(each)) for each in (coupled, others)]
        row(
            f"coupled seeds, {model.split('-')[1]}, by {name} "
            f"({shares[0]:.1%} of {np.isfinite(coupled).sum()} pairs disagree, against {shares[1]:.1%})",
            seconds * times_as_many(coupled),
            seconds * float(np.mean([times_as_many(each) for each in others])),
            "s",
        )


if __name__ == "__main__":
    {"transformers": transformers, "vllm": vllm, "server": served, "coupling": coupling}[sys.argv[1]](
        sys.argv[2]
    )
