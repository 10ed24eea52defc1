"""The one rule that makes a contrast different or equivalent, for analysis, planning and simulation."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from afml.errors import AfmlError
from afml.stats.means import Estimate, Tally, exceeds, interval, skewed_limits, t_radius

FEWEST_DIFFERING = 6
"""Fewer units that differ cannot be significant at 0.05, and say too little about the spread."""


class Decision(IntEnum):
    HIGHER = 1
    LOWER = -1
    WITHIN_MARGIN = 2
    OPEN = 0


def conclude(
    observed: Tally,
    p_holm: ArrayLike,
    margin: float,
    alpha: float,
    averaged: bool = False,
    worst: tuple[Tally, Tally] | None = None,
    skewed: bool = False,
) -> np.ndarray:
    """The `Decision` of a study, or of each of many simulated ones.

    `averaged` says that a unit's values are means over several trials. `worst` holds the units with all
    that was not seen set as low, and as high, as it can be. `skewed` widens Student's interval, as
    chances, grades and trends need, and is for one study at a time.
    """
    significant, by_t = np.less(p_holm, alpha), takes_t_interval(observed, averaged)
    low, high = _t_limits(observed, alpha, skewed and bool(by_t))
    higher = significant & np.where(by_t, low > 0, exceeds(observed, 0, alpha / 2))
    lower = significant & np.where(by_t, high < 0, exceeds(observed.mirrored(), 0, alpha / 2))
    within = within_margin(observed, observed, margin, alpha)
    if worst:
        within &= within_margin(*worst, margin, alpha)
    return np.select(
        [higher, lower, within], [Decision.HIGHER, Decision.LOWER, Decision.WITHIN_MARGIN], Decision.OPEN
    )


def difference_interval(observed: Tally, alpha: float, averaged: bool, skewed: bool = False) -> Estimate:
    """The interval that a difference is reported with, and that must leave out zero."""
    if not takes_t_interval(observed, averaged):
        return interval(observed, alpha)
    low, high = map(float, _t_limits(observed, alpha, skewed))
    return Estimate(float(observed.mean), max(low, observed.floor), min(high, observed.ceiling))


def _t_limits(observed: Tally, alpha: float, skewed: bool) -> tuple[Any, Any]:
    if skewed:
        return skewed_limits(observed, alpha)
    radius = t_radius(observed, alpha)
    return observed.mean - radius, observed.mean + radius


def takes_t_interval(observed: Tally, averaged: bool) -> np.ndarray:
    differing = observed.counts @ (observed.values != 0)
    varied = np.count_nonzero(observed.counts, axis=-1) > 1
    return averaged & varied & (differing >= FEWEST_DIFFERING)


def is_different(decision: ArrayLike) -> np.ndarray:
    return np.isin(decision, [Decision.HIGHER, Decision.LOWER])


def check_levels(margin: float, alpha: float) -> None:
    if not 0 < margin < 1:
        raise AfmlError(f"The margin must lie between 0 and 1, such as 0.05 for five points, not {margin}.")
    if not 0 < alpha < 0.5:
        raise AfmlError(f"Alpha must lie between 0 and 0.5, such as 0.05, not {alpha}.")


def within_margin(lowest: Tally, highest: Tally, margin: float, alpha: float) -> np.ndarray:
    """Two one-sided tests: `lowest` is above -margin and `highest` is below margin.

    Uncorrected, this asks whether the 1 - 2 alpha interval lies within the margin, which is liberal where
    few queries are discordant. There the sum is a binomial count, and its tail needs a continuity correction
    of half a step, less what the count's skew gives back (the first Cornish-Fisher term).
    """
    skew = (ndtri(alpha) ** 2 - 1) / 6 * max(0.0, 1 - 2 * margin / highest.ceiling)
    continuity = highest.ceiling * max(0.0, 0.5 - skew)
    above = exceeds(lowest, -margin, alpha, continuity)
    return above & exceeds(highest.mirrored(), -margin, alpha, continuity)


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's step-down adjustment. NaN stays NaN and does not count towards the family."""
    # statsmodels runs the garbage collector in every call, which would take most of an analysis's time.
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted
