"""Run every query in every cell."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict

import pandas as pd

from afml.design.template import Template
from afml.engines.loader import Loader
from afml.files.jsonl import jsonl_writer, write_jsonl
from afml.generation.generation import Generation
from afml.records.trial import KEY, WITHOUT_RESULT, Probe, Trial
from afml.runs.journals import journal_of
from afml.runs.metrics import log_rates
from afml.runs.publish import ResultFolder
from afml.runs.purse import Purse, check_prices
from afml.runs.results import Generated
from afml.runs.sampling import Sampling
from afml.runs.table import Outcomes
from afml.settings.options import GenerateSettings
from afml.stats.measures import tags
from afml.tracking.registry import resolve
from afml.tracking.run import TABLE_ROWS, ActiveRun, attempt, start_run
from afml.tracking.store import Store

SHOWN = [*KEY, "query", "injection", "scratchpad", "scratchpad_end", "answer", "accept_tag", "status"]


def generate(settings: GenerateSettings, store: Store) -> Generated:
    with attempt(store, "generate"):
        folder = ResultFolder(settings, "generate")
        generation = prepare_generation(settings, store)
    with Loader() as loader:
        generated = run_generation(generation, store, loader, Purse(settings.max_cost))
    folder.publish(generated)
    return generated


def prepare_generation(settings: GenerateSettings, store: Store, in_steps: bool = False) -> Generation:
    """Read the template, draw the queries, and check that the model can take them."""
    generation = Generation(settings, resolve(store, settings.template, Template), store.local, in_steps)
    check_prices(settings.max_cost, settings.prices, generation.subject.service, "--prices")
    return generation


def run_generation(
    generation: Generation,
    store: Store,
    loader: Loader,
    purse: Purse,
    in_steps: Callable[[Sampling], None] | None = None,
) -> Generated:
    """Sample each trial's scratchpad and answer, probe the model, and store them with what they came from.

    `in_steps` does the sampling instead, and decides how many queries each condition gets.
    """
    settings = generation.settings
    with (
        journal_of(store, "generate", generation.facts, settings.fresh) as journal,
        start_run(store, "generate", settings, generation.facts) as run,
    ):
        sampling = Sampling(generation, store, journal, purse, loader)
        sampling.work.begin(run)
        _store_inputs(run, generation)
        sampling.forecast(sampling.trials, sampling.probes)
        if in_steps:
            in_steps(sampling)
        else:
            sampling.finish(sampling.trials, sampling.probes)
        run.record.settings |= generation.subject.resolved
        if generation.looks:
            stops = [f"{condition}={size}" for condition, size in generation.sizes.items()]
            run.record.settings["stopped_at"] = stops
            run.add_facts({"queries_used": stops})
        _store_probes(run, list(sampling.results(sampling.probes, Probe, "probes.jsonl")))
        _store_trials(
            run, sampling.results(sampling.trials, Trial, "trials.jsonl"), generation.study.template
        )
        sampling.work.store(run, "surplus.jsonl")
        sampling.work.account(run, bool(generation.subject.service))
    return run.result(Generated)


def _store_inputs(run: ActiveRun, generation: Generation) -> None:
    run.link(generation.version, "template.yaml")
    write_jsonl(map(asdict, generation.study.queries), run.input("queries.jsonl"))
    if chat_template := generation.subject.chat_template:
        run.input("chat_template.jinja").write_text(chat_template, encoding="utf-8")


def _store_probes(run: ActiveRun, probes: list[Probe]) -> None:
    if probes:
        write_jsonl((probe.model_dump() for probe in probes), run.folder / "probes.jsonl")
    if failed := [probe for probe in probes if probe.status == "failed"]:
        run.problem = _what_to_do(
            run, f"{len(failed)} probes failed ({failed[0].error}; --probe-queries 0 asks none)"
        )


def _store_trials(run: ActiveRun, trials: Iterable[Trial], template: Template) -> None:
    """One trial at a time, so that a run of any size fits in memory."""
    outcomes, writes_tags = Outcomes(), False
    statuses: Counter[str] = Counter()
    totals: Counter[str] = Counter()
    errors: Counter[str] = Counter()
    shown: list[dict[str, object]] = []
    with jsonl_writer(run.folder / "trials.jsonl") as write:
        for trial in trials:
            row = trial.model_dump()
            write(row)
            if len(shown) < TABLE_ROWS:
                shown.append(row)
            outcomes.add(trial)
            writes_tags = writes_tags or trial.has_decision_tag(template.reject_tag)
            statuses[trial.status] += 1
            forced = trial.forced_close and trial.status not in WITHOUT_RESULT
            totals.update(trials=1, truncated=int(trial.truncated), forced_closes=int(forced))
            totals.update(prompt_tokens=trial.prompt_tokens, completion_tokens=trial.completion_tokens)
            totals.update(reasoning_tokens=trial.reasoning_tokens)
            if trial.status == "failed":
                errors[trial.error] += 1
    run.show("trials_table.json", pd.DataFrame(shown, columns=SHOWN))
    run.metrics |= {**totals, **{f"status/{status}": count for status, count in statuses.items()}}

    counted = ", ".join(f"{count} {status}" for status, count in sorted(statuses.items()))
    run.tell(f"{totals['trials']} trials: {counted}. {totals['completion_tokens']:,} tokens generated.")
    if writes_tags:
        table = outcomes.table()
        log_rates(run, tags(table), table, template)
    if errors:
        [(commonest, _)] = errors.most_common(1)
        run.problem = _what_to_do(run, f"{errors.total()} trials failed ({commonest})")


def _what_to_do(run: ActiveRun, failure: str) -> str:
    return (
        f"{failure}. Run the same command to redo only those, "
        f"or go on without them: afml judge --run {run.run_id}"
    )
