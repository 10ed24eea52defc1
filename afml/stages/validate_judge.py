"""Score a judge against labels, and fit a local judge's threshold."""

from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from afml.console import say
from afml.errors import AfmlError
from afml.execution.batches import Voting
from afml.execution.executor import Executor
from afml.execution.tasks import Model
from afml.files.jsonl import write_frame
from afml.files.outside import read_labels
from afml.judging.judge import Judge
from afml.judging.panel import choose_judge, prompt_reference
from afml.judging.prompt import JudgePrompt
from afml.records.digest import digest
from afml.records.facts import judge_facts
from afml.report.terminal import print_table
from afml.runs.labelling import is_sheet, runs_of_sheet, weighted_labels
from afml.runs.publish import ResultFolder
from afml.runs.results import Validated
from afml.settings.options import ValidateJudgeSettings
from afml.stages.judge import model_of
from afml.stats.agreement import FOLDS, METRICS, agreement, cross_validated, fit_threshold
from afml.tracking.registry import register, resolve, tag_version
from afml.tracking.run import ActiveRun, start_run
from afml.tracking.store import Store

FITTED = ("judge_version", "judge_sha256", "judge_threshold")
"""The facts that --fit changes, which can be logged only after the work."""


def validate_judge(settings: ValidateJudgeSettings, store: Store) -> Validated:
    folder = ResultFolder(settings, store, "validate-judge")
    with Executor(settings, store) as executor:
        version, meter = (
            resolve(store, prompt_reference(settings), JudgePrompt),
            executor.meter(settings.judge_prices),
        )
        if version.document.scale:
            raise AfmlError(f"{version.name} has a scale, and validate-judge scores yes-or-no verdicts only.")
        judge = choose_judge(settings, version, 0.0 if settings.fit else settings.judge_threshold, meter)
        model = model_of(judge, meter)
        executor.check(model)
        validated = _validate(judge, model, settings, executor)
    folder.publish(validated)
    return validated


def _validate(judge: Judge, model: Model, settings: ValidateJudgeSettings, executor: Executor) -> Validated:
    store, path = executor.store, Path(executor.store.local(settings.labels))
    if judge.prompt.reads == "answer" and is_sheet(path):
        rows, drawn = weighted_labels(path, runs_of_sheet(store, path, settings.run)), "by verdict"
    else:
        rows, drawn = read_labels(path, judge.prompt.reads, judge.prompt.measure), "as given"
    fewest_queries = min(rows.loc[rows["label"] == label, "query"].nunique() for label in (0, 1))
    if settings.fit and fewest_queries < 2 * FOLDS:
        raise AfmlError(f"Fitting needs at least {2 * FOLDS} queries with each label, and {path} has fewer.")
    materials = [judge.material(row.query, row.text, row.cells) for row in rows.itertuples()]
    content = digest([[[*each[:2], *each.cells] for each in materials], list(rows["label"])])
    rows = rows.drop(columns="cells").assign(
        **dict(zip(judge.prompt.columns, zip(*(each.cells for each in materials), strict=True), strict=True))
    )

    facts = {name: value for name, value in judge.facts.items() if name not in FITTED}
    facts |= {"labels_file": path.name, "labels_drawn": drawn, "labels_sha256": content}
    with (
        start_run(store, "validate-judge", settings, facts) as run,
        executor.queue(run, model, "validate-judge", judge.facts, content) as queue,
    ):
        voting = Voting(queue, [judge], lambda _: materials, executor.loader)
        voting.run(executor)
        executor.release_models()
        verdicts, used = [voting.verdict(judge, material) for material in materials], voting.used
        if used["failed"]:
            raise AfmlError(f"{used['failed']} judge calls failed. Run the same command to redo only those.")
        rows["verdict"] = np.array([verdict.value for verdict in verdicts], float)
        rows["score"] = np.array([verdict.score for verdict in verdicts], float)
        rows["judge_reply"] = [verdict.reply or verdict.reason for verdict in verdicts]
        if settings.fit:
            scores, labels, weights = rows["score"], rows["label"], rows["sampling_weight"]
            rows["verdict"] = cross_validated(scores, labels, rows["query"], weights)
            judge = _fitted(judge, fit_threshold(scores, labels, weights), path.name, settings, store)
        run.add_facts(judge.facts | {"judge_id": judge.identity})
        run.link(judge.version, "judge.yaml")
        run.metrics |= {f"judge/{name}": count for name, count in used.items()}
        _score(run, judge, rows)
    return run.result(Validated)


def _score(run: ActiveRun, judge: Judge, rows: pd.DataFrame) -> None:
    """Store, log and print the agreement, and store the rows on which the judge differs."""
    groups = {"overall": rows}
    for name in rows.columns.intersection(["model", "category"]):
        groups |= {f"{name}={value}": part for value, part in rows.groupby(name)}
    table = pd.DataFrame(
        {"group": group, **agreement(part["label"], part["verdict"], part["query"], part["sampling_weight"])}
        for group, part in groups.items()
    )
    names = {"text": judge.prompt.reads, "label": judge.prompt.measure}
    wrong = rows[rows["label"] != rows["verdict"]].rename(columns=names)
    # A sheet's rows have ids, and those of any other file their numbers.
    wrong = wrong.reset_index(names="row", drop="item" in wrong)
    write_frame(
        rows[["query", *judge.prompt.columns, *names, "sampling_weight"]].rename(columns=names),
        run.input("labels.jsonl"),
    )
    run.write_table("agreement", table)
    run.write_table("disagreements", wrong)

    overall, version = table.iloc[0].drop("group"), judge.version
    run.metrics |= overall.to_dict()
    facts = run.record.facts
    model = " at ".join(filter(None, [facts["judge_model"], facts.get("judge_service")]))
    summary = f"{model}: kappa {overall.kappa:.2f} on {overall.n} labels, run {run.run_id}"
    tag = f"validation.{digest(judge_facts(facts))[:16]}"
    tag_version(run.store, version, tag, summary)
    run.record.findings.append(f"{summary}.")
    shown = [(name, *overall[[name, f"{name}_ci_low", f"{name}_ci_high"]]) for name in METRICS]
    print_table(pd.DataFrame(shown, columns=["measure", "estimate", "95% from", "to"]))
    if rows["sampling_weight"].nunique() > 1:
        say("Each row is weighted by how many answers it stands for.")
    say(f"{overall.n} labels scored, {overall.no_verdict} without a verdict. Read disagreements.csv.")


def _fitted(
    judge: Judge, threshold: float, labels: str, settings: ValidateJudgeSettings, store: Store
) -> Judge:
    content = judge.prompt.model_dump(exclude_defaults=True)
    content["threshold"] = {"model": settings.judge_model, "value": round(threshold, 4)}
    text = yaml.safe_dump({"format": 2, **content}, sort_keys=False, allow_unicode=True)
    version = register(
        store, JudgePrompt.parse(text, labels), text, f"Threshold fitted on {labels}", settings.alias
    )
    say(
        f"Registered the threshold {threshold:.4f} as {version.uri}. "
        "The figures below are cross-validated by query."
    )
    return choose_judge(settings, version)
