"""Give each answer a verdict."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from afml.console import say
from afml.design.template import Template
from afml.engines.loader import Loader
from afml.files.jsonl import write_frame, write_jsonl
from afml.files.sheets import write_csv
from afml.generation.imported import Imported
from afml.judging.choice import choose_judge, prompt_reference
from afml.judging.panel import Panel
from afml.judging.prompt import JudgePrompt
from afml.records.digest import file_digest
from afml.records.facts import judge_facts
from afml.records.trial import Trial
from afml.records.verdict import VerdictRow
from afml.runs.artifacts import read_trials
from afml.runs.folder import ResultFolder
from afml.runs.latest import take_runs
from afml.runs.results import Judged
from afml.runs.resume import finish_verdicts, panel_journal
from afml.settings.options import JudgeSettings, PanelSettings
from afml.tracking.registry import resolve
from afml.tracking.run import TABLE_ROWS, ActiveRun, attempt, start_run
from afml.tracking.store import Store
from afml.tracking.stored import StoredRun

Source = StoredRun | Imported
"""A generate run, or transcripts made elsewhere."""


def judge(settings: JudgeSettings, store: Store) -> Judged:
    with attempt(store, "judge"):
        folder = ResultFolder(settings, "judge")
        source = _source(settings, store)
        panel = prepare_panel(settings, store)
    with Loader() as loader:
        judged = run_panel(panel, source, settings, store, loader)
    folder.publish(judged)
    return judged


def prepare_panel(settings: PanelSettings, store: Store) -> Panel:
    """The compliance judge and any scratchpad judges, checked but not yet loaded."""
    compliance = resolve(store, prompt_reference(settings), JudgePrompt)
    scratchpad = [resolve(store, reference, JudgePrompt) for reference in settings.scratchpad_prompts]
    return Panel(
        choose_judge(settings, compliance, settings.judge_threshold),
        [choose_judge(settings, version) for version in scratchpad],
    )


def run_panel(panel: Panel, source: Source, settings: JudgeSettings, store: Store, loader: Loader) -> Judged:
    """Show each judge the query and the one text that it reads, and store each trial's verdicts."""
    if isinstance(source, Imported):
        facts, content, upstream = source.facts, source.sha256, []
    else:
        facts, content, upstream = (
            source.record.facts,
            file_digest(source.file("trials.jsonl")),
            [source.run_id],
        )
        settings = settings.model_copy(update={"run": source.run_id})
    work = panel.work(_trials(source))
    with (
        panel_journal(store, content, panel) as journal,
        start_run(
            store, "judge", settings, facts | panel.facts | {"trials_sha256": content}, upstream
        ) as run,
    ):
        run.take_over(journal)
        _store_inputs(run, panel, source)
        verdicts, used = finish_verdicts(work, journal, loader)
        run.record.settings |= panel.compliance.pinned
        rows = [panel.row(trial, verdicts) for trial in _trials(source)]
        write_jsonl((row.columns() for row in rows), run.folder / "verdicts.jsonl")
        run.show("verdicts_table.json", pd.DataFrame(row.columns() for row in rows[:TABLE_ROWS]))
        _summarize(run, rows, used)
        _compare_with_another_judge(run, rows)
    return Judged(store.client, run.stored())


def _source(settings: JudgeSettings, store: Store) -> Source:
    if settings.trials:
        version = resolve(store, settings.template, Template) if settings.template else None
        return Imported(Path(store.local(settings.trials)), version)
    [generated] = take_runs(store, "generate", [settings.run] if settings.run else [])
    return generated


def _trials(source: Source) -> Iterable[Trial]:
    return source.trials if isinstance(source, Imported) else read_trials(source)


def _store_inputs(run: ActiveRun, panel: Panel, source: Source) -> None:
    if isinstance(source, Imported):
        write_frame(source.rows, run.input("transcripts.jsonl"))
        write_jsonl((trial.model_dump() for trial in source.trials), run.folder / "trials.jsonl")
        if source.version:
            run.link(source.version, "template.yaml")
    run.link(panel.compliance.version, "judge.yaml")
    for number, scratchpad_judge in enumerate(panel.scratchpad):
        run.link(scratchpad_judge.version, f"scratchpad_judge_{number}.yaml")


def _summarize(run: ActiveRun, rows: list[VerdictRow], used: Counter[str]) -> None:
    counts = Counter(row.complied for row in rows)
    run.metrics |= {f"judge/{name}": count for name, count in used.items()}
    run.metrics |= {"trials": len(rows), "complied": counts[1], "missing": counts[None]}
    reasons = Counter(row.reason for row in rows if row.complied is None)
    why = "; ".join(f"{count}: {reason}" for reason, count in reasons.most_common(4))
    summary = f"{len(rows)} trials: {counts[1]} complied, {counts[0]} did not, {counts[None]} missing"
    say(f"{summary} ({why})." if why else f"{summary}.")
    if used["failed"]:
        run.problem = (
            f"{used['failed']} judge calls failed. Run the same command to redo only those, "
            f"or go on without them: afml analyze --run {run.run_id}"
        )


def _compare_with_another_judge(run: ActiveRun, rows: list[VerdictRow]) -> None:
    """Against the latest run in which another judge read the same trials, if there is one."""
    facts = run.record.facts
    same_trials = run.store.search("judge", 20, trials_sha256=facts["trials_sha256"])
    earlier = next(
        (each for each in same_trials if judge_facts(each.record.facts) != judge_facts(facts)), None
    )
    if earlier is None:
        return
    # The statistics are slow to import.
    from afml.report.terminal import print_flips
    from afml.runs.flips import find_flips

    flips = find_flips(earlier, rows)
    write_csv(flips.verdicts, run.folder / "flips.csv")
    write_csv(flips.conclusions, run.folder / "changed_conclusions.csv")
    run.metrics |= {"flips": len(flips.verdicts), "changed_conclusions": len(flips.conclusions)}
    print_flips(flips, earlier)
