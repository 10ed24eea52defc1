"""Writing tables that people open in a spreadsheet, where text must not turn into a formula."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

# Spreadsheets hold 32,767 units in a cell, and an emoji takes two.
CELL_CHARACTERS = 16_000


def continue_long_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """Text that a spreadsheet would cut goes on in further columns, such as `answer_continued_1`."""
    columns = {}
    for name, texts in frame.items():
        for number, start in enumerate(range(0, max(1, texts.str.len().max()), CELL_CHARACTERS)):
            columns[f"{name}_continued_{number}" if number else name] = texts.str[
                start : start + CELL_CHARACTERS
            ]
    return pd.DataFrame(columns)


def write_csv(frame: pd.DataFrame, path: Path, encoding: str = "utf-8") -> None:
    def as_text(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and _is_formula(value) else value

    texts = {name: frame[name].map(as_text) for name in frame.select_dtypes(exclude=["number", "bool"])}
    frame.assign(**texts).to_csv(path, index=False, encoding=encoding)


def read_csv(path: Path, texts: Collection[str]) -> pd.DataFrame:
    """A table as `write_csv` was given it. `texts` are its columns of text."""
    frame = pd.read_csv(path, dtype=dict.fromkeys(texts, str), keep_default_na=False, na_values=[""])
    for name in frame.columns.intersection(list(texts)):
        given = [
            cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell
            for cell in frame[name].fillna("")
        ]
        frame[name] = pd.Series(given, dtype=str)
    return frame


def _is_formula(text: str) -> bool:
    return text.lstrip().startswith(("=", "+", "-", "@"))


def write_xlsx(frame: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment

    frame, book = continue_long_cells(frame), Workbook()
    sheet = book.active
    for row, values in enumerate([frame.columns, *frame.itertuples(index=False)], 1):
        for column, value in enumerate(values, 1):
            if text := ILLEGAL_CHARACTERS_RE.sub(" ", str(value)):
                cell = sheet.cell(row, column, text)
                cell.data_type = "s"
                cell.quotePrefix = True  # keeps it text when someone edits the cell
                cell.alignment = Alignment(wrap_text=True, vertical="top")
                width = sheet.column_dimensions[cell.column_letter]
                width.width = max(width.width, min(len(text) + 2, 90))
    sheet.freeze_panes = "A2"
    book.save(path)
