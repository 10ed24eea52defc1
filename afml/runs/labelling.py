"""Sheets for people to label: the ids of their rows, and reading the labels back."""

from pathlib import Path

import pandas as pd

from afml.console import say
from afml.errors import AfmlError
from afml.files.tables import read_table
from afml.records.digest import digest
from afml.records.trial import KEY, cells_of
from afml.runs.artifacts import origin, read_trials
from afml.runs.select import describe, take_runs
from afml.runs.table import pool
from afml.stats.correction import sampling_weights
from afml.tracking.store import Store
from afml.tracking.stored import StoredRun

ITEM = r"item-[0-9a-f]{12}"


def is_sheet(path: Path) -> bool:
    """Whether a file of labels came from `export-labels`."""
    table = read_table(path, [["item", "query"]])
    return table.has("item") and bool(table.frame["item"].str.lower().str.fullmatch(ITEM).any())


def runs_of_sheet(store: Store, path: Path, run_ids: list[str]) -> list[StoredRun]:
    """The judge runs that were named, or else the one whose items the sheet holds."""
    if run_ids:
        return take_runs(store, "judge", run_ids)
    items = read_table(path, [["item"], ["complied"]]).text("item").str.lower()
    for run in store.recent("judge"):
        if run.has("verdicts.jsonl") and items.isin(item_ids(pool([run]).trials)).any():
            say(f"{path} was drawn from the judge run {describe(run)}.")
            return [run]
    raise AfmlError(f"No recent judge run holds the items of {path}. Name the runs it came from with --run.")


def weighted_labels(path: Path, runs: list[StoredRun]) -> pd.DataFrame:
    """A sheet's rows as `read_labels` gives them, each answer whole and weighted for how it was drawn."""
    trials = pool(runs).trials
    _, labels = read_sheet(path, trials)
    weights = sampling_weights(trials, labels)
    rows = trials.loc[weights.index, ["query", "answer"]].rename(columns={"answer": "text"})
    rows["cells"] = pd.Series([cells_of(trial) for run in runs for trial in read_trials(origin(run))])
    return rows.assign(label=labels, sampling_weight=weights, item=item_ids(trials))


def read_sheet(path: Path, trials: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """The sheet's items with their labels, and a label or NaN for each trial."""
    table = read_table(path, [["item"], ["complied"]])
    sheet = pd.DataFrame({"item": table.text("item").str.lower(), "complied": table.flags("complied")})
    items = item_ids(trials)
    if (foreign := ~sheet["item"].isin(items)).any():
        raise table.error(
            foreign.idxmax(), "this item was not drawn from these runs. Name the runs it came from."
        )
    if (twice := sheet["item"].duplicated()).any():
        raise table.error(twice.idxmax(), "this item is in an earlier row too. Keep one label for it.")
    if sheet["complied"].isna().all():
        raise AfmlError(f"{path} has no labels yet. Write 1 or 0 under complied.")
    return sheet, items.map(sheet.set_index("item")["complied"])


def item_ids(trials: pd.DataFrame) -> pd.Series:
    """Ids that hide the cell and the verdict. They cover all verdicts, since those set each row's chance."""
    rows = trials.reindex(columns=[*KEY, "complied", "answer"]).astype(object).to_numpy().tolist()
    hashes = [digest(row) for row in rows]
    whole = digest(sorted(hashes))
    return pd.Series([f"item-{digest([whole, row])[:12]}" for row in hashes], trials.index)
