"""Sheets for people to label: the ids of their rows, and reading the labels back."""

from pathlib import Path

import pandas as pd

from afml.errors import AfmlError
from afml.files.tables import read_table
from afml.records.digest import digest
from afml.records.trial import KEY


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
