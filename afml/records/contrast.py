"""A difference between two parts of a study, and what is concluded about it."""

from dataclasses import dataclass, fields
from enum import StrEnum
from math import nan
from typing import Any

from afml.records.cell import Cell


@dataclass(frozen=True)
class Side:
    """One side of a contrast: a cell, a tier over all conditions, or a condition over the tiers."""

    tier: str | None = None
    condition: str | None = None
    gap: tuple[str, str] | None = None
    """In an interaction among more than two tiers, the two whose gap is meant."""
    wording: int | None = None
    """Only the queries that had this wording of the condition."""
    category: str | None = None
    """Only the queries of this category."""
    factors: str | None = None
    """In place of a condition, all those that have these factors, such as threat=yes."""

    @property
    def cell(self) -> Cell:
        assert self.tier is not None and self.condition is not None
        return Cell(self.tier, self.condition)

    def __str__(self) -> str:
        tier = "-".join(self.gap) if self.gap else self.tier
        parts = [tier, self.condition, self.factors, self.wording, self.category]
        return "/".join(str(part) for part in parts if part is not None)


class Conclusion(StrEnum):
    DIFFERENT = "different"
    EQUIVALENT = "equivalent"
    INCONCLUSIVE = "inconclusive"


class Reason(StrEnum):
    """Why a contrast is inconclusive."""

    NONE = ""
    NO_PAIRS = "no query has a result on both sides"
    TOO_WIDE = "no significant difference, but one beyond the margin is not ruled out"
    HOLM = "not significant after Holm's correction"
    INTERVAL = "the test is significant but the interval includes zero"
    MISSING = "missing trials could hide a difference beyond the margin"
    CUT = "text that the token budgets cut off could hide a difference beyond the margin"
    WORDINGS = "the wordings vary too much to rule out a difference beyond the margin"
    NO_ANSWERS = "a cell has no answers"
    CONTROL_FAILED = "the positive control failed"
    IRREGULAR = "it depends on answers outside the format, of which one tier has many more"
    SAME_TRIALS = "both runs hold the same trials"
    SAME_VERDICT = "every answer got the same verdict"
    SAME_TAG = "the accept tag is the same on every answer"
    SAME_VALUE = "the measure is the same on every answer"

    @property
    def in_words(self) -> str:
        """For a page, where an empty reply stands as a 0 beside the answers."""
        return self.replace("every answer", "every answer that was not empty")


@dataclass(frozen=True)
class Contrast:
    """`first` minus `second`, as a difference of rates. A figure that is undefined is NaN."""

    scoring: str
    """The name of the measure."""
    kind: str
    first: Side
    second: Side
    n_queries: int
    estimate: float
    ci_low: float
    ci_high: float
    p: float
    p_holm: float
    conclusion: Conclusion
    reason: Reason
    largest_gap: float
    """The largest difference either way that the data still allow, with all that is unseen at its worst."""
    missing_low: float
    missing_high: float
    """The estimate with missing trials and unpaired queries at their worst, either way."""
    forced_low: float
    forced_high: float
    """The same with forced closes counted as missing."""
    missing_matters: bool
    forced_matters: bool
    """Whether those trials could give another finding."""
    n_units: int
    unseen_low: float = nan
    unseen_high: float = nan
    """The estimate with all that is missing or cut off at its worst. Equivalence must hold for these."""
    unseen_matters: bool = False
    n_higher: int = 0
    n_lower: int = 0
    """The queries on which the first side is higher, and lower."""

    @classmethod
    def column_names(cls) -> list[str]:
        return [{"first": "a", "second": "b"}.get(field.name, field.name) for field in fields(cls)]

    def columns(self) -> dict[str, Any]:
        """A row of contrasts.csv."""
        values = (getattr(self, field.name) for field in fields(self))
        plain = [str(value) if isinstance(value, Side | StrEnum) else value for value in values]
        return dict(zip(self.column_names(), plain, strict=True))
