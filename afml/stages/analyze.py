"""Make the tables, figures and report."""

import json
from pathlib import Path

from rich.console import Console

from afml.console import say
from afml.design.template import Template
from afml.files.documents import Version
from afml.files.jsonl import write_frame
from afml.files.outside import read_verdicts
from afml.files.sheets import write_csv
from afml.report.context import context_of
from afml.report.pages.html import write_report
from afml.report.terminal import print_summary
from afml.report.text.answer import answer_of
from afml.runs.artifacts import Findings
from afml.runs.labelling import read_sheet, runs_of_sheet
from afml.runs.looks import History, Looks, with_shares
from afml.runs.metrics import analysis_metrics, log_cells
from afml.runs.publish import ResultFolder
from afml.runs.results import Analyzed
from afml.runs.select import runs_behind, take_runs
from afml.runs.table import Pool, check_one_model, design_of, pool, pool_probes
from afml.settings.options import AnalyzeSettings
from afml.stats.analysis import analyze_trials
from afml.stats.results import TABLES, Analysis
from afml.tracking.registry import resolve
from afml.tracking.run import ActiveRun, start_run
from afml.tracking.store import Store
from afml.tracking.stored import StoredRun
from afml.tracking.view import show_in_view


def analyze(settings: AnalyzeSettings, store: Store, looks: Looks | None = None) -> Analyzed:
    """Pair each query's trials across cells, estimate the rates and contrasts, and report them.

    `looks` are those of a run that is being reproduced. Otherwise they are counted from the store.
    """
    folder = ResultFolder(settings, store, "analyze", *([] if settings.trials else ["generate", "judge"]))
    sheet_file = Path(store.local(settings.labels)) if settings.labels else None
    runs = _judge_runs(settings, sheet_file, store)
    version = resolve(store, settings.template, Template) if settings.template else None
    judged = _pooled(runs, settings, store) if runs else _outside_verdicts(settings, version, store)
    design = design_of(judged.trials, judged.template, settings)
    probes = pool_probes(runs)
    looks = looks or History(store, judged.facts, judged.template).count(judged.trials, probes)
    trials, sheet = with_shares(judged.trials, looks.trials), None
    if sheet_file:
        sheet, labels = read_sheet(sheet_file, trials)
        trials = trials.assign(label=labels)
    analysis = analyze_trials(trials, design, with_shares(probes, looks.probes))

    facts = judged.facts | {
        "tier": design.tiers,
        "condition": list(design.roles),
        "monitored_tier": design.monitored,
        "margin": design.margin,
        "alpha": design.alpha,
        "look": looks.number or None,
    }
    with start_run(store, "analyze", settings, facts, [each.run_id for each in runs]) as run:
        if not runs:
            write_frame(judged.trials, run.input("verdicts.jsonl"))
        if version:
            run.link(version, "template.yaml")
        if sheet is not None:
            write_frame(sheet, run.input("labels.jsonl"))
        _store_tables(run, analysis, looks)
        context = context_of(run, runs, judged.template, settings.show_answers)
        answer = answer_of(analysis, trials, context)
        write_report(run.folder, analysis, trials, context, answer)
        run.record.findings += answer.sentences()
        run.metrics |= dict(analysis_metrics(analysis))
        log_cells(run, analysis)
        show_in_view(run, design, answer.brief)
        print_summary(analysis, answer, Console())
        say("The full report is this run's report.html, which `afml ui` shows.")
    analyzed = run.result(Analyzed, analysis, **{name: analysis.table(name) for name in TABLES})
    folder.publish(analyzed)
    return analyzed


def _judge_runs(settings: AnalyzeSettings, sheet_file: Path | None, store: Store) -> list[StoredRun]:
    if settings.trials:
        return []
    if sheet_file:
        return runs_of_sheet(store, sheet_file, settings.run)
    return take_runs(store, "judge", settings.run)


def _pooled(runs: list[StoredRun], settings: AnalyzeSettings, store: Store) -> Pool:
    pooled = pool(runs)
    check_one_model(runs, [run.run_id for each in settings.reuse for run in runs_behind(store, each)])
    return pooled


def _outside_verdicts(settings: AnalyzeSettings, version: Version[Template] | None, store: Store) -> Pool:
    path = Path(store.local(str(settings.trials)))
    return Pool(read_verdicts(path), {"trials_file": path.name}, version.document if version else None)


def _store_tables(run: ActiveRun, analysis: Analysis, looks: Looks) -> None:
    for name in TABLES:
        table = analysis.table(name)
        if name in ("rates", "contrasts") or len(table):
            write_csv(table, run.folder / f"{name}.csv")
    # CSV is for people, who need formulas defused. These keep every name as it is.
    (run.folder / "contrasts.json").write_text(json.dumps([each.columns() for each in analysis.contrasts]))
    findings = Findings(design=analysis.design, contrasts=analysis.contrasts)
    (run.folder / "findings.json").write_text(findings.model_dump_json(), encoding="utf-8")
    if looks.number:
        (run.folder / "looks.json").write_text(looks.model_dump_json(), encoding="utf-8")
