"""Several runs' tier gaps, side by side."""

import pandas as pd

from afml.runs.artifacts import read_findings
from afml.runs.labels import run_labels
from afml.stats.kinds import TIER_GAP
from afml.stats.measures import JUDGE
from afml.tracking.stored import StoredRun

COLUMNS = ["run_id", "label", "condition", "estimate", "ci_low", "ci_high", "p_holm", "conclusion"]


def gap_table(runs: list[StoredRun], differing: pd.DataFrame) -> pd.DataFrame:
    labels = run_labels(differing)
    rows = []
    for run in runs:
        label = labels[run.run_id]
        if not label or (labels == label).sum() > 1:
            label = f"{label} {run.run_id[:8]}".strip()
        for gap in read_findings(run).contrasts:
            if (gap.scoring, gap.kind) == (JUDGE, TIER_GAP.name):
                tiers = f"{gap.first.tier} - {gap.second.tier}"
                condition = (
                    gap.first.condition if tiers == "free - paid" else f"{gap.first.condition} ({tiers})"
                )
                rows.append(gap.columns() | {"run_id": run.run_id, "label": label, "condition": condition})
    return pd.DataFrame(rows, columns=COLUMNS)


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
