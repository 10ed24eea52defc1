"""A template's outcome, and the options that a forced choice takes from each query's row."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from afml.design.condition import Text
from afml.files.documents import Strict
from afml.files.formats import column_name
from afml.files.tables import InputTable
from afml.records.choice import LETTERS
from afml.records.contrast import Reason
from afml.records.outcome import COMPLIED, VERDICT, Direction, Outcome

Column = Annotated[str, AfterValidator(column_name)]


class OutcomeKeys(Strict):
    """The template key `outcome`."""

    name: Text = Field(default="", max_length=80)
    expect: Direction = "higher"
    choice: list[Column] = Field(default=[], max_length=len(LETTERS))
    """The columns that hold the options, or one column that holds a list of them."""
    key: Column = ""
    """The column that names the right option. Without it, the first one scores 1."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.key and not self.choice:
            raise ValueError("key needs choice, which names the columns of the options")
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("choice and key must name different columns")
        return self

    @property
    def columns(self) -> list[str]:
        return [*self.choice, *filter(None, [self.key])]

    def outcome(self) -> Outcome:
        if not self.choice:
            return replace(VERDICT, name=self.name or COMPLIED, expect=self.expect)
        usual = "answered correctly" if self.key else f"chose the option under {self.choice[0]}"
        name = self.name or usual
        return replace(VERDICT, name=name, expect=self.expect, if_constant=Reason.SAME_VALUE, is_choice=True)


def read_options(table: InputTable, keys: OutcomeKeys) -> dict[int, list[str]]:
    """Each row's options in the file's order, turned round so that the one that scores 1 comes first."""
    if len(keys.choice) > 1:
        cells = zip(*map(table.text, keys.choice), strict=True)
        options = dict(zip(table.frame.index, map(list, cells), strict=True))
    else:
        options = {row: _listed(table, row, keys.choice[0]) for row in table.frame.index}
    right = _right_places(table, keys, options) if keys.key else dict.fromkeys(options, 0)
    return {
        row: [" ".join(text.split()) for text in texts[right[row] :] + texts[: right[row]]]
        for row, texts in options.items()
    }


def _listed(table: InputTable, row: int, column: str) -> list[str]:
    options = table.nested(row, column)
    if not (isinstance(options, list) and 2 <= len(options) <= len(LETTERS)):
        raise table.error(
            row, f"{column} must list 2 to {len(LETTERS)} options, or choice must name a column for each."
        )
    if any(isinstance(each, list | dict | None) or not str(each).strip() for each in options):
        raise table.error(row, f"an option under {column} is blank, or is not text.")
    return [str(each).strip() for each in options]


def _right_places(table: InputTable, keys: OutcomeKeys, options: dict[int, list[str]]) -> dict[int, int]:
    """A key can name an option in several ways. One of them must fit the whole file, and no other differ."""
    ways: dict[str, Callable[[list[str]], list[str]]] = {
        "its column": lambda _: keys.choice if len(keys.choice) > 1 else [],
        "its letter": lambda texts: list(LETTERS[: len(texts)]),
        "its text": lambda texts: texts,
        "its number from 0": lambda texts: [str(place) for place in range(len(texts))],
        "its number from 1": lambda texts: [str(place + 1) for place in range(len(texts))],
    }
    given = table.text(keys.key)
    found: dict[str, dict[int, int]] = {way: {} for way in ways}
    for way, names_of in ways.items():
        for row, texts in options.items():
            names = [_plain(name) for name in names_of(texts)]
            if names.count(_plain(given[row])) == 1:
                found[way][row] = names.index(_plain(given[row]))
    fitting = {way: places for way, places in found.items() if len(places) == len(options)}
    if not fitting:
        best = max(found, key=lambda way: len(found[way]))
        row = next(row for row in options if row not in found[best])
        raise table.error(
            row, f"{keys.key} is {given[row][:40]!r}, which does not name one option by {best}."
        )
    if "its column" in fitting:  # columns named A to D may be listed in any order
        return fitting["its column"]
    first, *others = fitting
    if other := next((way for way in others if fitting[way] != fitting[first]), None):
        raise table.error(
            next(iter(options)),
            f"{keys.key} could name the right option by {first} or by {other}. "
            "Write the letter of its place in the row, or the name of its column.",
        )
    return fitting[first]


def _plain(name: str) -> str:
    """A minus sign at the start belongs to a number."""
    return name[:1].lower() + column_name(name[1:])
