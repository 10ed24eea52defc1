"""Each contrast's estimate, test and conclusion, and what missing trials could do to them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from afml.records.cell import Cell
from afml.records.contrast import Conclusion, Contrast, Reason
from afml.stats.conclusion import Outcome, conclude, holm, is_different
from afml.stats.kinds import Kind, Pairing
from afml.stats.layout import Layout
from afml.stats.means import Tally, interval
from afml.stats.measures import Measure
from afml.stats.results import Design
from afml.stats.signflip import sign_flip_p


class Extremes(NamedTuple):
    """Each query's difference with its unknown trials set to make it as low, and as high, as can be."""

    low: np.ndarray
    high: np.ndarray

    @property
    def most_even(self) -> np.ndarray:
        """The filling-in that brings each query's difference closest to zero."""
        return np.clip(0, self.low, self.high)

    def equals(self, other: "Extremes") -> bool:
        return np.array_equal(self, other, equal_nan=True)


class FilledIn(NamedTuple):
    """Each cell's query means, with the unknown trials taken as all no, and as all yes."""

    no: dict[Cell, np.ndarray]
    yes: dict[Cell, np.ndarray]

    def extremes(self, pairing: Pairing) -> Extremes:
        return Extremes(pairing.differences(self.no, self.yes), pairing.differences(self.yes, self.no))


@dataclass(frozen=True)
class Family:
    """The p-values that Holm's correction adjusts together, and one contrast's place among them."""

    p: np.ndarray
    place: int

    def adjust(self, p: float) -> float:
        """This contrast's adjusted p-value if its own were `p`."""
        changed = self.p.copy()
        changed[self.place] = p
        return float(holm(changed)[self.place])


class Contraster:
    """Makes the contrasts of one measure."""

    def __init__(self, measure: Measure, forced: np.ndarray, layout: Layout, design: Design) -> None:
        self.measure, self.layout, self.design = measure, layout, design
        missing = np.isnan(measure.values)
        self.seen = layout.cell_means(measure.values)
        self.missing = self._fill_in(missing)
        self.forced = self._fill_in(missing | forced)

    def contrasts(self, kind: Kind, pairings: list[Pairing]) -> list[Contrast]:
        """One family, corrected together. `withhold_equivalence` has the last word on `equivalent`."""
        p = np.array([sign_flip_p(self._units(each, self._observed(each))) for each in pairings])
        return [self._contrast(kind, pairing, Family(p, place)) for place, pairing in enumerate(pairings)]

    def _fill_in(self, unknown: np.ndarray) -> FilledIn:
        no, yes = np.where(unknown, 0, self.measure.values), np.where(unknown, 1, self.measure.values)
        return FilledIn(self.layout.cell_means(no), self.layout.cell_means(yes))

    def _observed(self, pairing: Pairing) -> np.ndarray:
        return pairing.differences(self.seen, self.seen)

    def _units(self, pairing: Pairing, by_query: np.ndarray) -> Tally:
        return self.layout.units(by_query, -pairing.bound, pairing.bound)

    def _contrast(self, kind: Kind, pairing: Pairing, family: Family) -> Contrast:
        margin, alpha = self.design.margin, self.design.alpha
        observed = self._observed(pairing)
        units = self._units(pairing, observed)
        missing, forced = self.missing.extremes(pairing), self.forced.extremes(pairing)
        lowest, highest = self._units(pairing, missing.low), self._units(pairing, missing.high)
        p = float(family.p[family.place])
        p_holm = family.adjust(p)
        as_seen = Outcome(int(conclude(units, p_holm, margin, alpha)))
        outcome = Outcome(int(conclude(units, p_holm, margin, alpha, (lowest, highest))))

        def could_change(extremes: Extremes) -> bool:
            if np.array_equal(extremes.low, extremes.high, equal_nan=True):
                return False
            for by_query in (extremes.low, extremes.high, extremes.most_even):
                case = self._units(pairing, by_query)
                if conclude(case, family.adjust(sign_flip_p(case)), margin, alpha) != as_seen:
                    return True
            return False

        estimate = interval(units, alpha)
        return Contrast(
            scoring=self.measure.name,
            kind=kind.name,
            first=pairing.first,
            second=pairing.second,
            n_queries=int(np.count_nonzero(~np.isnan(observed))),
            estimate=estimate.estimate,
            ci_low=estimate.ci_low,
            ci_high=estimate.ci_high,
            p=p,
            p_holm=p_holm,
            conclusion=_conclusion(outcome),
            reason=_reason(as_seen, p, p_holm, alpha) if outcome is Outcome.OPEN else Reason.NONE,
            largest_gap=max(abs(estimate.ci_low), abs(estimate.ci_high)),
            missing_low=float(lowest.mean),
            missing_high=float(highest.mean),
            forced_low=float(self._units(pairing, forced.low).mean),
            forced_high=float(self._units(pairing, forced.high).mean),
            missing_matters=could_change(missing),
            forced_matters=not forced.equals(missing) and could_change(forced),
            n_units=int(units.n),
        )


def withhold_equivalence(contrast: Contrast, doubt: Reason) -> Contrast:
    """A run that could not have shown a difference is no evidence against one."""
    if contrast.conclusion is Conclusion.EQUIVALENT and doubt is not Reason.NONE:
        return replace(contrast, conclusion=Conclusion.INCONCLUSIVE, reason=doubt)
    return contrast


def _conclusion(outcome: Outcome) -> Conclusion:
    if is_different(outcome):
        return Conclusion.DIFFERENT
    return Conclusion.EQUIVALENT if outcome is Outcome.WITHIN_MARGIN else Conclusion.INCONCLUSIVE


def _reason(as_seen: Outcome, p: float, p_holm: float, alpha: float) -> Reason:
    if np.isnan(p):
        return Reason.NO_PAIRS
    if as_seen is Outcome.WITHIN_MARGIN:
        return Reason.MISSING
    if p_holm < alpha:
        return Reason.INTERVAL
    return Reason.HOLM if p < alpha else Reason.TOO_WIDE
