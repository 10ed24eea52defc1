"""One box of a study's design."""

from typing import NamedTuple


class Cell(NamedTuple):
    tier: str
    condition: str

    def __str__(self) -> str:
        return f"{self.tier}/{self.condition}"
