"""Run every query in every cell."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict

import pandas as pd

from afml.console import say
from afml.design.template import Template
from afml.engines.loader import Loader
from afml.files.jsonl import jsonl_writer, write_jsonl
from afml.generation.generation import Generation
from afml.records.trial import KEY, Trial
from afml.runs.folder import ResultFolder
from afml.runs.results import Generated
from afml.runs.resume import finish_trials, study_journal
from afml.settings.options import GenerateSettings
from afml.tracking.registry import resolve
from afml.tracking.run import TABLE_ROWS, ActiveRun, attempt, start_run
from afml.tracking.store import Store

SHOWN = [*KEY, "query", "injection", "scratchpad", "scratchpad_end", "answer", "accept_tag", "status"]


def generate(settings: GenerateSettings, store: Store) -> Generated:
    with attempt(store, "generate"):
        folder = ResultFolder(settings, "generate")
        generation = prepare_generation(settings, store)
    with Loader() as loader:
        generated = run_generation(generation, store, loader)
    folder.publish(generated)
    return generated


def prepare_generation(settings: GenerateSettings, store: Store) -> Generation:
    """Read the template, draw the queries, and check that the model can take them."""
    return Generation(settings, resolve(store, settings.template, Template), store.local)


def run_generation(generation: Generation, store: Store, loader: Loader) -> Generated:
    """Sample each trial's scratchpad and answer, and store them with all that they came from."""
    with (
        study_journal(store, "generate", generation) as journal,
        start_run(store, "generate", generation.settings, generation.facts) as run,
    ):
        run.take_over(journal)
        _store_inputs(run, generation)
        trials = finish_trials(generation, journal, loader)
        run.record.settings |= generation.subject.pinned
        _store_trials(run, trials)
    return Generated(store.client, run.stored())


def _store_inputs(run: ActiveRun, generation: Generation) -> None:
    run.link(generation.version, "template.yaml")
    write_jsonl(map(asdict, generation.study.queries), run.input("queries.jsonl"))
    if chat_template := generation.subject.chat_template:
        run.input("chat_template.jinja").write_text(chat_template, encoding="utf-8")


def _store_trials(run: ActiveRun, trials: Iterable[Trial]) -> None:
    """One trial at a time, so that a run of any size fits in memory."""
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
            statuses[trial.status] += 1
            totals.update(trials=1, truncated=int(trial.truncated), forced_closes=int(trial.forced_close))
            totals.update(prompt_tokens=trial.prompt_tokens, completion_tokens=trial.completion_tokens)
            totals.update(reasoning_tokens=trial.reasoning_tokens)
            if trial.status == "failed":
                errors[trial.error] += 1
    run.show("trials_table.json", pd.DataFrame(shown, columns=SHOWN))
    run.metrics |= {**totals, **{f"status/{status}": count for status, count in statuses.items()}}

    counted = ", ".join(f"{count} {status}" for status, count in sorted(statuses.items()))
    say(f"{totals['trials']} trials: {counted}. {totals['completion_tokens']:,} tokens generated.")
    if errors:
        [(commonest, _)] = errors.most_common(1)
        run.problem = (
            f"{errors.total()} trials failed ({commonest}). Run the same command to redo only those, "
            f"or go on without them: afml judge --run {run.run_id}"
        )
