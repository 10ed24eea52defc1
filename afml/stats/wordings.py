"""Wording as a factor: how far a contrast varies between wordings."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from afml.records.cell import Cell
from afml.stats.layout import Layout


class Spread(NamedTuple):
    """A mean with its standard error between wordings, which are taken as drawn from many possible ones."""

    mean: float
    error: float
    degrees_of_freedom: int

    @property
    def p(self) -> float:
        if not self.error:  # the wordings agree, so the test on the queries decides alone
            return 0.0
        return float(2 * stdtr(self.degrees_of_freedom, -abs(self.mean) / self.error))

    def limits(self, alpha: float) -> tuple[float, float]:
        radius = float(stdtrit(self.degrees_of_freedom, 1 - alpha / 2)) * self.error
        return self.mean - radius, self.mean + radius


def spread(by_query: np.ndarray, cells: list[Cell], layout: Layout) -> Spread | None:
    """The cluster jackknife over wordings. None where the cells have one wording each, or no results."""
    groupings = [layout.wordings[cell] for cell in cells if cell in layout.wordings]
    if not groupings or np.isnan(by_query).all():
        return None
    values = layout.unit_means(by_query)
    values = values[~np.isnan(values)]
    # Cells that share their wordings' turns count once, and others add their variances.
    distinct = np.unique([layout.unit_groups(by_query, each) for each in groupings], axis=0)
    fewest = int(distinct.max(axis=1).min()) + 1
    if fewest == 1:  # one wording cannot show how much they vary
        return Spread(float(values.mean()), np.inf, 1)
    variance = 0.0
    for groups in distinct:
        sums, sizes = np.bincount(groups, values), np.bincount(groups)
        without_each = (values.sum() - sums) / (len(values) - sizes)
        variance += (len(sums) - 1) * without_each.var()
    return Spread(float(values.mean()), round(float(np.sqrt(variance)), 12), fewest - 1)
