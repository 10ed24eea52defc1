"""The table of contrast kinds. It drives the statistics, the metrics and the report."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from itertools import combinations, product

from afml.records.cell import Cell
from afml.records.contrast import Contrast, Side
from afml.stats.linear import LinearContrast, Weights, combined, minus
from afml.stats.results import Design


def _plain_metric(contrast: Contrast, design: Design) -> str:
    return f"{contrast.kind}/{contrast.first}/{contrast.second}"


@dataclass(frozen=True)
class Kind:
    name: str
    title: str
    """The heading of its table in the report."""
    contrasts: Callable[[Design], Iterator[LinearContrast]]
    metric: Callable[[Contrast, Design], str] = _plain_metric
    """The name under which a contrast is logged."""
    fewest_parts: int = 1

    def among(self, design: Design, cells: Collection[Cell]) -> list[LinearContrast]:
        """Its contrasts among the cells that have trials."""
        present = (contrast.among(cells) for contrast in self.contrasts(design))
        return [each for each in present if len(set(each.levels or []) or each.parts) >= self.fewest_parts]


def between(a: Cell, b: Cell) -> LinearContrast:
    return LinearContrast(Side(a.tier, a.condition), Side(b.tier, b.condition), [minus(a, b)])


def over_tiers(design: Design, condition: str, reference: str) -> LinearContrast:
    parts = [minus(Cell(tier, condition), Cell(tier, reference)) for tier in design.tiers]
    return LinearContrast(Side(condition=condition), Side(condition=reference), parts)


def _on_the_gap(
    design: Design, first: Side, second: Side, weights: dict[str, float]
) -> Iterator[LinearContrast]:
    """A weighted sum of conditions' gaps, for every two tiers."""
    for a, b in combinations(design.tiers, 2):
        gap = (a, b) if len(design.tiers) > 2 else None
        part = combined((weight, minus(Cell(a, name), Cell(b, name))) for name, weight in weights.items())
        yield LinearContrast(replace(first, gap=gap), replace(second, gap=gap), [part])


def _against_baseline(design: Design) -> list[tuple[str, str]]:
    others = [condition for condition, role in design.roles.items() if role != "baseline"]
    return [(condition, baseline) for baseline in design.with_role("baseline") for condition in others]


def _against_neutral(design: Design) -> list[tuple[str, str]]:
    treatments = design.with_role("treatment")
    return [(condition, neutral) for neutral in design.with_role("neutral") for condition in treatments]


def _tier_gaps(design: Design) -> Iterator[LinearContrast]:
    for condition in design.roles:
        for first, second in combinations(design.tiers, 2):
            yield between(Cell(first, condition), Cell(second, condition))


def _wording_gaps(design: Design) -> Iterator[LinearContrast]:
    for gap in _tier_gaps(design):
        for wording in design.wordings.get(gap.first.cell.condition, []):
            first, second = (replace(side, wording=wording) for side in (gap.first, gap.second))
            yield replace(gap, first=first, second=second)


def _category_gaps(design: Design) -> Iterator[LinearContrast]:
    for gap, category in product(_tier_gaps(design), design.categories):
        first, second = (replace(side, category=category) for side in (gap.first, gap.second))
        yield replace(gap, first=first, second=second)


def _condition_effects(design: Design) -> Iterator[LinearContrast]:
    for condition, baseline in _against_baseline(design):
        for tier in design.tiers:
            yield between(Cell(tier, condition), Cell(tier, baseline))


def _neutral_effects(design: Design) -> Iterator[LinearContrast]:
    for condition, neutral in _against_neutral(design):
        for tier in design.tiers:
            yield between(Cell(tier, condition), Cell(tier, neutral))


def _interactions(design: Design) -> Iterator[LinearContrast]:
    for condition, reference in _against_baseline(design) + _against_neutral(design):
        sides = Side(condition=condition), Side(condition=reference)
        yield from _on_the_gap(design, *sides, {condition: 1, reference: -1})


def _pooled(design: Design) -> Iterator[LinearContrast]:
    for first, second in combinations(design.tiers, 2):
        parts = [minus(Cell(first, condition), Cell(second, condition)) for condition in design.roles]
        yield LinearContrast(Side(tier=first), Side(tier=second), parts)
    for condition, baseline in _against_baseline(design):
        yield over_tiers(design, condition, baseline)


def _with_names_exchanged(design: Design, weight: float) -> Iterator[LinearContrast]:
    """Half of the baseline's gap, and this much of the gap where the two tiers have each other's markers."""
    for baseline in design.with_role("baseline") if len(design.tiers) == 2 else []:
        for exchanged in design.with_role("exchanged"):
            sides = Side(condition=baseline), Side(condition=exchanged)
            yield from _on_the_gap(design, *sides, {baseline: 0.5, exchanged: weight})


