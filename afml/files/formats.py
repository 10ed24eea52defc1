"""The formats that people save tables in. Every cell is read as text, and every row keeps its number."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from afml.errors import AfmlError

MAX_BYTES = 2**30
TITLE_ROWS = 20
NESTED = "(a list or an object) "
"""Such a cell is this, and then its value as JSON."""

Rows = list[tuple[int, list[Any]]]


def column_name(header: Any) -> str:
    return re.sub(r"[\s_-]+", "_", _text(header).lower())


def read_cells(path: Path, required: list[set[str]], bare: str | None) -> pd.DataFrame:
    _check_size(path, path.stat().st_size)
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        sheets = _sheets(path)
        if len(named := [rows for rows in sheets if _header(rows, required).found == len(required)]) > 1:
            raise AfmlError(f"{path} has several sheets with the needed columns. Keep one.")
        return _grid(path, (named or sheets)[0], required)
    if suffix == ".parquet":
        import pyarrow.parquet

        file = pyarrow.parquet.ParquetFile(path)
        _check_size(path, sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups)))
        return _records(path, enumerate(file.read().to_pylist(), 1), bare)
    if suffix not in (".csv", ".tsv", ".json", ".jsonl", ".txt", ""):
        raise AfmlError(f"{path} must be a .csv, .tsv, .json, .jsonl, .xlsx, .parquet or .txt file.")
    text = path.read_text(encoding="utf-8-sig")
    if "\0" in text:
        raise UnicodeError
    if suffix == ".json":
        data = _json(path, text, 1)
        if not isinstance(data, list):
            raise AfmlError(f"{path} must hold a list, with one object for each row.")
        return _records(path, enumerate(data, 1), bare)
    if suffix == ".jsonl":
        lines = enumerate(text.split("\n"), 1)
        return _records(path, ((n, _json(path, line, n)) for n, line in lines if line.strip()), bare)
    texts = text.split("\n")
    tabbed = "\t" in texts[0] and _header([(1, texts[0].split("\t"))], required).found
    if bare and suffix in (".txt", "") and not tabbed:
        header = column_name(texts[0]) in required[0]
        return _records(path, islice(enumerate(texts, 1), header, None), bare)
    return _delimited(path, text, required)


def _delimited(path: Path, text: str, required: list[set[str]]) -> pd.DataFrame:
    """The separator is the one under which the header has the needed columns."""
    csv.field_size_limit(MAX_BYTES)

    def found(mark: str) -> int:
        first = islice(csv.reader(io.StringIO(text), delimiter=mark), TITLE_ROWS)
        return _header(list(enumerate(first)), required).found

    mark = max("\t,;" if path.suffix.lower() == ".tsv" else ",;\t", key=found)
    rows: Rows = []
    try:
        rows.extend(
            enumerate(csv.reader(io.StringIO(text), delimiter=mark, strict=True, skipinitialspace=True), 1)
        )
    except csv.Error:
        fix = 'a quotation mark is out of place. Put the whole cell in quotes and write " inside it as "".'
        raise AfmlError(f"{path}, row {len(rows) + 1}: {fix}") from None
    return _grid(path, rows, required, ragged=False)


class Header(NamedTuple):
    found: int
    """How many of the required columns it names."""
    width: int
    place: int


def _header(rows: Rows, required: list[set[str]]) -> Header:
    """The best of the first rows. A title above the header has fewer cells than it."""
    best = Header(0, 0, 0)
    for place, (_, cells) in enumerate(rows[:TITLE_ROWS]):
        names = {column_name(cell) for cell in cells} - {""}
        found = sum(bool(names & group) for group in required)
        if found and (found, len(names)) > (best.found, best.width):
            best = Header(found, len(names), place)
    return best


def _grid(path: Path, rows: Rows, required: list[set[str]], ragged: bool = True) -> pd.DataFrame:
    rows = [(number, cells) for number, cells in rows if any(map(_text, cells))] or [(1, [])]
    start = _header(rows, required).place
    names, body = [column_name(cell) for cell in rows[start][1]], rows[start + 1 :]
    _check_unique(path, rows[start][0], [name for name in names if name])
    for number, cells in body:
        if not ragged and any(map(_text, cells[len(names) :])):
            fix = "it has more cells than the header. Put text that holds the separator in quotes."
            raise AfmlError(f"{path}, row {number}: {fix}")
        if not ragged and any(name in group for name in names[len(cells) :] for group in required):
            raise AfmlError(
                f"{path}, row {number}: it has fewer cells than the header. Is the file cut short?"
            )
    columns = {
        name: [_text(cells[at]) if at < len(cells) else "" for _, cells in body]
        for at, name in enumerate(names)
        if name
    }
    return pd.DataFrame(columns, index=[number for number, _ in body], dtype="str")


def _records(path: Path, records: Iterable[tuple[int, Any]], bare: str | None) -> pd.DataFrame:
    rows = {}
    names: dict[tuple[str, ...], list[str]] = {}
    for number, record in records:
        if bare and isinstance(record, str):
            record = {bare: record}
        if not isinstance(record, dict):
            raise AfmlError(f"{path}, row {number}: each row must be an object with named fields.")
        if (keys := tuple(record)) not in names:
            names[keys] = [column_name(key) for key in keys]
            _check_unique(path, number, names[keys])
        rows[number] = dict(zip(names[keys], map(_text, record.values()), strict=True))
    return pd.DataFrame(list(rows.values()), index=list(rows), dtype="str").fillna("")


def _sheets(path: Path) -> list[Rows]:
    from openpyxl import load_workbook

    with zipfile.ZipFile(path) as archive:
        _check_size(path, sum(part.file_size for part in archive.infolist()))
    # A formula that was never calculated has no value, and is then read as it was typed.
    values, typed = (load_workbook(path, data_only=only).worksheets for only in (True, False))
    return [
        [
            (number, [raw if value is None else value for value, raw in zip(*cells, strict=True)])
            for number, cells in enumerate(zip(first.values, second.values, strict=True), 1)
        ]
        for first, second in zip(values, typed, strict=True)
    ]


def _json(path: Path, text: str, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise AfmlError(f"{path}, line {line + error.lineno - 1}: not valid JSON: {error.msg}.") from None


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value.replace("\r\n", "\n").strip()
    if isinstance(value, list | dict):
        return NESTED + json.dumps(value, ensure_ascii=False, default=str)
    if value is None or value != value:
        return ""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _check_unique(path: Path, row: int, names: list[str]) -> None:
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise AfmlError(f"{path}, row {row}: two columns are named {twice}. Rename or remove one.")


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise AfmlError(f"{path} holds more than the limit of {MAX_BYTES // 2**30} GiB.")
