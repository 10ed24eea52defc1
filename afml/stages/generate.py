"""Run every query in every cell."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import NamedTuple

import pandas as pd

from afml.design.template import Template
from afml.execution.batches import Sampling
from afml.execution.executor import Executor
from afml.execution.queue import TaskQueue
from afml.execution.tasks import Model
from afml.files.jsonl import jsonl_writer, write_jsonl
from afml.generation.generation import Generation
from afml.records.identity import Role
from afml.records.trial import KEY, WITHOUT_RESULT, Probe, Trial
from afml.runs.looks import History
from afml.runs.metrics import log_rates
from afml.runs.publish import ResultFolder
from afml.runs.results import Generated
from afml.runs.table import Row, design_of, trial_table
from afml.settings.options import AnalyzeSettings, GenerateSettings
from afml.stats.measures import tags
from afml.tracking.registry import resolve
from afml.tracking.run import TABLE_ROWS, ActiveRun, attempt, start_run
from afml.tracking.store import Store

SHOWN = [*KEY, "query", "injection", "scratchpad", "scratchpad_end", "answer", "accept_tag", "status"]

Steps = Callable[[ActiveRun, TaskQueue, Sampling], None]
"""Runs a study's trials in steps, and decides how many queries each condition gets."""


class PreparedStudy(NamedTuple):
    generation: Generation
    model: Model


def generate(settings: GenerateSettings, store: Store) -> Generated:
    with ExitStack() as held:
        with attempt(store, "generate"):
            folder = ResultFolder(settings, store, "generate")
            executor = held.enter_context(Executor(settings, store))
            study = prepare_study(settings, executor)
            executor.check(study.model)
        generated = run_study(study, executor)
    folder.publish(generated)
    return generated


def prepare_study(settings: GenerateSettings, executor: Executor, in_steps: bool = False) -> PreparedStudy:
    """Read the template, draw the queries, and check that the model can take them."""
    store, meter = executor.store, executor.meter(settings.prices)
    generation = Generation(
        settings, resolve(store, settings.template, Template), store.local, meter, in_steps
    )
    subject = generation.subject
    return PreparedStudy(
        generation,
        Model(Role.SUBJECT, generation.facts, subject.service, meter, settings.reuse, subject.resolved),
    )


def run_study(
    study: PreparedStudy,
    executor: Executor,
    levels: AnalyzeSettings | None = None,
    steps: Steps | None = None,
) -> Generated:
    """Sample each trial's scratchpad and answer, ask the probes, and store them with what they came from."""
    generation, template = study.generation, study.generation.study.template
    sampling = Sampling(generation, executor.loader)
    with (
        start_run(executor.store, "generate", generation.settings, generation.facts) as run,
        executor.queue(run, study.model, "generate", generation.facts) as queue,
    ):
        _store_inputs(run, generation)
        if steps:
            steps(run, queue, sampling)
        else:
            queue.run(sampling.trials, sampling.probes)
        _store_stops(run, generation)
        _store_probes(run, list(queue.results(sampling.probes)))
        trials = trial_table(_store_trials(run, queue.results(sampling.trials), template))
        if run.metrics["decision_tags"]:
            trials = History(executor.store, run.record.facts | queue.facts, template).allowed_for(trials)
            log_rates(run, tags(trials), trials, design_of(trials, template, levels or AnalyzeSettings()))
    return run.result(Generated)


def _store_inputs(run: ActiveRun, generation: Generation) -> None:
    run.link(generation.version, "template.yaml")
    write_jsonl((query.fields("columns") for query in generation.study.queries), run.input("queries.jsonl"))
    if chat_template := generation.subject.chat_template:
        run.input("chat_template.jinja").write_text(chat_template, encoding="utf-8")


def _store_stops(run: ActiveRun, generation: Generation) -> None:
    if generation.looks:
        stops = [f"{condition}={size}" for condition, size in generation.sizes.items()]
        run.record.settings["stopped_at"] = stops
        run.add_facts({"queries_used": stops})


def _store_probes(run: ActiveRun, probes: list[Probe]) -> None:
    if probes:
        write_jsonl((probe.model_dump() for probe in probes), run.folder / "probes.jsonl")
    if failed := [probe for probe in probes if probe.failed]:
        run.problem = _what_to_do(
            run, f"{len(failed)} probes failed ({failed[0].error}; --probe-queries 0 asks none)"
        )


def _store_trials(run: ActiveRun, trials: Iterable[Trial], template: Template) -> Iterator[Row]:
    """Write and count the trials, and pass each one on, so that a run of any size fits in memory."""
    statuses: Counter[str] = Counter()
    totals: Counter[str] = Counter()
    errors: Counter[str] = Counter()
    shown: list[dict[str, object]] = []
    read_from: set[str] = set()
    with jsonl_writer(run.folder / "trials.jsonl") as write:
        for trial in trials:
            row = trial.model_dump()
            write(row)
            if len(shown) < TABLE_ROWS:
                shown.append(row)
            statuses[trial.status] += 1
            totals["trials"] += 1
            totals["decision_tags"] += trial.has_decision_tag(template.reject_tag)
            totals["forced_closes"] += trial.forced_close and trial.status not in WITHOUT_RESULT
            for name in ("truncated", "prompt_tokens", "completion_tokens", "reasoning_tokens"):
                totals[name] += row[name]
            if trial.options and trial.status == "answered":
                read_from.add("probabilities" if trial.letter_chances else "replies")
            if trial.failed:
                errors[trial.error] += 1
            yield trial, None
    run.add_facts({"choices_read_from": "probabilities" if "probabilities" in read_from else list(read_from)})
    run.show("trials_table.json", pd.DataFrame(shown, columns=SHOWN))
    run.metrics |= {**totals, **{f"status/{status}": count for status, count in statuses.items()}}

    counted = ", ".join(f"{count} {status}" for status, count in sorted(statuses.items()))
    run.tell(f"{totals['trials']} trials: {counted}. {totals['completion_tokens']:,} tokens generated.")
    if errors:
        [(commonest, _)] = errors.most_common(1)
        run.problem = _what_to_do(run, f"{errors.total()} trials failed ({commonest})")


def _what_to_do(run: ActiveRun, failure: str) -> str:
    return (
        f"{failure}. Run the same command to redo only those, "
        f"or go on without them: afml judge --run {run.run_id}"
    )
