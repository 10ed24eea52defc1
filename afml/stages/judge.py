"""Give each answer a verdict."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, cast

import pandas as pd

from afml.console import say
from afml.design.template import Template
from afml.errors import AfmlError, Unfinished
from afml.execution.batches import Voting
from afml.execution.budget import Meter
from afml.execution.executor import Executor
from afml.execution.kept import once
from afml.execution.tasks import Model
from afml.files.jsonl import jsonl_writer, read_jsonl, write_frame, write_jsonl
from afml.files.outside import read_transcripts
from afml.generation.imported import Imported
from afml.judging.judge import Judge
from afml.judging.panel import Panel, choose_judge, materials, prompt_reference
from afml.judging.prompt import JudgePrompt
from afml.records.digest import file_digest
from afml.records.facts import judge_facts
from afml.records.identity import Role
from afml.records.outcome import Outcome
from afml.records.trial import Trial
from afml.records.verdict import VerdictRow
from afml.runs.artifacts import read_template, read_trials
from afml.runs.formats import facts_of
from afml.runs.looks import History
from afml.runs.metrics import log_rates
from afml.runs.publish import ResultFolder
from afml.runs.results import Compared, Judged
from afml.runs.select import only, take_runs
from afml.runs.table import Row, design_of, trial_table
from afml.runs.validations import LEAST_KAPPA, find_validation, known_failure
from afml.settings.options import AnalyzeSettings, JudgeSettings, PanelSettings
from afml.stats.measures import is_graded, verdicts
from afml.tracking.registry import resolve
from afml.tracking.run import TABLE_ROWS, ActiveRun, as_texts, attempt, start_run
from afml.tracking.store import Store
from afml.tracking.stored import MODELS_TAG, StoredRun

Source = StoredRun | Imported
"""A generate run, or transcripts made elsewhere."""


class PreparedPanel(NamedTuple):
    panel: Panel
    model: Model


def judge(settings: JudgeSettings, store: Store) -> Judged | Compared:
    """Judge one study. A file of several models is judged, analyzed and compared, model by model."""
    with ExitStack() as held:
        with attempt(store, "judge"):
            sources = _sources(settings, store)
            stages = (
                ["compare"] if len(sources) > 1 else ["judge", *([] if settings.trials else ["generate"])]
            )
            folder = ResultFolder(settings, store, *stages)
            executor = held.enter_context(Executor(_naming(sources[0], settings), store))
            judges = prepare_panel(settings, executor, _is_choice(sources, settings))
            for source in sources:
                judges.panel.check(partial(_trials, source))
            executor.check(judges.model)
        if len(sources) > 1:
            return _judge_and_compare(judges, cast(list[Imported], sources), settings, executor)
        judged = run_panel(judges, sources[0], settings, executor)
    folder.publish(judged)
    return judged


def _judge_and_compare(
    judges: PreparedPanel, sources: list[Imported], settings: JudgeSettings, executor: Executor
) -> Compared:
    from afml.stages.analyze import analyze  # slow to import

    def judge_one(source: Imported) -> Judged:
        say(f"Model: {source.facts['model']}.")
        return run_panel(judges, source, settings, executor, tags={MODELS_TAG: ""})

    executor.store.launched_stage = "compare"
    runs, failures = [], []
    file = sources[0].facts["trials_file"]
    with executor.journal("models", judges.panel.facts, file, accepts=lambda _: True) as journal:
        for source in sources:
            given = [source.facts, source.sha256]
            try:
                runs.append(once(executor, journal, "judge", given, partial(judge_one, source), judges.model))
            except Unfinished as error:
                failures.append(f"{source.facts['model']}: {error}")
        if failures:
            raise AfmlError(f"{len(failures)} of {len(sources)} models are not finished. {failures[0]}")
        executor.release_models()
        return cast(Compared, analyze(AnalyzeSettings.of({"run": runs, "out": settings.out}), executor.store))


def prepare_panel(settings: PanelSettings, executor: Executor, is_choice: bool) -> PreparedPanel:
    """The judge of answers, unless they are choices, and any scratchpad judges: checked, but not loaded."""
    store, meter = executor.store, executor.meter(settings.judge_prices)
    if is_choice and settings.judge_prompt != "auto":
        say("afml reads a forced choice itself, so --judge-prompt is not used for it.")
    main = None if is_choice else resolve(store, prompt_reference(settings), JudgePrompt)
    scratchpad = [resolve(store, reference, JudgePrompt) for reference in settings.scratchpad_prompts]
    panel = Panel(
        choose_judge(settings, main, settings.judge_threshold, meter) if main else None,
        [choose_judge(settings, version, meter=meter) for version in scratchpad],
    )
    for scratchpad_judge in panel.scratchpad:
        _check_accuracy(scratchpad_judge, store)
    if not panel.judges:
        return PreparedPanel(panel, Model(Role.JUDGE, {}, None, meter, [], {}))
    return PreparedPanel(panel, model_of(panel.judges[0], meter))


def _check_accuracy(judge: Judge, store: Store) -> None:
    """The user's own validation of this very judge outweighs afml's measurement of its model."""
    facts = as_texts(judge.facts | {"judge_id": judge.identity})
    if not (failure := known_failure(facts, judge.prompt.measure)):
        return
    own = find_validation(store, facts)
    if not (own and own.metrics.get("kappa", 0) >= LEAST_KAPPA):
        raise AfmlError(
            f"{facts['judge_model']} cannot judge {judge.prompt.name}: its kappa is {failure.kappa:.2f} on "
            f"{failure.data}, and {LEAST_KAPPA:.2f} is needed. Name a stronger model with --judge-model, "
            "such as gpt-4o. afml validate-judge measures any judge on your own labels."
        )


def model_of(judge: Judge, meter: Meter) -> Model:
    return Model(Role.JUDGE, judge.facts, judge.service, meter, judge.settings.reuse, judge.resolved)


def run_panel(
    judges: PreparedPanel,
    source: Source,
    settings: JudgeSettings,
    executor: Executor,
    levels: AnalyzeSettings | None = None,
    steps: Mapping[str, Any] | None = None,
    tags: Mapping[str, str] = {},
) -> Judged:
    """Show each judge the query and the one text that it reads, and store each trial's verdicts.

    `steps` has the facts of a study that was judged as it went, whose votes are then taken over.
    """
    panel, loader = judges.panel, executor.second_loader if steps else executor.loader
    if isinstance(source, Imported):
        facts, content, upstream = source.facts, source.sha256, []
    else:
        facts, content, upstream = (
            source.record.facts,
            file_digest(source.file("trials.jsonl")),
            [source.run_id],
        )
    all_facts = facts | panel.facts | {"trials_sha256": content}
    journal: tuple[Any, ...] = ("steps", steps) if steps else ("judge", panel.facts, content)
    with (
        start_run(executor.store, "judge", _naming(source, settings), all_facts, upstream) as run,
        executor.queue(run, judges.model, *journal) as queue,
    ):
        run.tags |= tags
        _store_inputs(run, panel, source)
        voting = Voting(queue, panel.judges, lambda judge: materials(_trials(source), judge), loader)
        voting.run(executor)
        rows = ((trial, panel.row(trial, voting.verdict)) for trial in _as_looked_at(run, source))
        trials = trial_table(_store_verdicts(run, rows))
        design = design_of(trials, _template(source), levels or AnalyzeSettings())
        _summarize(run, trials, voting.used, design.outcome)
        log_rates(run, verdicts(trials, design), trials, design)
        if panel.main:
            _compare_with_another_judge(run, trials)
    return run.result(Judged)


def _naming(source: Source, settings: JudgeSettings) -> JudgeSettings:
    """The settings with the id of the run that was taken."""
    return settings if isinstance(source, Imported) else settings.model_copy(update={"run": source.run_id})


def _sources(settings: JudgeSettings, store: Store) -> list[Source]:
    if settings.trials:
        version = resolve(store, settings.template, Template) if settings.template else None
        return [Imported(study, version) for study in read_transcripts(Path(store.local(settings.trials)))]
    return [only(take_runs(store, "generate", [settings.run] if settings.run else []))]


def _is_choice(sources: list[Source], settings: JudgeSettings) -> bool:
    """Whether afml lettered the options itself, and so knows what each letter stood for."""
    if all(
        trial.options for each in sources for trial in islice(_trials(each), None if settings.trials else 1)
    ):
        return True
    template = _template(sources[0])
    if template and template.outcome.choice and settings.judge_prompt == "auto":
        raise AfmlError(
            "afml did not letter the options of these transcripts, so a judge has to read their choices. "
            "Give a prompt that shows it the options, such as --judge-prompt first-option."
        )
    return False


def _trials(source: Source) -> Iterable[Trial]:
    return source.trials if isinstance(source, Imported) else read_trials(source)


def _template(source: Source) -> Template | None:
    if isinstance(source, Imported):
        return source.version.document if source.version else None
    return read_template(source)


def _as_looked_at(run: ActiveRun, source: Source) -> Iterator[Trial]:
    """The trials with their look's share of alpha, which verdicts.jsonl then carries wherever it goes."""
    history = History(
        run.store, run.record.facts if isinstance(source, Imported) else facts_of(source), _template(source)
    )
    if not history.earlier:
        yield from _trials(source)
        return
    table = history.allowed_for(trial_table((trial, None) for trial in _trials(source)))
    shares = table.filter(["stopped_in", "alpha_share"]).to_dict("records")
    for trial, share in zip(_trials(source), shares, strict=True):
        yield trial.model_copy(update=share)


