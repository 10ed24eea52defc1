"""Tests and intervals for the mean of bounded, independent values.

The score interval (Lang 2008) tests a mean with the variance of the most likely distribution that has this
mean and stays within the bounds. On values 0 and 1 that is Wilson's (1927) interval, and on -1, 0 and 1
Tango's (1998). That distribution may put weight on a bound that no unit reached, so the interval keeps its
width when every unit agrees.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri, stdtrit

UNSEEN = 0.25


class Tally(NamedTuple):
    """How many units took each value. `counts` may have one row for each of many simulated studies."""

    values: np.ndarray
    counts: np.ndarray
    floor: float
    ceiling: float

    @property
    def n(self) -> np.ndarray:
        return self.counts.sum(axis=-1)

    @property
    def mean(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):  # NaN without units
            return self.counts @ self.values / self.n

    def mirrored(self) -> "Tally":
        return Tally(-self.values, self.counts, -self.ceiling, -self.floor)


class Estimate(NamedTuple):
    estimate: float
    ci_low: float
    ci_high: float


def tally(values: np.ndarray, floor: float, ceiling: float) -> Tally:
    """Count the units' values, leaving out NaN."""
    # Rounding makes 0.3 - 0.1 and 0.2 one value, and adding zero removes the sign of -0.0.
    distinct, counts = np.unique(values[~np.isnan(values)].round(14) + 0.0, return_counts=True)
    return Tally(distinct, counts, floor, ceiling)


def exceeds(units: Tally, null: float, alpha: float, continuity: float = 0.0) -> np.ndarray:
    """Whether the one-sided score test at level `alpha` puts the mean above `null`.

    `continuity` is taken off the sum of the values.
    """
    excess = units.mean - null
    with np.errstate(divide="ignore", invalid="ignore"):
        corrected = excess - continuity / units.n
        critical = ndtri(alpha) ** 2 * excess / (units.n * corrected**2)
        feasible = critical * (null - units.floor) < 1
        return (corrected > 0) & feasible & (_slope(units, null, critical) > 0)


def interval(units: Tally, alpha: float) -> Estimate:
    """The mean with its 1 - alpha score interval, or NaN without units."""
    # One contrast asks for the same interval several times, where no trial is missing or cut off.
    return _interval(tuple(units.values), tuple(units.counts), units.floor, units.ceiling, alpha)


@lru_cache(8)
def _interval(values: tuple, counts: tuple, floor: float, ceiling: float, alpha: float) -> Estimate:
    units, z = Tally(np.array(values), np.array(counts), floor, ceiling), -ndtri(alpha / 2)
    if not units.n:
        return Estimate(np.nan, np.nan, np.nan)
    return Estimate(float(units.mean), _lower_limit(units, z), 0.0 - _lower_limit(units.mirrored(), z))


def t_radius(units: Tally, alpha: float) -> np.ndarray:
    """Half the width of Student's 1 - alpha interval."""
    deviations = units.values - np.expand_dims(units.mean, -1)
    n = units.n
    sizes = np.unique(n)  # the quantile is slow, and simulated studies share few sizes
    t = stdtrit(sizes - 1, 1 - alpha / 2)[sizes.searchsorted(n)]
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = (units.counts * deviations**2).sum(axis=-1) / (n - 1)
        return t * np.sqrt(variance / n)


def skewed_limits(units: Tally, alpha: float) -> tuple[float, float]:
    """Student's interval, widened to hold the one that Hall's (1992) transformation gives for skewed values.

    Chances near 0 or 1 differ by little on most queries and by much on a few, which a draw may lack. So each
    limit also lies as far out as one more unit that differed by `UNSEEN` would move the mean.
    """
    n, mean, radius = float(units.n), float(units.mean), float(t_radius(units, alpha))
    t = stdtrit(n - 1, 1 - alpha / 2)
    error = radius / t
    bend = units.counts @ ((units.values - mean) / error) ** 3 / (3 * n**3)
    bend = bend if abs(bend) > 1e-6 else 1e-6  # it is a divisor, and so little bends nothing
    bent = (np.cbrt(1 + 3 * bend * (np.array([t, -t]) - bend / 2)) - 1) / bend
    reach = max(radius, UNSEEN / n)
    return min(mean - reach, mean - bent[0] * error), max(mean + reach, mean - bent[1] * error)


def wilson(rate: float, n: float, alpha: float) -> Estimate:
    """Wilson's interval at an effective size `n`, which need not be whole."""
    from statsmodels.stats.proportion import proportion_confint  # slow to import

    low, high = proportion_confint(rate * n, n, alpha, method="wilson")
    return Estimate(float(rate), float(low), float(high))


def _slope(units: Tally, null: float, multiplier: np.ndarray | float) -> np.ndarray:
    """The derivative of the empirical log likelihood in its Lagrange multiplier.

    The likeliest distribution with mean `null` weights x by 1 / (1 + multiplier * (x - null)), at the
    multiplier where this falls to zero or the floor's weight has a pole. Its variance is
    (mean - null) / multiplier, so the squared score statistic is n * multiplier * (mean - null). A test
    thus needs no fit: only whether the slope is still positive at the critical multiplier.
    """
    centred = units.values - null
    return (units.counts * centred / (1 + np.multiply.outer(multiplier, centred))).sum(axis=-1)


def _lower_limit(units: Tally, z: float) -> float:
    n, mean = float(units.n), float(units.mean)
    # The limit if all the doubt is an unseen share of units at the floor. No limit lies above it.
    highest = units.floor + (mean - units.floor) * n / (n + z**2) - 1e-12
    if highest <= units.floor:
        return float(units.floor)

    def slope(null: float) -> float:
        return float(_slope(units, null, z**2 / (n * (mean - null))))

    return float(highest if slope(highest) >= 0 else brentq(slope, units.floor, highest))
