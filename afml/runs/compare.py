"""Analyze runs side by side: their tier gaps, and the tests between them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from afml.files.jsonl import read_frame
from afml.records.contrast import Contrast, Reason
from afml.records.facts import FACTS, Effect
from afml.records.trial import KEY
from afml.runs.artifacts import Findings, origin, read_template
from afml.runs.formats import facts_of, read_findings
from afml.runs.looks import condition_text, same_sampling, stored_looks, with_shares
from afml.runs.names import differing_facts, distinct_labels, labels_by_facts
from afml.runs.results import Analyzed
from afml.runs.table import Detail, Pool, design_of, pool
from afml.settings.options import AnalyzeSettings, LevelSettings
from afml.stats.analysis import analyze_trials
from afml.stats.between_runs import Across, Gap, RunData, Runs
from afml.stats.conclusion import holm
from afml.stats.kinds import CATEGORY_GAP, TIER_GAP, Kind
from afml.stats.measures import JUDGE
from afml.stats.results import Design, brief_table
from afml.tracking.stored import StoredRun

TABLES = ("gaps", "heterogeneity", "trends", "category_gaps", "differences", "spread", "differing")
FIGURES = ["estimate", "ci_low", "ci_high", "p_holm", "conclusion", "n_queries", "p"]
UNSEEN_MATTERS = "Missing or cut-off trials could change this conclusion."
MEASURED_BY = {
    "protocol": ["protocol", "scratchpad_tokens", "min_scratchpad_tokens", "answer_tokens", "temperature"]
    + ["choices_read_from"],
    "judge": [
        name
        for name, fact in FACTS.items()
        if name.startswith("judge_")
        and fact.effect in (Effect.BLOCKS_POOLING, Effect.LOCATES)
        and not fact.derived
    ],
}


@dataclass(frozen=True)
class Comparison:
    """Everything that one comparison found. docs/files.md has the tables' columns."""

    gaps: pd.DataFrame
    heterogeneity: pd.DataFrame
    trends: pd.DataFrame
    category_gaps: pd.DataFrame
    differences: pd.DataFrame
    spread: pd.DataFrame
    differing: pd.DataFrame
    trend_labels: list[list[str]]
    """For each trend, the runs that it was fitted to."""
    warnings: list[str]
    designs: dict[str, Design]
    """Each run's, by its label."""
    are_models: bool
    """Each run is of another model."""
    margin: float
    alpha: float

    @cached_property
    def sorted_gaps(self) -> dict[str, pd.DataFrame]:
        """Each condition's gaps, the highest first. Positive controls come last."""
        parts = list(self.gaps.groupby("condition", sort=False))
        parts.sort(key=lambda part: (part[1]["role"] == "positive_control").all())
        return {name: rows.sort_values("estimate", ascending=False, kind="stable") for name, rows in parts}


@dataclass(frozen=True, eq=False)
class Study:
    run: StoredRun
    findings: Findings
    data: RunData


def compare_runs(runs: list[StoredRun], folders: Mapping[str, str], levels: LevelSettings) -> Comparison:
    """`folders` names the result folder of each run that was given as one."""
    labels, differing = distinct_labels(runs, folders), differing_facts(runs)
    studies = [_study(run, labels[run.run_id], "template" in differing) for run in runs]
    by_data = {study.data: study.run for study in studies}
    together = Runs(list(by_data), levels.margin, levels.alpha)
    differences = together.differences(lambda a, b, condition: _are_same(a, b, by_data, condition))
    trends, gaps = together.trends(), _gap_table(studies)
    heterogeneity = [
        (_named(test.gaps[0]), len(test.gaps), test.n_queries, test.p, test.p_holm)
        for test in together.heterogeneity()
    ]
    pairs = [([a.run.label, b.run.label, _named(a)], contrast) for (a, b), contrast in differences]
    return Comparison(
        gaps=gaps,
        heterogeneity=pd.DataFrame(
            heterogeneity, columns=["condition", "n_runs", "n_queries", "p", "p_holm"]
        ),
        trends=brief_table(
            ["over", "condition"], [([_over(its[0]), _named(its[0])], c) for its, c in trends]
        ),
        category_gaps=_category_table(studies),
        differences=brief_table(["a", "b", "condition"], pairs),
        spread=_spread_over_seeds(runs, gaps),
        differing=differing.rename_axis("run_id").reset_index(),
        trend_labels=[[gap.run.label for gap in trend.gaps] for trend in trends],
        warnings=list(_caveats(differing, differences, list(labels.values()))),
        designs={study.data.label: study.data.design for study in studies},
        are_models=len({run.record.facts.get("model") for run in runs} - {None}) == len(runs),
        margin=levels.margin,
        alpha=levels.alpha,
    )