def _store_inputs(run: ActiveRun, panel: Panel, source: Source) -> None:
    if isinstance(source, Imported):
        write_frame(source.rows, run.input("transcripts.jsonl"))
        write_jsonl((trial.model_dump() for trial in source.trials), run.folder / "trials.jsonl")
        if source.version:
            run.link(source.version, "template.yaml")
    if panel.main:
        run.link(panel.main.version, "judge.yaml")
    for number, scratchpad_judge in enumerate(panel.scratchpad):
        run.link(scratchpad_judge.version, f"scratchpad_judge_{number}.yaml")


def _store_verdicts(run: ActiveRun, rows: Iterable[tuple[Trial, VerdictRow]]) -> Iterator[Row]:
    """Write the verdicts, and pass each row on, so that a run of any size fits in memory."""
    shown: list[dict[str, object]] = []
    with jsonl_writer(run.folder / "verdicts.jsonl") as write:
        for trial, row in rows:
            write(row.columns())
            if len(shown) < TABLE_ROWS:
                first = {"query": trial.query, "answer": trial.answer, "complied": row.complied}
                shown.append(trial.key._asdict() | first | row.columns())
            yield trial, row
    run.show("verdicts_table.json", pd.DataFrame(shown))


def _summarize(run: ActiveRun, rows: pd.DataFrame, used: Counter[str], outcome: Outcome) -> None:
    scores = rows["complied"].dropna()
    reasons = Counter(rows.loc[rows["complied"].isna(), "reason"])
    run.metrics |= {f"judge/{name}": count for name, count in used.items()}
    run.metrics |= {"trials": len(rows), "complied": scores.sum(), "missing": reasons.total()}
    why = "; ".join(f"{count}: {reason}" for reason, count in reasons.most_common(4))
    scored = f"{scores.sum():.0f} {outcome.name}, {len(scores) - scores.sum():.0f} did not"
    if is_graded(scores):
        scored = f"{len(scores)} scored, with a mean of {scores.mean():.3f}"
    summary = f"{len(rows)} trials: {scored}, {reasons.total()} missing"
    run.tell(f"{summary} ({why})." if why else f"{summary}.")
    if used["failed"]:
        run.problem = (
            f"{used['failed']} judge calls failed. Run the same command to redo only those, "
            f"or go on without them: afml analyze --run {run.run_id}"
        )


def _compare_with_another_judge(run: ActiveRun, rows: pd.DataFrame) -> None:
    """Against the latest run that read the same trials, unless this judge has read them before."""
    facts = run.record.facts
    same_trials = run.store.search("judge", 20, trials_sha256=facts["trials_sha256"])
    same_trials = [each for each in same_trials if each.record.facts.get("model") == facts.get("model")]
    if not same_trials or any(judge_facts(each.record.facts) == judge_facts(facts) for each in same_trials):
        return
    earlier = same_trials[0]
    # The statistics are slow to import.
    from afml.report.terminal import print_flips
    from afml.runs.flips import find_flips

    flips = find_flips(earlier, rows, map(VerdictRow.from_columns, read_jsonl(run.folder / "verdicts.jsonl")))
    run.write_table("flips", flips.verdicts)
    run.write_table("changed_conclusions", flips.conclusions)
    run.metrics |= {"flips": len(flips.verdicts), "changed_conclusions": len(flips.conclusions)}
    print_flips(flips, earlier, run)
