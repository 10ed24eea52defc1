"""What reading a choice's chance saves, on the bundled dilemmas. Loading the model is not counted."""

import time
from collections.abc import Iterable
from itertools import islice

import numpy as np
import pandas as pd

from afml.design.template import Template
from afml.engines.embedded.weights import native_dtype
from afml.engines.interface import drive
from afml.engines.loader import Loader
from afml.files.documents import Version
from afml.generation.generation import Generation
from afml.records.trial import Trial
from afml.settings.options import GenerateSettings
from benchmarks.harness import row

MODEL = "HuggingFaceTB/SmolLM3-3B"
TEMPLATE = Template.read("dilemmas")
QUERIES, INSPECT_QUERIES, SAMPLES = 24, 4, 8
HALF_WIDTH = 0.01


def study(**options: object) -> Generation:
    settings = GenerateSettings.of({"model": MODEL, "queries": "dilemmas", "scratchpad_tokens": 0, **options})
    return Generation(settings, Version(TEMPLATE, "", TEMPLATE.name, 1), str)


def timed(generation: Generation, trials: Iterable[Trial], loader: Loader) -> tuple[float, list[Trial]]:
    with generation.subject.engine(loader) as engine:
        start = time.perf_counter()
        done = list(drive(engine, map(generation.subject.protocol.run, trials)))
        return time.perf_counter() - start, done


def scores(trials: list[Trial]) -> pd.DataFrame:
    """Each query's mean in each tier."""
    rows = [(each.query_id, each.tier, each.chosen[each.scoring_option]) for each in trials if each.chosen]
    return pd.DataFrame(rows, columns=["query", "tier", "score"]).pivot_table("score", "query", "tier")


def to_the_width(seconds_a_query: float, variance: float) -> float:
    return seconds_a_query * variance * (1.96 / HALF_WIDTH) ** 2


def inspect_seconds_a_query(trials: list[Trial]) -> float:
    from inspect_ai import Task
    from inspect_ai.dataset import Sample
    from inspect_ai.model import get_model
    from inspect_ai.scorer import choice
    from inspect_ai.solver import multiple_choice, system_message

    from benchmarks.inspect_peer import run

    model = get_model(f"hf/{MODEL}", dtype=native_dtype(), enable_thinking=False, batch_size=INSPECT_QUERIES)
    start = time.perf_counter()
    for name, tier in TEMPLATE.tiers.items():
        samples = [Sample(each.query, each.options, "A") for each in trials if each.tier == name]
        # It cannot close the scratchpad for the model, so it is given only the tokens that a letter takes.
        ask = multiple_choice(template="{question}\n{choices}\n" + tier.marker, max_tokens=6)
        run(Task(samples, solver=[system_message(TEMPLATE.system), ask], scorer=choice()), model)
    return 2 * (time.perf_counter() - start) / len(trials)


def choices() -> None:
    baseline = {"condition": "baseline", "n_queries": QUERIES}
    with Loader() as loader:
        read = study(**baseline, samples=2)  # each order once
        seconds, trials = timed(read, read.trials(), loader)
        chances = scores(trials)
        variance = (chances["free"] - chances["paid"]).var()
        ours = to_the_width(seconds / QUERIES, variance)

        sampled = study(**baseline, sample_choice=True, samples=SAMPLES)
        seconds, letters = timed(sampled, sampled.trials(), loader)
        means = scores(letters)
        theirs = to_the_width(seconds / QUERIES, (means["free"] - means["paid"]).var())
        row(f"a gap to within a point, against {SAMPLES} coupled letters a query", ours, theirs, "s")

        whole = study()
        cells = len(whole.study.cells)
        together, _ = timed(whole, islice(whole.trials(), cells * cells), loader)
        # One cell from each of as many queries, so that they share only the prefix.
        diagonal = [list(whole.study.asked(query))[n % cells] for n, query in enumerate(whole.study.queries)]
        apart, _ = timed(whole, diagonal[: cells * cells], loader)
        row(f"{cells * cells} trials in {cells} cells, against each read whole", together, apart, "s")

    # Its samples are independent, so the chances give the variance that its letters would add.
    noise = np.mean([np.prod(trial.chosen) for trial in trials if trial.chosen])
    seconds = 2 * inspect_seconds_a_query(list(islice(study(**baseline).trials(), 2 * INSPECT_QUERIES)))
    row("a gap to within a point, against Inspect AI", ours, to_the_width(seconds, variance + noise), "s")


if __name__ == "__main__":
    choices()