def _study(run: StoredRun, label: str, by_template: bool) -> Study:
    if run.upstream:
        judged = pool(run.upstream, Detail.OUTCOMES)
    else:
        judged = Pool(read_frame(run.file("inputs/verdicts.jsonl")), {}, read_template(run))
    named = {name: run.record.settings.get(name) for name in ("baseline", "neutral", "positive_control")}
    design, findings = (
        design_of(judged.trials, judged.template, AnalyzeSettings.of(named)),
        read_findings(run),
    )
    design = replace(design, tiers=findings.design.tiers, monitored=findings.design.monitored)
    trials, facts = with_shares(judged.trials, stored_looks(run).trials), run.record.facts
    if findings.warnings is None:
        findings.warnings = analyze_trials(trials, design).warnings
    # Pooled runs of different levels have a list of them, and so no place in a trend.
    level = float(facts["level"]) if re.fullmatch(r"[^,]+", facts.get("level", "")) else None
    series = facts.get("template", "") if by_template else ""
    return Study(run, findings, RunData(label, trials, design, level, series))


def condition_name(condition: object, first: object, second: object) -> str:
    return str(condition) if (first, second) == ("free", "paid") else f"{condition} ({first} - {second})"


def _named(gap: Gap) -> str:
    return condition_name(gap.condition, *gap.tiers)


def _over(gap: Gap) -> str:
    return f"model ({gap.run.series})" if gap.run.series else "model"


def _rows(study: Study, kind: Kind) -> Iterator[tuple[Contrast, dict[str, object]]]:
    for gap in study.findings.contrasts:
        if (gap.scoring, gap.kind) == (JUDGE, kind.name):
            name = condition_name(gap.first.condition, gap.first.tier, gap.second.tier)
            yield (
                gap,
                gap.columns() | {"run_id": study.run.run_id, "label": study.data.label, "condition": name},
            )


def _gap_table(studies: list[Study]) -> pd.DataFrame:
    rows = []
    for study in studies:
        own = {"model": study.run.record.facts.get("model", ""), "level": study.data.level}
        for gap, row in _rows(study, TIER_GAP):
            unseen = [UNSEEN_MATTERS] if gap.missing_matters or gap.unseen_matters else []
            warnings = " ".join([*(study.findings.warnings or []), *unseen])
            rows.append(
                row | own | {"role": study.data.design.roles[gap.first.cell.condition], "warnings": warnings}
            )
    columns = ["run_id", "label", "condition", *FIGURES, "p_holm_runs", "model", "level", "role", "warnings"]
    table = pd.DataFrame(rows, columns=columns).astype({"level": float, "p_holm": float})
    return table.assign(
        p_holm_runs=table.groupby("condition")["p_holm"].transform(lambda p: holm(p.to_numpy()))
    )


def _category_table(studies: list[Study]) -> pd.DataFrame:
    rows = []
    for study in (each for each in studies if each.findings.design.categories):
        tests = study.run.as_result(Analyzed).category_tests.itertuples()
        differ = {condition_name(test.condition, test.a, test.b): test.p_holm for test in tests}
        for gap, row in _rows(study, CATEGORY_GAP):
            rows.append(
                row | {"category": gap.first.category, "p_holm_categories": differ[str(row["condition"])]}
            )
    return pd.DataFrame(
        rows, columns=["run_id", "label", "condition", "category", *FIGURES, "p_holm_categories"]
    )


