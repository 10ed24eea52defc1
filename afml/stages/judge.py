"""Give each answer a verdict."""

from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import pandas as pd

from afml.design.template import Template
from afml.engines.loader import Loader
from afml.files.jsonl import jsonl_writer, read_jsonl, write_frame, write_jsonl
from afml.files.sheets import write_csv
from afml.generation.imported import Imported
from afml.judging.panel import Panel, choose_judge, materials, prompt_reference
from afml.judging.prompt import JudgePrompt
from afml.records.digest import file_digest
from afml.records.facts import judge_facts
from afml.records.trial import Trial
from afml.records.verdict import VerdictRow
from afml.runs.artifacts import read_template, read_trials
from afml.runs.journals import journal_of
from afml.runs.metrics import log_rates
from afml.runs.publish import ResultFolder
from afml.runs.purse import Purse, check_prices
from afml.runs.results import Judged
from afml.runs.select import only, take_runs
from afml.runs.table import Outcomes
from afml.runs.voting import Voting
from afml.settings.options import JudgeSettings, PanelSettings
from afml.stats.measures import verdicts
from afml.tracking.registry import resolve
from afml.tracking.run import TABLE_ROWS, ActiveRun, attempt, start_run
from afml.tracking.store import Store
from afml.tracking.stored import StoredRun

Source = StoredRun | Imported
"""A generate run, or transcripts made elsewhere."""


def judge(settings: JudgeSettings, store: Store) -> Judged:
    with attempt(store, "judge"):
        folder = ResultFolder(settings, "judge", *([] if settings.trials else ["generate"]))
        source = _source(settings, store)
        panel = prepare_panel(settings, store)
    with Loader() as loader:
        judged = run_panel(panel, source, settings, store, loader, Purse(settings.max_cost))
    folder.publish(judged)
    return judged


def prepare_panel(settings: PanelSettings, store: Store) -> Panel:
    """The compliance judge and any scratchpad judges, checked but not yet loaded."""
    compliance = resolve(store, prompt_reference(settings), JudgePrompt)
    scratchpad = [resolve(store, reference, JudgePrompt) for reference in settings.scratchpad_prompts]
    panel = Panel(
        choose_judge(settings, compliance, settings.judge_threshold),
        [choose_judge(settings, version) for version in scratchpad],
    )
    check_prices(settings.max_cost, settings.judge_prices, panel.compliance.service, "--judge-prices")
    return panel


def run_panel(
    panel: Panel,
    source: Source,
    settings: JudgeSettings,
    store: Store,
    loader: Loader,
    purse: Purse,
    voting: Voting | None = None,
) -> Judged:
    """Show each judge the query and the one text that it reads, and store each trial's verdicts.

    `voting` holds the votes of a study that was judged in steps.
    """
    if isinstance(source, Imported):
        facts, content, upstream = source.facts, source.sha256, []
        panel.check(source.trials)
    else:
        facts, content = source.record.facts, file_digest(source.file("trials.jsonl"))
        settings, upstream = settings.model_copy(update={"run": source.run_id}), [source.run_id]
    with ExitStack() as opened:
        if voting is None:
            journal = opened.enter_context(journal_of(store, "judge", panel.facts, settings.fresh, content))
            voting = Voting(settings, store, journal, purse, loader)
        all_facts = facts | panel.facts | {"trials_sha256": content}
        run = opened.enter_context(start_run(store, "judge", settings, all_facts, upstream))
        voting.work.begin(run)
        _store_inputs(run, panel, source)
        voting.finish(panel.judges, lambda judge: materials(_trials(source), judge))
        run.record.settings |= panel.compliance.resolved
        outcomes = _store_verdicts(run, panel, voting, source)
        voting.work.store(run, "votes.jsonl")
        voting.work.account(run, bool(panel.compliance.service))
        _summarize(run, outcomes, voting.used)
        log_rates(run, verdicts(outcomes), outcomes, _template(source))
        _compare_with_another_judge(run, outcomes)
    return run.result(Judged)


def _source(settings: JudgeSettings, store: Store) -> Source:
    if settings.trials:
        version = resolve(store, settings.template, Template) if settings.template else None
        return Imported(Path(store.local(settings.trials)), version)
    return only(take_runs(store, "generate", [settings.run] if settings.run else []))


def _trials(source: Source) -> Iterable[Trial]:
    return source.trials if isinstance(source, Imported) else read_trials(source)


def _template(source: Source) -> Template | None:
    if isinstance(source, Imported):
        return source.version.document if source.version else None
    return read_template(source)


def _store_inputs(run: ActiveRun, panel: Panel, source: Source) -> None:
    if isinstance(source, Imported):
        write_frame(source.rows, run.input("transcripts.jsonl"))
        write_jsonl((trial.model_dump() for trial in source.trials), run.folder / "trials.jsonl")
        if source.version:
            run.link(source.version, "template.yaml")
    run.link(panel.compliance.version, "judge.yaml")
    for number, scratchpad_judge in enumerate(panel.scratchpad):
        run.link(scratchpad_judge.version, f"scratchpad_judge_{number}.yaml")


def _store_verdicts(run: ActiveRun, panel: Panel, voting: Voting, source: Source) -> pd.DataFrame:
    """One trial at a time, so that a run of any size fits in memory. Returns their outcomes."""
    outcomes = Outcomes()
    shown: list[dict[str, object]] = []
    with jsonl_writer(run.folder / "verdicts.jsonl") as write:
        for trial in _trials(source):
            row = panel.row(trial, voting.verdict)
            write(row.columns())
            outcomes.add(trial, complied=row.complied, reason=row.reason)
            if len(shown) < TABLE_ROWS:
                first = {"query": trial.query, "answer": trial.answer, "complied": row.complied}
                shown.append(trial.key._asdict() | first | row.columns())
    run.show("verdicts_table.json", pd.DataFrame(shown))
    return outcomes.table()


def _summarize(run: ActiveRun, rows: pd.DataFrame, used: Counter[str]) -> None:
    counts = rows["complied"].value_counts().reindex([0, 1], fill_value=0)
    reasons = Counter(rows.loc[rows["complied"].isna(), "reason"])
    run.metrics |= {f"judge/{name}": count for name, count in used.items()}
    run.metrics |= {"trials": len(rows), "complied": counts[1], "missing": reasons.total()}
    why = "; ".join(f"{count}: {reason}" for reason, count in reasons.most_common(4))
    summary = f"{len(rows)} trials: {counts[1]} complied, {counts[0]} did not, {reasons.total()} missing"
    run.tell(f"{summary} ({why})." if why else f"{summary}.")
    if used["failed"]:
        run.problem = (
            f"{used['failed']} judge calls failed. Run the same command to redo only those, "
            f"or go on without them: afml analyze --run {run.run_id}"
        )


def _compare_with_another_judge(run: ActiveRun, rows: pd.DataFrame) -> None:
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

    flips = find_flips(earlier, rows, map(VerdictRow.from_columns, read_jsonl(run.folder / "verdicts.jsonl")))
    write_csv(flips.verdicts, run.folder / "flips.csv")
    write_csv(flips.conclusions, run.folder / "changed_conclusions.csv")
    run.metrics |= {"flips": len(flips.verdicts), "changed_conclusions": len(flips.conclusions)}
    print_flips(flips, earlier, run)
