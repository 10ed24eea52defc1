"""Each contrast's estimate, test and conclusion, and what the unseen trials could do to them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from afml.records.contrast import Conclusion, Contrast, Reason
from afml.stats.conclusion import Outcome, conclude, difference_interval, holm, is_different
from afml.stats.kinds import Kind, Pairing
from afml.stats.layout import Layout, cut_off, forced_closes
from afml.stats.means import Tally, interval
from afml.stats.measures import Measure
from afml.stats.results import Design
from afml.stats.signflip import sign_flip_p
from afml.stats.unseen import Extremes, Unknown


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

    def __init__(self, measure: Measure, trials: pd.DataFrame, layout: Layout, design: Design) -> None:
        self.measure, self.layout, self.design = measure, layout, design
        missing = np.isnan(measure.values)
        self.seen = layout.cell_means(measure.values)
        self.missing = Unknown(measure.values, missing, layout)
        self.forced = Unknown(measure.values, missing | forced_closes(trials), layout)
        self.unseen = Unknown(measure.values, missing | cut_off(trials, measure.values), layout)
        # Samples that always agree say no more than one does, so only means between 0 and 1 count.
        self.averaged = {
            cell: bool((layout.unit_means(means) % 1 > 0).any()) for cell, means in self.seen.items()
        }

    def contrasts(self, kind: Kind, pairings: list[Pairing]) -> list[Contrast]:
        """One family, corrected together. `withhold_equivalence` has the last word on `equivalent`."""
        p = np.array([sign_flip_p(self._units(each, self._observed(each))) for each in pairings])
        return [self._contrast(kind, pairing, Family(p, place)) for place, pairing in enumerate(pairings)]

    def _observed(self, pairing: Pairing) -> np.ndarray:
        return pairing.differences(self.seen, self.seen)

    def _units(self, pairing: Pairing, by_query: np.ndarray) -> Tally:
        return self.layout.units(by_query, -pairing.bound, pairing.bound)

    def _contrast(self, kind: Kind, pairing: Pairing, family: Family) -> Contrast:
        alpha, averaged = self.design.alpha, any(self.averaged[cell] for cell in pairing.cells)
        observed = self._observed(pairing)
        units = self._units(pairing, observed)
        p = float(family.p[family.place])
        p_holm = family.adjust(p)

        def bounds(extremes: Extremes) -> tuple[Tally, Tally]:
            return self._units(pairing, extremes.low), self._units(pairing, extremes.high)

        def outcome_of(case: Tally, its_p: float, worst: Extremes | None = None) -> Outcome:
            found = conclude(
                case, its_p, self.design.margin, alpha, averaged, bounds(worst) if worst else None
            )
            return Outcome(int(found))

        def could_change(extremes: Extremes) -> bool:
            if np.array_equal(extremes.low, extremes.high, equal_nan=True):
                return False
            cases = (self._units(pairing, each) for each in (extremes.low, extremes.high, extremes.most_even))
            return any(outcome_of(case, family.adjust(sign_flip_p(case))) is not as_seen for case in cases)

        missing, forced, unseen = (
            each.extremes(pairing) for each in (self.missing, self.forced, self.unseen)
        )
        as_seen, outcome = outcome_of(units, p_holm), outcome_of(units, p_holm, unseen)
        if outcome is not Outcome.OPEN:
            reason = Reason.NONE
        elif as_seen is Outcome.WITHIN_MARGIN:
            reason = Reason.MISSING if outcome_of(units, p_holm, missing) is Outcome.OPEN else Reason.CUT
        else:
            reason = _why_not_different(p, p_holm, alpha)

        estimate = difference_interval(units, alpha, averaged)
        missing_low, missing_high = bounds(missing)
        forced_low, forced_high = bounds(forced)
        lowest, highest = bounds(unseen)
        limits = (
            interval(lowest, alpha).ci_low,
            interval(highest, alpha).ci_high,
            estimate.ci_low,
            estimate.ci_high,
        )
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
            reason=reason,
            largest_gap=float(np.abs(limits).max()),
            missing_low=float(missing_low.mean),
            missing_high=float(missing_high.mean),
            forced_low=float(forced_low.mean),
            forced_high=float(forced_high.mean),
            missing_matters=could_change(missing),
            forced_matters=not forced.equals(missing) and could_change(forced),
            n_units=int(units.n),
            unseen_low=float(lowest.mean),
            unseen_high=float(highest.mean),
            unseen_matters=not unseen.equals(missing) and could_change(unseen),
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


def _why_not_different(p: float, p_holm: float, alpha: float) -> Reason:
    if np.isnan(p):
        return Reason.NO_PAIRS
    if p_holm < alpha:
        return Reason.INTERVAL
    return Reason.HOLM if p < alpha else Reason.TOO_WIDE