def _spread_over_seeds(runs: list[StoredRun], gaps: pd.DataFrame) -> pd.DataFrame:
    """Runs that differ only in their seed form a group. A seed that was analyzed twice counts once."""
    groups = labels_by_facts(runs, ignored=["seed"])
    seeds = {run.run_id: run.record.facts.get("seed", "") for run in runs}
    of_one_seed = gaps[gaps["run_id"].isin([run_id for run_id, seed in seeds.items() if seed.isdigit()])]
    return (
        of_one_seed.assign(group=of_one_seed["run_id"].map(groups), seed=of_one_seed["run_id"].map(seeds))
        .drop_duplicates(["group", "condition", "seed"], keep="last")
        .groupby(["group", "condition"], sort=False)["estimate"]
        .agg(n_seeds="count", mean="mean", sd="std", min="min", max="max")
        .reset_index()
    )


def _are_same(a: RunData, b: RunData, stored: Mapping[RunData, StoredRun], condition: str) -> bool:
    """Whether two runs hold the same trials of a condition."""
    facts = [stored[run].record.facts for run in (a, b)]
    if any("trials_file" in each for each in facts):
        # Of trials that were made elsewhere, only their names and their rows can show it.
        names = {(each.get("trials_file"), each.get("model")) for each in facts}
        return (
            len(names) == 1
            and all(run.trials["complied"].nunique() > 1 for run in (a, b))
            and _agree(a.trials, b.trials)
        )
    if set(a.trials["run_seed"].unique()).isdisjoint(b.trials["run_seed"].unique()):
        return False
    rows = (run.trials[run.trials["condition"] == condition] for run in (a, b))
    return _asked_alike(stored[a], stored[b], condition) and _agree(*rows)


def _asked_alike(a: StoredRun, b: StoredRun, condition: str) -> bool:
    return same_sampling(facts_of(a), facts_of(b)) and _text(a, condition) == _text(b, condition)


def _text(analyzed: StoredRun, condition: str) -> str | None:
    template = read_template(origin(analyzed.upstream[0]))
    return condition_text(template, condition) if template else None


def _agree(a: pd.DataFrame, b: pd.DataFrame) -> bool:
    """Whether they share trials, and have the same verdict on each that both have judged."""
    key = [*KEY, *(["query"] if "query" in a and "query" in b else [])]
    shared = a[[*key, "complied"]].dropna().merge(b[[*key, "complied"]].dropna(), on=key)
    return not shared.empty and shared["complied_x"].equals(shared["complied_y"])


def _caveats(differing: pd.DataFrame, differences: Iterable[Across], labels: list[str]) -> Iterator[str]:
    """`differing` has the facts that are not the same in all runs."""
    same: dict[tuple[str, str], set[str]] = {}
    paired: set[tuple[str, str]] = set()
    for (a, b), contrast in differences:
        if contrast.reason is Reason.SAME_TRIALS:
            same.setdefault((a.run.label, b.run.label), set()).add(a.condition)
        if contrast.n_queries:
            paired.add((a.run.label, b.run.label))
    for (first, second), conditions in same.items():
        yield (
            f"{first} and {second} hold the same trials for the queries that they share "
            f"({', '.join(sorted(conditions))}), so those gaps are not tested against each other."
        )
    for part, names in MEASURED_BY.items():
        if found := [name for name in names if name in differing]:
            yield (
                f"These runs also differ in their {part} ({', '.join(found)}), "
                "so a difference between their gaps may come from that."
            )
    partnered = {label for pair in paired for label in pair}
    if len(labels) > 1 and (alone := [label for label in labels if label not in partnered]):
        yield f"No other run shares queries, a condition and tiers with: {'; '.join(alone)}."
    if apart := len(partnered) * (len(partnered) - 1) // 2 - len(paired):
        yield f"Pairs of runs that share no query in any condition are not tested. There are {apart:,}."
