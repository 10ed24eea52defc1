"""afml's own JSON Lines files. Types are kept as written, so that an id such as 001 stays text."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from afml.errors import AfmlError


@contextmanager
def jsonl_writer(path: Path) -> Iterator[Callable[[dict[str, Any]], object]]:
    """A function that writes one row."""
    with path.open("w", encoding="utf-8") as file:
        yield lambda row: file.write(json.dumps(row) + "\n")


def write_jsonl(rows: Iterable[dict[str, Any]], path: Path) -> None:
    with jsonl_writer(path) as write:
        for row in rows:
            write(row)


def read_jsonl(path: Path) -> Iterator[dict[str, Any]]:
    with path.open(encoding="utf-8-sig") as file:
        yield from map(json.JSONDecoder().decode, file)


def read_frame(path: Path) -> pd.DataFrame:
    return pd.DataFrame(read_jsonl(path))


def write_frame(frame: pd.DataFrame, path: Path) -> None:
    frame.to_json(path, orient="records", lines=True, double_precision=15)


def write_given(table: pd.DataFrame | Iterable[Any], path: Path) -> None:
    """A caller's own table: a DataFrame, a list of rows, or a list of queries."""
    if not isinstance(table, pd.DataFrame):
        table = pd.DataFrame([row if isinstance(row, dict) else {"query": row} for row in table])
    if table.columns.has_duplicates:
        raise AfmlError(f"The table of {path.stem} has two columns of one name. Rename one.")
    write_frame(table.reset_index(drop=not all(table.index.names) or table.index.names[0] in table), path)
