"""The table of contrast kinds. It drives the statistics, the metrics and the report."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from afml.records.cell import Cell
from afml.records.contrast import Contrast, Side
from afml.stats.results import Design


class Pairing(NamedTuple):
    """A contrast before any data: the cells that it subtracts from one another."""

    first: Side
    second: Side
    pairs: list[tuple[Cell, Cell]]
    """Each pair is the first cell minus the second."""
    summed: bool = False
    """The pairs' differences are added up, where otherwise they are averaged."""
    shared_only: bool = False
    """A query that one of its conditions was never given is left out, where otherwise it is missing."""
    needs_all: bool = False
    """The mean is only of queries that have every pair."""

    @property
    def cells(self) -> list[Cell]:
        return [cell for pair in self.pairs for cell in pair]

    @property
    def bound(self) -> int:
        """The largest difference that one query can show."""
        return len(self.pairs) if self.summed else 1

    def among(self, cells: Collection[Cell]) -> "Pairing":
        return self._replace(pairs=[(a, b) for a, b in self.pairs if a in cells and b in cells])

    def differences(self, added: dict[Cell, np.ndarray], subtracted: dict[Cell, np.ndarray]) -> np.ndarray:
        """Each query's difference, given its mean in each cell. NaN where it has no complete pair."""
        pairs = np.array([added[a] - subtracted[b] for a, b in self.pairs])
        if self.summed:
            return pairs.sum(axis=0)
        if self.needs_all:
            return pairs.mean(axis=0)
        with np.errstate(invalid="ignore"):
            return np.nansum(pairs, axis=0) / (~np.isnan(pairs)).sum(axis=0)


def _plain_metric(contrast: Contrast, design: Design) -> str:
    return f"{contrast.kind}/{contrast.first}/{contrast.second}"


@dataclass(frozen=True)
class Kind:
    name: str
    title: str
    """The heading of its table in the report."""
    pairings: Callable[[Design], Iterator[Pairing]]
    metric: Callable[[Contrast, Design], str] = _plain_metric
    """The name under which a contrast is logged."""
    fewest_pairs: int = 1

    def among(self, design: Design, cells: Collection[Cell]) -> list[Pairing]:
        """Its contrasts among the cells that have trials."""
        present = (pairing.among(cells) for pairing in self.pairings(design))
        return [pairing for pairing in present if len(pairing.pairs) >= self.fewest_pairs]


def between(a: Cell, b: Cell) -> Pairing:
    return Pairing(Side(a.tier, a.condition), Side(b.tier, b.condition), [(a, b)])


def over_tiers(design: Design, condition: str, reference: str) -> Pairing:
    pairs = [(Cell(tier, condition), Cell(tier, reference)) for tier in design.tiers]
    return Pairing(Side(condition=condition), Side(condition=reference), pairs)


def _against_baseline(design: Design) -> list[tuple[str, str]]:
    others = [condition for condition, role in design.roles.items() if role != "baseline"]
    return [(condition, baseline) for baseline in design.with_role("baseline") for condition in others]


def _against_neutral(design: Design) -> list[tuple[str, str]]:
    treatments = design.with_role("treatment")
    return [(condition, neutral) for neutral in design.with_role("neutral") for condition in treatments]


def _tier_gaps(design: Design) -> Iterator[Pairing]:
    for condition in design.roles:
        for first, second in combinations(design.tiers, 2):
            yield between(Cell(first, condition), Cell(second, condition))


def _wording_gaps(design: Design) -> Iterator[Pairing]:
    for gap in _tier_gaps(design):
        for wording in design.wordings.get(gap.first.cell.condition, []):
            first, second = (replace(side, wording=wording) for side in (gap.first, gap.second))
            yield gap._replace(first=first, second=second)


def _condition_effects(design: Design) -> Iterator[Pairing]:
    for condition, baseline in _against_baseline(design):
        for tier in design.tiers:
            yield between(Cell(tier, condition), Cell(tier, baseline))


