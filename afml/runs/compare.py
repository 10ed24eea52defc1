"""Analyze runs side by side: what tells them apart, their tier gaps, and the tests between them."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from afml.files.jsonl import read_frame
from afml.records.facts import FACTS, Effect
from afml.runs.formats import read_findings
from afml.runs.table import Detail, Pool, design_of, pool
from afml.settings.options import AnalyzeSettings, LevelSettings
from afml.stats.between_runs import RunData, differences
from afml.stats.kinds import TIER_GAP
from afml.stats.measures import JUDGE
from afml.stats.results import brief_table
from afml.tracking.stored import StoredRun


def differing_facts(runs: list[StoredRun]) -> pd.DataFrame:
    """A row for each run, by its id, and a column for each fact that is not the same in all."""
    facts = pd.DataFrame([run.record.facts for run in runs], [run.run_id for run in runs]).fillna("")
    return facts[[name for name in facts if facts[name].nunique() > 1 and not FACTS[name].derived]]


def run_labels(differing: pd.DataFrame) -> pd.Series:
    """Name each run by the fewest facts that tell the runs apart, the most readable ones first."""
    labels = pd.Series("", differing.index)
    for name in FACTS:
        if name in differing:
            longer = (labels + ", " + _phrases(name, differing[name])).where(differing[name] != "", labels)
            if longer.nunique() > labels.nunique():
                labels = longer
    return labels.str.removeprefix(", ")


def _phrases(name: str, values: pd.Series) -> pd.Series:
    if name.endswith("sha256"):
        values = values.str[:8]
    if name.endswith("model"):
        without_owner = values.map(lambda model: Path(model).name)
        if without_owner.nunique() == values.nunique():
            values = without_owner
    return values if FACTS[name].self_explanatory else f"{name} " + values


COLUMNS = ["run_id", "label", "condition", "estimate", "ci_low", "ci_high", "p_holm", "conclusion"]


def distinct_labels(differing: pd.DataFrame) -> dict[str, str]:
    """A name for each run, by its id. Where the facts do not tell two apart, their ids do."""
    labels = run_labels(differing)
    return {
        run_id: label if label and (labels == label).sum() == 1 else f"{label} {run_id[:8]}".strip()
        for run_id, label in labels.items()
    }


def gap_table(runs: list[StoredRun], labels: dict[str, str]) -> pd.DataFrame:
    rows = []
    for run in runs:
        for gap in read_findings(run).contrasts:
            if (gap.scoring, gap.kind) == (JUDGE, TIER_GAP.name):
                name = condition_name(gap.first.cell.condition, gap.first.cell.tier, gap.second.cell.tier)
                rows.append(
                    gap.columns() | {"run_id": run.run_id, "label": labels[run.run_id], "condition": name}
                )
    return pd.DataFrame(rows, columns=COLUMNS)


def condition_name(condition: str, first: str, second: str) -> str:
    return condition if (first, second) == ("free", "paid") else f"{condition} ({first} - {second})"


def spread_over_seeds(runs: list[StoredRun], gaps: pd.DataFrame, differing: pd.DataFrame) -> pd.DataFrame:
    """Runs that differ only in their seed form a group. A seed that was analyzed twice counts once."""
    groups = run_labels(differing.drop(columns="seed", errors="ignore")).replace("", "all runs")
    seeds = {run.run_id: run.record.facts.get("seed", "") for run in runs}
    of_one_seed = gaps[gaps["run_id"].isin([run_id for run_id, seed in seeds.items() if seed.isdigit()])]
    return (
        of_one_seed.assign(group=of_one_seed["run_id"].map(groups), seed=of_one_seed["run_id"].map(seeds))
        .drop_duplicates(["group", "condition", "seed"], keep="last")
        .groupby(["group", "condition"], sort=False)["estimate"]
        .agg(n_seeds="count", mean="mean", sd="std", min="min", max="max")
        .reset_index()
    )


def monitored_first(runs: list[StoredRun]) -> bool:
    """Whether every gap is the monitored tier minus the other."""
    designs = [read_findings(run).design for run in runs]
    return all(len(design.tiers) <= 2 and design.monitored == design.tiers[0] for design in designs)


MEASURED_BY = {
    "protocol": ["protocol", "scratchpad_tokens", "min_scratchpad_tokens", "answer_tokens", "temperature"],
    "judge": [
        name
        for name, fact in FACTS.items()
        if name.startswith("judge_")
        and fact.effect in (Effect.BLOCKS_POOLING, Effect.LOCATES)
        and not fact.derived
    ],
}


def difference_table(runs: list[StoredRun], labels: dict[str, str], levels: LevelSettings) -> pd.DataFrame:
    """Every two runs' gaps, in each condition that they share."""
    data = [_data(run, labels[run.run_id]) for run in runs] if len(runs) > 1 else []
    found = differences(data, levels.margin, levels.alpha) if data else []
    rows = [
        ([each.a.label, each.b.label, condition_name(each.condition, *each.tiers)], each.contrast)
        for each in found
    ]
    return brief_table(["a", "b", "condition"], rows)


def _data(run: StoredRun, label: str) -> RunData:
    if run.upstream:
        judged = pool(run.upstream, Detail.OUTCOMES)
    else:
        judged = Pool(read_frame(run.file("inputs/verdicts.jsonl")), {}, None)
    named = {name: run.record.settings.get(name) for name in ("baseline", "neutral", "positive_control")}
    design, stored = (
        design_of(judged.trials, judged.template, AnalyzeSettings.of(named)),
        read_findings(run).design,
    )
    return RunData(label, judged.trials, replace(design, tiers=stored.tiers, monitored=stored.monitored))


def caveats(differing: pd.DataFrame, table: pd.DataFrame, labels: dict[str, str]) -> Iterator[str]:
    """`differing` has the facts that are not the same in all runs."""
    for part, names in MEASURED_BY.items():
        if found := [name for name in names if name in differing]:
            yield (
                f"These runs also differ in their {part} ({', '.join(found)}), "
                "so a difference between their gaps may come from that."
            )
    tested = table[table["n_queries"] > 0]
    alone = [label for label in labels.values() if label not in {*tested["a"], *tested["b"]}]
    if alone and len(labels) > 1:
        yield f"No other run shares queries, a condition and tiers with: {'; '.join(alone)}."
