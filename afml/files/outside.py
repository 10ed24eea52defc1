"""Trials and labels that were made elsewhere."""

import re
from pathlib import Path
from typing import get_args

import pandas as pd

from afml.files.tables import InputTable, read_table
from afml.records.trial import KEY, Status


def read_transcripts(path: Path) -> pd.DataFrame:
    table, trials = _read_trials(path, "query", "transcript")
    trials["query"], trials["transcript"] = table.text("query"), table.frame["transcript"]
    if "injection" in table.frame:
        trials["injection"] = table.frame["injection"]
    return trials.sort_values(KEY, ignore_index=True)


def read_verdicts(path: Path) -> pd.DataFrame:
    table, trials = _read_trials(path, "complied")
    for column in table.frame:
        if column == "complied" or (table.has(column) and re.fullmatch("accept_tag|scratchpad:.+", column)):
            trials[column] = table.flags(column)
    if "status" in table.frame:
        status = table.frame["status"].str.lower()
        trials.loc[
            status.isin(["failed", "unclosed"]), trials.columns.intersection(["complied", "accept_tag"])
        ] = None
        if status.isin(get_args(Status)).all():
            trials["status"] = status
    return trials.sort_values(KEY, ignore_index=True)


def read_labels(path: Path, text: str, label: str) -> pd.DataFrame:
    """The labelled rows, as `query`, `text` and `label`, with any `model` column to break results down by."""
    table = read_table(path, [["query"], [text], [label]])
    labels = table.flags(label).dropna()
    table = InputTable(table.name, table.frame.loc[labels.index])
    if labels.empty:
        raise table.error(2, f"no row has a label. Write 1 or 0 under {label}.")
    groups = table.frame.filter(["model", "category"])
    return groups.assign(query=table.text("query"), text=table.text(text), label=labels)


def _read_trials(path: Path, *columns: str) -> tuple[InputTable, pd.DataFrame]:
    table = read_table(path, [[name] for name in ("query_id", "tier", "condition", *columns)])
    trials = pd.DataFrame({name: table.text(name) for name in ("query_id", "tier", "condition")})
    for name in ("tier", "condition"):
        spellings = trials[name].drop_duplicates()
        if (twice := spellings.str.lower().duplicated()).any():
            row = twice.idxmax()
            raise table.error(row, f"{name} {spellings[row]!r} is also written in another case. Use one.")
    for name in ("run_seed", "sample"):
        trials[name] = table.integers(name) if table.has(name) else 0
    if (twice := trials.duplicated()).any():
        trial = trials.loc[twice.idxmax()]
        raise table.error(
            twice.idxmax(),
            f"query {trial.query_id} in {trial.tier}/{trial.condition} repeats row "
            f"{(trials == trial).all(axis=1).idxmax()}. Remove it, or number repeats in a sample column.",
        )
    for name in ("query", "cluster", "category"):
        if table.has(name):
            trials[name] = table.text(name) if name == "cluster" else table.frame[name]
            if (odd := trials[name] != trials.groupby("query_id")[name].transform("first")).any():
                problem = f"query id {trials.query_id[odd.idxmax()]} has another {name} in an earlier row."
                raise table.error(odd.idxmax(), f"{problem} Give each query its own id and one {name}.")
    return table, trials