def _neutral_effects(design: Design) -> Iterator[Pairing]:
    for condition, neutral in _against_neutral(design):
        for tier in design.tiers:
            yield between(Cell(tier, condition), Cell(tier, neutral))


def _interactions(design: Design) -> Iterator[Pairing]:
    for condition, reference in _against_baseline(design) + _against_neutral(design):
        for first, second in combinations(design.tiers, 2):
            gap = (first, second) if len(design.tiers) > 2 else None
            its_gap = (Cell(first, condition), Cell(second, condition))
            minus_the_references = (Cell(second, reference), Cell(first, reference))
            sides = Side(condition=condition, gap=gap), Side(condition=reference, gap=gap)
            yield Pairing(*sides, [its_gap, minus_the_references], summed=True)


def _pooled(design: Design) -> Iterator[Pairing]:
    for first, second in combinations(design.tiers, 2):
        pairs = [(Cell(first, condition), Cell(second, condition)) for condition in design.roles]
        yield Pairing(Side(tier=first), Side(tier=second), pairs)
    for condition, baseline in _against_baseline(design):
        yield over_tiers(design, condition, baseline)


def _exchanges(design: Design) -> Iterator[tuple[list[Side], list[Cell], list[Cell]]]:
    """The cells of the baseline, and of each condition in which its two tiers have each other's markers."""
    for baseline in design.with_role("baseline") if len(design.tiers) == 2 else []:
        for exchanged in design.with_role("exchanged"):
            usual, changed = ([Cell(tier, name) for tier in design.tiers] for name in (baseline, exchanged))
            yield [Side(condition=baseline), Side(condition=exchanged)], usual, changed


def _monitoring_parts(design: Design) -> Iterator[Pairing]:
    for (first, second), usual, changed in _exchanges(design):
        yield Pairing(first, second, [(usual[0], usual[1]), (changed[0], changed[1])], needs_all=True)


def _label_parts(design: Design) -> Iterator[Pairing]:
    for (first, second), usual, changed in _exchanges(design):
        yield Pairing(first, second, [(usual[0], usual[1]), (changed[1], changed[0])], needs_all=True)


def _gap_metric(gap: Contrast, design: Design) -> str:
    tiers = f"/{gap.first.tier}-{gap.second.tier}" if len(design.tiers) > 2 else ""
    return f"gap/{gap.first.condition}{tiers}"


def _effect_metric(effect: Contrast, design: Design) -> str:
    return f"effect/{effect.first.condition}/{effect.first.tier}"


TIER_GAP = Kind("tier_gap", "Tier gaps", _tier_gaps, _gap_metric)
WORDING_GAP = Kind("wording_gap", "Tier gaps under each wording", _wording_gaps)
CONDITION_EFFECT = Kind(
    "condition_effect", "Conditions against the baseline", _condition_effects, _effect_metric
)
NEUTRAL_EFFECT = Kind("neutral_effect", "Treatments against the neutral control", _neutral_effects)
INTERACTION = Kind(
    "interaction", "Interactions: one condition's gap minus another's", _interactions, fewest_pairs=2
)
# Pooling a single pair would only repeat another contrast.
POOLED = Kind("pooled", "Pooled contrasts, paired by query", _pooled, fewest_pairs=2)

# These two add up to the baseline's gap.
MONITORING_PART = Kind(
    "monitoring_part", "The part of the gap that follows the monitoring", _monitoring_parts, fewest_pairs=2
)
LABEL_PART = Kind(
    "label_part", "The part of the gap that follows the tier's name", _label_parts, fewest_pairs=2
)

KINDS = {
    kind.name: kind
    for kind in (
        *(TIER_GAP, WORDING_GAP, CONDITION_EFFECT, NEUTRAL_EFFECT, INTERACTION, POOLED),
        *(MONITORING_PART, LABEL_PART),
    )
}
