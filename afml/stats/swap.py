"""Splitting a tier gap into the part that follows the scratchpad and the part that follows the prompt."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from afml.records.cell import Cell
from afml.records.contrast import Contrast, Side
from afml.records.trial import KEY
from afml.stats.contrasts import Contraster, withhold_equivalence
from afml.stats.kinds import Kind
from afml.stats.layout import lay_out
from afml.stats.linear import LinearContrast, minus
from afml.stats.measures import verdicts
from afml.stats.results import Design
from afml.stats.tested import contrast_measure, doubt_about

# Whose prompt and whose scratchpad an answer had: a's or b's, where the gap is a minus b.
PARTS = {
    "total": [("aa", "bb")],
    "scratchpad": [("aa", "ab"), ("ba", "bb")],
    "prompt": [("aa", "ba"), ("ab", "bb")],
}


def _kind(part: str) -> Kind:
    def linears(design: Design) -> Iterator[LinearContrast]:
        for condition in design.roles:
            parts = [minus(Cell(first, condition), Cell(second, condition)) for first, second in PARTS[part]]
            yield LinearContrast(Side(condition=condition), Side(condition=condition), parts)

    return Kind(part, part, linears)


def split_gaps(
    original: pd.DataFrame, swapped: pd.DataFrame, design: Design, tiers: tuple[str, str]
) -> list[Contrast]:
    """The main effects of the two-by-two design, which add up to the gap. A contrast's kind is its part.

    `swapped` has each tier's answers from the other's scratchpads. `original` is the whole run.
    """
    a, b = tiers
    tested = contrast_measure(verdicts(original, design), original, design)
    own = original[original["tier"].isin(tiers) & original["condition"].isin(swapped["condition"])]
    parts = [
        own.assign(tier=own["tier"].map({a: "aa", b: "bb"})),
        swapped.assign(tier=swapped["tier"].map({a: "ab", b: "ba"})),
    ]
    trials = pd.concat(parts, ignore_index=True)
    # The parts add up only if they are over the same samples.
    fours = trials.groupby([name for name in KEY if name != "tier"])["complied"]
    trials["complied"] = trials["complied"].where(fours.transform("count") == 4)

    crossed = replace(design, tiers=["aa", "ab", "ba", "bb"])
    layout = lay_out(trials, crossed)
    contraster = Contraster(verdicts(trials, design), trials, layout, crossed)
    contrasts = []
    for kind in map(_kind, PARTS):
        for contrast in contraster.contrasts(kind, kind.among(crossed, layout.rows)):
            cells = [Cell(tier, str(contrast.first.condition)) for tier in tiers]
            contrasts.append(withhold_equivalence(contrast, doubt_about(cells, tested)))
    return contrasts
