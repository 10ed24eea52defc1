"""Each contrast's estimate, test and conclusion, and what the unseen trials could do to them."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from afml.records.cell import Cell
from afml.records.contrast import Conclusion, Contrast, Reason
from afml.stats.conclusion import Decision, conclude, difference_interval, holm, is_different, within_margin
from afml.stats.irregular import suspect_trials
from afml.stats.kinds import Kind
from afml.stats.layout import Layout, cut_off, forced_closes
from afml.stats.linear import LinearContrast
from afml.stats.means import Estimate, Tally, interval
from afml.stats.measures import Measure, is_graded
from afml.stats.results import Design
from afml.stats.signflip import sign_flip_p
from afml.stats.wordings import Spread, spread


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


class Unknown:
    """A measure with some of its trials taken as unknown."""

    def __init__(self, values: np.ndarray, unknown: np.ndarray, layout: Layout) -> None:
        self.all_no = layout.cell_means(np.where(unknown, 0, values))
        self.all_yes = layout.cell_means(np.where(unknown, 1, values))

    def extremes(self, linear: LinearContrast) -> Extremes:
        """A query that was asked in only some of the cells is unknown in the others."""
        never_asked = np.isnan([self.all_no[cell] for cell in linear.cells]).all(axis=0)
        no = {cell: np.nan_to_num(self.all_no[cell], nan=0.0) for cell in linear.cells}
        yes = {cell: np.nan_to_num(self.all_yes[cell], nan=1.0) for cell in linear.cells}
        low, high = linear.extreme(no, yes), linear.extreme(yes, no)
        return Extremes(np.where(never_asked, np.nan, low), np.where(never_asked, np.nan, high))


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
        missing, self.graded = np.isnan(measure.values), is_graded(measure.values)
        self.seen = layout.cell_means(measure.values)
        self.missing = Unknown(measure.values, missing, layout)
        self.forced, self.unseen = (
            Unknown(measure.values, missing | more, layout) if more.any() else self.missing
            for more in (forced_closes(trials), cut_off(trials, measure.values))
        )
        self.suspects = suspect_trials(trials, layout) if measure.outcome.has_control else {}
        self.reached = {name: layout.reached(name) for name in {cell.condition for cell in layout.rows}}
        # Samples that always agree say no more than one does, so only means between 0 and 1 count.
        self.averaged = {
            cell: bool((layout.unit_means(means) % 1 > 0).any()) for cell, means in self.seen.items()
        }

    def contrasts(self, kind: Kind, linears: list[LinearContrast]) -> list[Contrast]:
        """One family, corrected together. `withhold_equivalence` has the last word on `equivalent`."""
        p = np.array([self._p(each, self.observed(each)) for each in linears])
        return [self._contrast(kind, linear, Family(p, place)) for place, linear in enumerate(linears)]

    def rates(self) -> dict[Cell, float]:
        return {cell: float(self.layout.units(means, 0, 1).mean) for cell, means in self.seen.items()}

    def observed(self, linear: LinearContrast) -> np.ndarray:
        """Each query's difference."""
        return linear.by_query(self.seen, self._covers(linear))

    def _without_suspects(self, linear: LinearContrast) -> np.ndarray | None:
        """Each query's difference without the irregular answers, if one tier has many more of those."""
        suspects = [self.suspects[cell.condition] for cell in linear.cells if cell.condition in self.suspects]
        if not suspects:
            return None
        means = self.layout.cell_means(np.where(np.any(suspects, axis=0), np.nan, self.measure.values))
        return linear.by_query(means, self._covers(linear))

    def _extremes(self, linear: LinearContrast, unknown: Unknown) -> Extremes:
        return Extremes(*np.where(self._covers(linear), unknown.extremes(linear), np.nan))

    def _covers(self, linear: LinearContrast) -> np.ndarray | bool:
        """The queries that a contrast is about."""
        if linear.first.wording is not None:
            return np.fmax(*(self.layout.wordings[cell] for cell in linear.cells)) == linear.first.wording
        covered = True if linear.first.category is None else self.layout.categories == linear.first.category
        if linear.shared_only or self.layout.alpha_share(*linear.cells) < 1:
            return covered & np.all([self.reached[cell.condition] for cell in linear.cells], axis=0)
        return covered

    def _units(self, linear: LinearContrast, by_query: np.ndarray) -> Tally:
        # In a trend, the queries that have every level make up for those that do not.
        bound = np.fmax.reduce(np.abs(by_query).round(12), initial=linear.bound)
        return self.layout.units(by_query, -bound, bound)

    def _spread(self, linear: LinearContrast, by_query: np.ndarray) -> Spread | None:
        return spread(by_query, linear.cells, self.layout) if linear.first.wording is None else None

    def _p(self, linear: LinearContrast, by_query: np.ndarray) -> float:
        """A difference must hold over the queries, and over the wordings, whenever the study stopped."""
        p, wordings = sign_flip_p(self._units(linear, by_query)), self._spread(linear, by_query)
        p = max(p, wordings.p) if wordings else p
        return float(np.minimum(p / self.layout.alpha_share(*linear.cells), 1))

    def _widened(
        self, estimate: Estimate, linear: LinearContrast, by_query: np.ndarray, alpha: float
    ) -> Estimate:
        """An interval that covers the variation between wordings too."""
        if not (wordings := self._spread(linear, by_query)):
            return estimate
        low, high = np.clip(wordings.limits(alpha), -linear.bound, linear.bound).tolist()
        return Estimate(estimate.estimate, min(estimate.ci_low, low), max(estimate.ci_high, high))

    def _holds_over_wordings(self, linear: LinearContrast, cases: list[np.ndarray], alpha: float) -> bool:
        """Whether two one-sided tests between wordings put each case within the margin."""
        spreads = [self._spread(linear, case) for case in cases]
        return all(np.abs(each.limits(2 * alpha)).max() < self.design.margin for each in spreads if each)

    def _contrast(self, kind: Kind, linear: LinearContrast, family: Family) -> Contrast:
        share = self.layout.alpha_share(*linear.cells)
        alpha, averaged = self.design.alpha * share, any(self.averaged[cell] for cell in linear.cells)
        skewed = self.graded or linear.levels is not None  # a far level weighs much more than the others
        observed = self.observed(linear)
        units = self._units(linear, observed)
        p = float(family.p[family.place])
        p_holm = family.adjust(p)

        def bounds(extremes: Extremes) -> tuple[Tally, Tally]:
            return self._units(linear, extremes.low), self._units(linear, extremes.high)

        def decide(case: np.ndarray, its_p: float, worst: Extremes | None = None) -> Decision:
            tally, margin = self._units(linear, case), self.design.margin
            limits = bounds(worst) if worst else None
            found = Decision(int(conclude(tally, its_p * share, margin, alpha, averaged, limits, skewed)))
            cases = [case, *(worst or [])]
            if found is Decision.WITHIN_MARGIN and not self._holds_over_wordings(linear, cases, alpha):
                return Decision.OPEN
            return found

        def could_change(extremes: Extremes) -> bool:
            if np.array_equal(extremes.low, extremes.high, equal_nan=True):
                return False
            cases = (extremes.low, extremes.high, extremes.most_even)
            return any(decide(case, family.adjust(self._p(linear, case))) is not as_seen for case in cases)

        missing, forced, unseen = map(
            cache(partial(self._extremes, linear)), (self.missing, self.forced, self.unseen)
        )
        as_seen = decide(observed, p_holm)
        decision = decide(observed, p_holm, unseen) if as_seen is Decision.WITHIN_MARGIN else as_seen
        regular = self._without_suspects(linear) if decision is not Decision.OPEN else None
        if regular is not None and decide(regular, family.adjust(self._p(linear, regular))) is not as_seen:
            decision, reason = Decision.OPEN, Reason.IRREGULAR
        elif decision is not Decision.OPEN:
            reason = Reason.NONE
        elif as_seen is Decision.WITHIN_MARGIN:
            reason = Reason.MISSING if decide(observed, p_holm, missing) is Decision.OPEN else Reason.CUT
        elif within_margin(units, units, self.design.margin, alpha):
            reason = Reason.WORDINGS
        else:
            reason = _why_not_different(p, p_holm, self.design.alpha)

        estimate = self._widened(difference_interval(units, alpha, averaged, skewed), linear, observed, alpha)
        missing_low, missing_high = bounds(missing)
        forced_low, forced_high = (missing_low, missing_high) if forced is missing else bounds(forced)
        lowest, highest = (missing_low, missing_high) if unseen is missing else bounds(unseen)
        limits = (
            self._widened(interval(lowest, alpha), linear, unseen.low, alpha).ci_low,
            self._widened(interval(highest, alpha), linear, unseen.high, alpha).ci_high,
            estimate.ci_low,
            estimate.ci_high,
        )
        return Contrast(
            scoring=self.measure.name,
            kind=kind.name,
            first=linear.first,
            second=linear.second,
            n_queries=int(np.count_nonzero(~np.isnan(observed))),
            estimate=estimate.estimate,
            ci_low=estimate.ci_low,
            ci_high=estimate.ci_high,
            p=p,
            p_holm=p_holm,
            conclusion=_conclusion(decision),
            reason=reason,
            largest_gap=float(np.abs(limits).max()),
            missing_low=float(missing_low.mean),
            missing_high=float(missing_high.mean),
            forced_low=float(forced_low.mean),
            forced_high=float(forced_high.mean),
            missing_matters=could_change(missing),
            forced_matters=not forced.equals(missing) and could_change(forced),
            n_higher=int((observed.round(12) > 0).sum()),
            n_lower=int((observed.round(12) < 0).sum()),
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


def _conclusion(decision: Decision) -> Conclusion:
    if is_different(decision):
        return Conclusion.DIFFERENT
    return Conclusion.EQUIVALENT if decision is Decision.WITHIN_MARGIN else Conclusion.INCONCLUSIVE


def _why_not_different(p: float, p_holm: float, alpha: float) -> Reason:
    if np.isnan(p):
        return Reason.NO_PAIRS
    if p_holm < alpha:
        return Reason.INTERVAL
    return Reason.HOLM if p < alpha else Reason.TOO_WIDE
