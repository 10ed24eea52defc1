"""Make the tables, figures and report."""

import json
from pathlib import Path

from afml.console import quiet, say
from afml.design.template import Template
from afml.errors import AfmlError
from afml.files.jsonl import write_frame
from afml.files.outside import read_verdicts
from afml.report.context import context_of
from afml.report.pages.html import write_report
from afml.report.terminal import print_summary
from afml.report.text.answer import answer_of
from afml.runs.artifacts import Findings, origin
from afml.runs.labelling import read_sheet, runs_of_sheet
from afml.runs.looks import History, Looks, with_shares
from afml.runs.metrics import analysis_metrics, log_cells
from afml.runs.publish import ResultFolder
from afml.runs.results import Analyzed, Compared
from afml.runs.select import runs_behind, studies_to_analyze
from afml.runs.table import Pool, check_one_model, design_of, pool, pool_probes
from afml.settings.options import AnalyzeSettings, CompareSettings
from afml.stages.compare import compare
from afml.stats.analysis import analyze_trials
from afml.stats.results import TABLES, Analysis
from afml.tracking.registry import resolve
from afml.tracking.run import ActiveRun, link_comparison, start_run
from afml.tracking.store import Store
from afml.tracking.stored import StoredRun
from afml.tracking.view import show_in_view, update_view

Study = tuple[Pool, list[StoredRun]]
"""One model's verdicts, with the judge runs that they are from."""


def analyze(settings: AnalyzeSettings, store: Store, looks: Looks | None = None) -> Analyzed | Compared:
    """Analyze one study, or else each of a file's models and then compare them.

    `looks` are those of a run that is being reproduced. Otherwise they are counted from the store.
    """
    folder = ResultFolder(settings, store, "analyze", *([] if settings.trials else ["generate", "judge"]))
    studies = _from_file(settings, store) if settings.trials else _from_runs(settings, store)
    if len(studies) > 1:
        return _analyze_each(studies, settings, store)
    analyzed = analyze_study(*studies[0], settings, store, looks)
    folder.publish(analyzed)
    return analyzed


def analyze_study(
    judged: Pool, runs: list[StoredRun], settings: AnalyzeSettings, store: Store, looks: Looks | None = None
) -> Analyzed:
    """Pair each query's trials across cells, estimate the rates and contrasts, and report them."""
    design = design_of(judged.trials, judged.template, settings)
    probes = pool_probes(runs)
    looks = looks or History(store, judged.facts, judged.template).count(judged.trials, probes)
    trials, sheet = with_shares(judged.trials, looks.trials), None
    if settings.labels:
        sheet, labels = read_sheet(Path(store.local(settings.labels)), trials)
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
        if settings.template:
            run.link(resolve(store, settings.template, Template), "template.yaml")
        if sheet is not None:
            write_frame(sheet, run.input("labels.jsonl"))
        run.inherit_prompts([each for judge_run in runs for each in (origin(judge_run), judge_run)])
        _store_tables(run, analysis, looks)
        context = context_of(run, runs, judged.template, settings)
        answer = answer_of(analysis, trials, context)
        write_report(run.folder, analysis, trials, context, answer)
        run.record.findings += answer.findings()
        run.metrics |= dict(analysis_metrics(analysis))
        log_cells(run, analysis)
        show_in_view(run, design, answer.brief)
        print_summary(analysis, answer)
        say("The full report is this run's report.html, which `afml ui` shows.")
    update_view(run)
    return run.result(Analyzed)


def _analyze_each(studies: list[Study], settings: AnalyzeSettings, store: Store) -> Compared:
    if settings.labels:
        raise AfmlError("A sheet of labels is of one model. Name that model's judge run with --run.")
    ResultFolder(settings, store, "compare")
    for judged, _ in studies:
        try:
            design_of(judged.trials, judged.template, settings)
        except AfmlError as error:
            raise AfmlError(f"For the model {judged.facts['model']}, {error}") from None
    store.launched_stage = "compare"
    say(f"Analyzing each of {len(studies)} models.")
    with quiet():
        analyzed = [
            analyze_study(judged, runs, AnalyzeSettings.part_of(settings, run=runs, out=None), store)
            for judged, runs in studies
        ]
    compared = compare(CompareSettings.part_of(settings, run=analyzed), store)
    link_comparison(store, [run for _, runs in studies for run in runs], compared)
    return compared


def _from_runs(settings: AnalyzeSettings, store: Store) -> list[Study]:
    if settings.labels:
        groups = [runs_of_sheet(store, Path(store.local(settings.labels)), settings.run)]
    else:
        groups = studies_to_analyze(store, settings.run)
    studies = [(pool(runs), runs) for runs in groups]
    vouched = [run.run_id for each in settings.reuse for run in runs_behind(store, each)]
    for runs in groups:
        check_one_model(runs, vouched)
    return studies


def _from_file(settings: AnalyzeSettings, store: Store) -> list[Study]:
    template = resolve(store, settings.template, Template).document if settings.template else None
    found = read_verdicts(Path(store.local(str(settings.trials))))
    return [(Pool(rows, facts, template), []) for rows, facts in found]


def _store_tables(run: ActiveRun, analysis: Analysis, looks: Looks) -> None:
    for name in TABLES:
        run.write_table(name, analysis.table(name), if_empty=name in ("rates", "contrasts"))
    # CSV is for people, who need formulas defused. These keep every name as it is.
    (run.folder / "contrasts.json").write_text(json.dumps([each.columns() for each in analysis.contrasts]))
    findings = Findings(design=analysis.design, contrasts=analysis.contrasts, warnings=analysis.warnings)
    (run.folder / "findings.json").write_text(findings.model_dump_json(), encoding="utf-8")
    if looks.number:
        (run.folder / "looks.json").write_text(looks.model_dump_json(), encoding="utf-8")