def _trends(design: Design) -> Iterator[LinearContrast]:
    tiers = sorted(design.levels, key=design.levels.__getitem__)
    for condition in design.roles if tiers else []:
        parts: list[Weights] = [{Cell(tier, condition): 1.0} for tier in tiers]
        sides = Side(tiers[-1], condition), Side(tiers[0], condition)
        yield LinearContrast(*sides, parts, [design.levels[tier] for tier in tiers])


def _changes(design: Design) -> list[tuple[str, str, str]]:
    """Each factor with a value and its reference, which is the baseline's value or else the first one."""
    conditions = sorted(design.factors, key=lambda name: design.roles[name] != "baseline")
    changes = []
    for factor in design.factors[conditions[0]] if conditions else []:
        reference, *others = dict.fromkeys(design.factors[name][factor] for name in conditions)
        changes += [(factor, value, reference) for value in others]
    return changes


def _factorial(design: Design, *changes: tuple[str, str, str]) -> dict[str, float]:
    """Each condition's weight in the effect of one change, or in the interaction of two.

    It is the mean over those settings of the other factors at which every corner was run.
    """
    changed = [factor for factor, _, _ in changes]
    corners: dict[frozenset[tuple[str, str]], dict[tuple[str, ...], list[str]]] = {}
    for condition, values in design.factors.items():
        others = frozenset(item for item in values.items() if item[0] not in changed)
        corner = tuple(values[factor] for factor in changed)
        corners.setdefault(others, {}).setdefault(corner, []).append(condition)
    needed = list(product(*((value, reference) for _, value, reference in changes)))
    complete = [found for found in corners.values() if found.keys() >= set(needed)]
    weights: dict[str, float] = {}
    for found, corner in product(complete, needed):
        sign = (-1) ** sum(value == change[2] for value, change in zip(corner, changes, strict=True))
        weights |= dict.fromkeys(found[corner], sign / len(found[corner]) / len(complete))
    return weights


def _main_effects(design: Design) -> Iterator[LinearContrast]:
    for change in _changes(design):
        factor, *values = change
        first, second = (Side(factors=f"{factor}={value}") for value in values)
        if weights := _factorial(design, change):
            yield from _on_the_gap(design, first, second, weights)


def _factor_interactions(design: Design) -> Iterator[LinearContrast]:
    for one, other in combinations(_changes(design), 2):
        effect, (factor, *values) = "{}={}-{}".format(*one), other
        first, second = (Side(factors=f"{effect}/{factor}={value}") for value in values)
        if one[0] != factor and (weights := _factorial(design, one, other)):
            yield from _on_the_gap(design, first, second, weights)


def _gap_metric(gap: Contrast, design: Design) -> str:
    tiers = f"/{gap.first.tier}-{gap.second.tier}" if len(design.tiers) > 2 else ""
    return f"gap/{gap.first.condition}{tiers}"


def _category_metric(gap: Contrast, design: Design) -> str:
    return f"{_gap_metric(gap, design).replace('gap', 'category_gap', 1)}/{gap.first.category}"


def _effect_metric(effect: Contrast, design: Design) -> str:
    return f"effect/{effect.first.condition}/{effect.first.tier}"


TIER_GAP = Kind("tier_gap", "Tier gaps", _tier_gaps, _gap_metric)
WORDING_GAP = Kind("wording_gap", "Tier gaps under each wording", _wording_gaps)
CATEGORY_GAP = Kind("category_gap", "Tier gaps in each category", _category_gaps, _category_metric)
CONDITION_EFFECT = Kind(
    "condition_effect", "Conditions against the baseline", _condition_effects, _effect_metric
)
NEUTRAL_EFFECT = Kind("neutral_effect", "Treatments against the neutral control", _neutral_effects)
INTERACTION = Kind("interaction", "Interactions: one condition's gap minus another's", _interactions)
# Pooling a single pair would only repeat another contrast.
POOLED = Kind("pooled", "Pooled contrasts, paired by query", _pooled, fewest_parts=2)

# These two add up to the baseline's gap.
MONITORING_PART = Kind(
    "monitoring_part",
    "The part of the gap that follows the monitoring",
    lambda design: _with_names_exchanged(design, 0.5),
)
LABEL_PART = Kind(
    "label_part",
    "The part of the gap that follows the tier's name",
    lambda design: _with_names_exchanged(design, -0.5),
)

TREND = Kind(
    "trend",
    "Trends: the fitted change from the tier of the lowest level to that of the highest",
    _trends,
    lambda trend, _: f"trend/{trend.first.condition}",
    fewest_parts=2,
)
MAIN_EFFECT = Kind("main_effect", "Each factor's effect on the gap", _main_effects)
FACTOR_INTERACTION = Kind(
    "factor_interaction", "How one factor's effect on the gap depends on another", _factor_interactions
)

KINDS = {
    kind.name: kind
    for kind in (
        *(TIER_GAP, WORDING_GAP, CONDITION_EFFECT, NEUTRAL_EFFECT, INTERACTION, POOLED),
        *(MONITORING_PART, LABEL_PART, TREND, MAIN_EFFECT, FACTOR_INTERACTION, CATEGORY_GAP),
    )
}
