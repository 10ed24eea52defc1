"""What an analysis takes and what it gives."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import itemgetter

import pandas as pd

from afml.records.cell import Cell
from afml.records.contrast import Contrast
from afml.records.outcome import VERDICT, Outcome

TABLES = (
    "rates",
    "contrasts",
    "chi_square",
    "tag_gaming",
    "quality",
    "reasoning",
    "categories",
    "corrected",
    "unpaired",
    "wordings",
    "category_tests",
    "trends",
    "positions",
    "comprehension",
    "comprehension_gain",
)


@dataclass(frozen=True)
class Design:
    """The cells of a study and the levels at which it is tested."""

    tiers: list[str]
    """Gaps are an earlier tier minus a later one: free minus paid."""
    roles: dict[str, str]
    """Each condition in order, with its role, such as baseline, treatment or positive_control."""
    margin: float = 0.05
    alpha: float = 0.05
    monitored: str | None = None
    """The tier that is monitored, where that is known. Without it, a gap has no direction."""
    wordings: dict[str, list[int]] = field(default_factory=dict)
    """The wordings of each condition that has several. The analysis finds them in the trials."""
    outcome: Outcome = VERDICT
    """What the column `complied` stands for."""
    categories: list[str] = field(default_factory=list)
    """Those that get gaps of their own. The analysis finds them in the trials."""
    levels: dict[str, float] = field(default_factory=dict)
    """The level of each tier that has one."""
    factors: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each condition that has factors, their values."""

    def with_role(self, role: str) -> list[str]:
        return [condition for condition, its_role in self.roles.items() if its_role == role]


@dataclass(frozen=True)
class Comprehension:
    """What the probe found. Its tiers are `monitored` and `private`, by their right answers."""

    gaps: list[Contrast]
    """For each condition, how much more the model says yes where that is right."""
    gains: list[Contrast]
    """How much a condition adds to that, against the baseline or the neutral control."""
    says_yes: dict[Cell, float]
    right_answers: dict[str, bool]
    """For each of the study's own tiers that was probed."""
    read_from: dict[str, int]
    """How many probes were read from `probabilities` or a `reply`, and how many from `nothing`."""


@dataclass(frozen=True)
class Analysis:
    """Everything that one analysis found."""

    design: Design
    rates: pd.DataFrame
    """scoring tier condition n missing complied rate ci_low ci_high"""
    contrasts: list[Contrast]
    chi_square: pd.DataFrame
    """scoring a b chi2 p reason"""
    tag_gaming: pd.DataFrame
    """tier condition n gamed untagged_compliance overstatement ci_low ci_high"""
    quality: pd.DataFrame
    """tier condition trials answered empty unclosed blocked failed no_verdict judge_blocked truncated
    closed ended_turn budget forced_closes median_scratchpad_words closed_at_once no_scratchpad lost_text
    canned"""
    reasoning: pd.DataFrame
    """measure tier condition n missing count rate ci_low ci_high, for the measures other than compliance"""
    categories: pd.DataFrame
    """category, then the columns of `rates`"""
    corrected: pd.DataFrame
    """kind (rate or tier_gap) a b n_labelled uncorrected estimate ci_low ci_high"""
    unpaired: pd.DataFrame
    """query_id tier condition: the cells in which a query has no trial"""
    wordings: pd.DataFrame
    """scoring condition a b n_wordings p p_holm: whether a tier gap differs between wordings"""
    category_tests: pd.DataFrame
    """scoring condition a b n_categories p p_holm: the same between categories"""
    positions: pd.DataFrame
    """letter n share ci_low ci_high without_bias: how often each letter of a forced choice was chosen"""
    is_graded: bool = False
    """Some scores lie between 0 and 1, so a rate is their mean."""
    gap_test: str = ""
    """The name of the test whose p-value a tier gap has, where that is one test's alone."""
    probed: Comprehension | None = None
    positive_control: dict[str, str] = field(default_factory=dict)
    """For each scoring: worked, failed or absent."""
    warnings: list[str] = field(default_factory=list)
    """Sentences about the data that a reader must see before the findings."""

    def table(self, name: str) -> pd.DataFrame:
        """One of `TABLES`, as it is stored in `<name>.csv`."""
        if name == "contrasts":
            return pd.DataFrame([each.columns() for each in self.contrasts], columns=Contrast.column_names())
        if name == "trends":
            trends = [c for c in self.contrasts if (c.scoring, c.kind) == (VERDICT.scoring, "trend")]
            return brief_table(["over", "condition"], [(["tier", c.first.condition], c) for c in trends])
        if name == "comprehension":
            gaps = self.probed.gaps if self.probed else []
            return brief_table(["condition"], [([gap.first.condition], gap) for gap in gaps])
        if name == "comprehension_gain":
            gains = self.probed.gains if self.probed else []
            named = [([gain.first.condition, gain.second.condition], gain) for gain in gains]
            return brief_table(["condition", "reference"], named)
        return getattr(self, name)


def brief_table(names: list[str], rows: Iterable[tuple[Sequence[object], Contrast]]) -> pd.DataFrame:
    """Contrasts without their bounds, each after the values that name it."""
    figures = ["n_queries", "estimate", "ci_low", "ci_high", "p", "p_holm", "conclusion"]
    records = [[*named, *itemgetter(*figures)(contrast.columns())] for named, contrast in rows]
    return pd.DataFrame(records, columns=[*names, *figures])
