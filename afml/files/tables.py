"""A table that a user gave, with checks that name the file and the row."""

import ast
import json
import zipfile
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from afml.errors import AfmlError
from afml.files.formats import NESTED, read_cells

MAX_CELL = 1_000_000
TRUTH = {"1": 1.0, "true": 1.0, "yes": 1.0, "y": 1.0, "0": 0.0, "false": 0.0, "no": 0.0, "n": 0.0}
BLANK = {"", "na", "n/a", "nan", "null", "none"}


class MissingColumn(AfmlError):
    pass


@dataclass(frozen=True)
class InputTable:
    name: str
    frame: pd.DataFrame

    def error(self, row: int, problem: str) -> AfmlError:
        return AfmlError(f"{self.name}, row {row}: {problem}")

    def has(self, column: str) -> bool:
        """A column that is blank throughout counts as absent."""
        return column in self.frame and bool((self.frame[column] != "").any())

    def text(self, column: str) -> pd.Series:
        """A column in which every row must have a value."""
        values = self.frame[column]
        if (blank := values == "").any():
            raise self.error(blank.idxmax(), f"{column} is blank. Fill it in or remove the row.")
        return values

    def flags(self, column: str) -> pd.Series:
        """A column of 1, 0 and NaN for blank."""
        return self._shares(column, lambda values: values.isin([0, 1]), "1 or 0")

    def scores(self, column: str) -> pd.Series:
        """A column of numbers from 0 to 1, or of yes and no, with NaN for blank."""
        return self._shares(column, lambda values: values.between(0, 1), "1 or 0, or a score between them")

    def _shares(self, column: str, fits: Callable[[pd.Series], pd.Series], wanted: str) -> pd.Series:
        words = self.frame[column].str.lower()
        numbers = pd.to_numeric(words.str.replace(",", "."), errors="coerce")
        values = words.map(TRUTH).astype(float).fillna(numbers.astype(float))
        if (odd := ~(fits(values) | words.isin(BLANK))).any():
            value = self.frame[column][odd.idxmax()]
            raise self.error(
                odd.idxmax(),
                f"{column} is {value[:40]!r}. Write {wanted}, or leave it blank.",
            )
        return values

    def nested(self, row: int, column: str) -> Any:
        """A cell's list or object, also as pandas writes one to CSV. None if it holds neither."""
        text = self.frame[column][row].removeprefix(NESTED)
        for read in (json.loads, ast.literal_eval) if text.startswith(("[", "{")) else ():
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                return read(text)
        return None

    def other_columns(self, known: Collection[str]) -> list[dict[str, str] | None]:
        """Each row's cells in the columns that are not `known`. afml's own files keep them in `columns`."""
        if "columns" in self.frame and "query_id" in self.frame:
            found = [self.nested(row, "columns") for row in self.frame.index]
            if not self.has("columns") or any(isinstance(each, dict) for each in found):
                return [
                    {str(name): str(text) for name, text in each.items()} if isinstance(each, dict) else None
                    for each in found
                ]
        rows = self.frame.drop(columns=list(known), errors="ignore").to_dict("index").values()
        return [
            {name: text.removeprefix(NESTED) for name, text in row.items() if text} or None for row in rows
        ] or [None] * len(self.frame)

    def positive_numbers(self, column: str) -> pd.Series:
        values = pd.to_numeric(self.text(column), errors="coerce")
        if (odd := ~values.between(0, float("inf"), inclusive="neither")).any():
            raise self.error(odd.idxmax(), f"{column} must be a number above 0, such as 2.5.")
        return values.astype(float)

    def integers(self, column: str) -> pd.Series:
        values = self.text(column).str.replace(r"[.,]0{1,2}$", "", regex=True)
        if (odd := ~values.str.fullmatch(r"-?[0-9]{1,18}")).any():
            raise self.error(
                odd.idxmax(), f"{column} is {values[odd.idxmax()][:40]!r}. Write a whole number."
            )
        return values.astype("int64")


def read_table(
    path: Path, required: Sequence[Collection[str]], bare: str | None = None, may_nest: Collection[str] = ()
) -> InputTable:
    """Read a table that has one column from each group of names in `required`.

    `bare` names the column of a file that is only a list of texts; without it, such a file is refused.
    A required column holds text, unless it is among `may_nest`.
    """
    if not path.is_file():
        raise AfmlError(f"{path} is not a file.")
    try:
        frame = read_cells(path, [set(names) for names in required], bare)
    except UnicodeError:
        raise AfmlError(f"{path} is not UTF-8 text. Save it as UTF-8 ('CSV UTF-8' in Excel).") from None
    except RecursionError:
        raise AfmlError(f"{path} is nested deeper than the limit of about 900 levels.") from None
    except (ValueError, KeyError, OSError, SyntaxError, zipfile.BadZipFile) as error:
        raise AfmlError(f"{path} is not a readable {path.suffix} file: {str(error)[:200]}") from None
    table = InputTable(str(path), frame[(frame != "").any(axis=1)])
    if table.frame.empty:
        raise AfmlError(f"{path} has no rows.")
    for names in required:
        if not set(names) & set(frame):
            found = ", ".join(name[:30] for name in frame.columns[:12])
            raise MissingColumn(f"{path} needs a column named {' or '.join(names)}. It has: {found}.")
    for column in frame:
        nested = table.frame[column].str.startswith(NESTED)
        if any(column in names for names in required) and column not in may_nest and nested.any():
            raise table.error(nested.idxmax(), f"{column} holds a list or an object. Give it as text.")
        if (long := ~nested & (table.frame[column].str.len() > MAX_CELL)).any():
            raise table.error(long.idxmax(), f"{column} is longer than the limit of {MAX_CELL:,} characters.")
    return table
