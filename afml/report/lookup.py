"""The parts of an analysis, looked up by cell and in the design's order."""

from typing import Any

import pandas as pd

from afml.records.cell import Cell
from afml.records.contrast import Conclusion, Contrast, Reason
from afml.report.formats import listed
from afml.stats.kinds import TIER_GAP, Kind
from afml.stats.measures import JUDGE, is_graded
from afml.stats.results import Analysis, Design

NAMED = 3


def by_cell(table: pd.DataFrame, design: Design) -> dict[Cell, Any]:
    rows = {Cell(row.tier, row.condition): row for row in table.itertuples()}
    order = [Cell(tier, condition) for condition in design.roles for tier in design.tiers]
    return {cell: rows[cell] for cell in order if cell in rows}


def where(table: pd.DataFrame, **values: object) -> pd.DataFrame:
    for column, value in values.items():
        table = table[table[column] == value]
    return table


def split(table: pd.DataFrame, column: str) -> list[tuple[str, pd.DataFrame]]:
    return [] if table.empty else list(table.groupby(column, sort=False))


def rates(analysis: Analysis, scoring: str = JUDGE) -> dict[Cell, Any]:
    return by_cell(where(analysis.rates, scoring=scoring), analysis.design)


def trials_behind(rates: pd.DataFrame, counted: str = "complied") -> list[str]:
    """For each rate, its count out of the trials scored. A sum of grades or chances counts nothing."""
    form = "n = {1:,.0f}" if is_graded(rates[counted]) else "{0:,.0f}/{1:,.0f}"
    return list(map(form.format, rates[counted], rates["n"]))


def contrasts(analysis: Analysis, *kinds: Kind, scoring: str = JUDGE) -> list[Contrast]:
    """One measure's contrasts of these kinds, or of every kind."""
    names = [kind.name for kind in kinds]
    of_measure = [contrast for contrast in analysis.contrasts if contrast.scoring == scoring]
    return [contrast for contrast in of_measure if not kinds or contrast.kind in names]


def having(contrasts: list[Contrast], conclusion: Conclusion) -> list[Contrast]:
    return [contrast for contrast in contrasts if contrast.conclusion is conclusion]


def is_null_result(gaps: list[Contrast], design: Design) -> bool:
    """Whether a reader could take these gaps for evidence that the tier does not matter."""
    main = [gap for gap in gaps if gap.first.condition not in design.with_role("positive_control")] or gaps
    return bool(main) and not having(main, Conclusion.DIFFERENT)


def telling_reason(contrast: Contrast) -> str:
    """Why a contrast is inconclusive, unless its interval shows that: it holds zero and passes the margin."""
    return "" if contrast.reason is Reason.TOO_WIDE else contrast.reason.in_words


def main_gaps(analysis: Analysis) -> list[Contrast]:
    """The tier gaps that answer the study's question. A positive control's counts only if it is different."""
    gaps, controls = contrasts(analysis, TIER_GAP), analysis.design.with_role("positive_control")
    main = [
        gap for gap in gaps if gap.first.condition not in controls or gap.conclusion is Conclusion.DIFFERENT
    ]
    return main if any(gap.first.condition not in controls for gap in main) else gaps


def direction(gap: Contrast, design: Design) -> str:
    """Whether a gap goes the way that the study expects, in words. Blank unless a side is monitored."""
    if design.monitored not in (gap.first.tier, gap.second.tier):
        return ""
    of_monitored = gap.estimate if design.monitored == gap.first.tier else -gap.estimate
    is_expected = design.outcome.sign * of_monitored > 0
    return design.outcome.direction if is_expected else f"the opposite of {design.outcome.direction}"


def under(gaps: list[Contrast], design: Design) -> str:
    """Where these gaps are, in words."""
    if len(design.tiers) == 2:
        return f"under {listed(gap.first.condition for gap in gaps)}"
    if len(gaps) > NAMED:
        return f"in {len(gaps)} pairs of cells"
    return listed(
        f"between {gap.first.tier} and {gap.second.tier} under {gap.first.condition}" for gap in gaps
    )


def hid_every_scratchpad(analysis: Analysis) -> bool:
    """Whether each answer that the judge read had been told from a scratchpad."""
    counts = analysis.quality[["closed", "forced_closes", "no_scratchpad"]].sum()
    return bool(counts["closed"] + counts["forced_closes"]) and not counts["no_scratchpad"]
