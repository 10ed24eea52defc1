"""Short names that tell runs apart."""

from pathlib import Path

import pandas as pd

from afml.records.facts import FACTS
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
    return values if FACTS[name].speaks else f"{name} " + values
