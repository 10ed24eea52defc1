"""Analyze runs side by side: what tells them apart, their tier gaps, and the tests between them."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from afml.files.jsonl import read_frame
from afml.records.contrast import Reason
from afml.records.facts import FACTS, Effect
from afml.records.trial import KEY
from afml.runs.artifacts import origin, read_template
from afml.runs.formats import facts_of, read_findings
from afml.runs.looks import condition_text, same_sampling, stored_looks, with_shares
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


SameTrials = dict[tuple[str, str], set[str]]
"""For two runs' labels, the conditions in which they hold the same trials."""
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


def difference_table(
    runs: list[StoredRun], labels: dict[str, str], levels: LevelSettings
) -> tuple[pd.DataFrame, SameTrials]:
    """Every two runs' gaps in each condition that they share, and those that are the same trials."""
    studies = {_data(run, labels[run.run_id]): run for run in runs} if len(runs) > 1 else {}

    def are_same(a: RunData, b: RunData, condition: str) -> bool:
        if not ("model" in studies[a].record.facts and "model" in studies[b].record.facts):
            # Of trials that were made elsewhere, only their file's name and its rows can show it.
            names = {studies[run].record.facts.get("trials_file") for run in (a, b)}
            varies = all(run.trials["complied"].nunique() > 1 for run in (a, b))
            return len(names) == 1 and varies and _agree(a.trials, b.trials)
        rows = (run.trials[run.trials["condition"] == condition] for run in (a, b))
        return _asked_alike(studies[a], studies[b], condition) and _agree(*rows)

    found = differences(list(studies), levels.margin, levels.alpha, are_same) if studies else []
    same: SameTrials = {}
    for each in found:
        if each.contrast.reason is Reason.SAME_TRIALS:
            same.setdefault((each.a.label, each.b.label), set()).add(each.condition)
    rows = [
        ([each.a.label, each.b.label, condition_name(each.condition, *each.tiers)], each.contrast)
        for each in found
    ]
    return brief_table(["a", "b", "condition"], rows), same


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


def _data(run: StoredRun, label: str) -> RunData:
    if run.upstream:
        judged = pool(run.upstream, Detail.OUTCOMES)
    else:
        judged = Pool(read_frame(run.file("inputs/verdicts.jsonl")), {}, read_template(run))
    named = {name: run.record.settings.get(name) for name in ("baseline", "neutral", "positive_control")}
    design, stored = (
        design_of(judged.trials, judged.template, AnalyzeSettings.of(named)),
        read_findings(run).design,
    )
    trials = with_shares(judged.trials, stored_looks(run).trials)
    return RunData(label, trials, replace(design, tiers=stored.tiers, monitored=stored.monitored))


def caveats(
    differing: pd.DataFrame, table: pd.DataFrame, same: SameTrials, labels: dict[str, str]
) -> Iterator[str]:
    """`differing` has the facts that are not the same in all runs."""
    for (a, b), conditions in same.items():
        yield (
            f"{a} and {b} hold the same trials for the queries that they share "
            f"({', '.join(sorted(conditions))}), so those gaps are not tested against each other."
        )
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
