"""The one linear contrast, which serves gaps, interactions, pooled contrasts, main effects and trends."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from afml.records.cell import Cell
from afml.records.contrast import Side

Weights = dict[Cell, float]
"""A weight for each cell. A query has a weighted sum only if it has a result in all of these cells."""
Means = Mapping[Cell, np.ndarray]
"""Each query's mean in each cell, or NaN."""


def minus(a: Cell, b: Cell) -> Weights:
    return {a: 1.0, b: -1.0}


def combined(terms: Iterable[tuple[float, Weights]]) -> Weights:
    """The sum of several weighted sums, each times its factor."""
    total: Weights = defaultdict(float)
    for factor, weights in terms:
        for cell, weight in weights.items():
            total[cell] += factor * weight
    return dict(total)


@dataclass(frozen=True)
class LinearContrast:
    """A contrast before any data. A query's value is the mean of the parts that it has, or their trend."""

    first: Side
    second: Side
    parts: list[Weights]
    levels: list[float] | None = None
    """A number for each part. The contrast is then the fitted change from the lowest to the highest."""
    shared_only: bool = False
    """A query that one of its conditions was never given is left out, where otherwise it is missing."""

    @cached_property
    def weights(self) -> Weights:
        """For a query that has every part."""
        if self.levels is None:
            return combined((1 / len(self.parts), part) for part in self.parts)
        centred = self._places - self._places.mean()
        return combined(zip(centred / (centred @ centred), self.parts, strict=True))

    @property
    def _places(self) -> np.ndarray:
        """The levels on a scale from 0 to 1, on which a slope is the whole change."""
        levels = np.array(self.levels, float)
        return (levels - levels.min()) / np.ptp(levels)

    @property
    def cells(self) -> list[Cell]:
        return list(self.weights)

    @cached_property
    def bound(self) -> float:
        """The largest value that a query with every part can have."""
        return round(sum(weight for weight in self.weights.values() if weight > 0), 12)

    def among(self, cells: Collection[Cell]) -> "LinearContrast":
        """With only the parts whose cells are all among these."""
        kept = [place for place, part in enumerate(self.parts) if all(cell in cells for cell in part)]
        levels = None if self.levels is None else [self.levels[place] for place in kept]
        return replace(self, parts=[self.parts[place] for place in kept], levels=levels)

    def by_query(self, means: Means, covered: np.ndarray | bool = True) -> np.ndarray:
        """Each query's value. NaN where it is not covered, or has too few parts."""
        sums = [np.sum([weight * means[cell] for cell, weight in part.items()], 0) for part in self.parts]
        parts = np.where(covered, sums, np.nan)
        known = ~np.isnan(parts)
        with np.errstate(invalid="ignore"):
            if self.levels is None:
                return np.nansum(parts, axis=0) / known.sum(axis=0)
            # Least squares with an intercept for each query, so that one lost trial does not lose its query.
            places = self._places[:, None]
            centred = known * (places - (known * places).sum(axis=0) / known.sum(axis=0))
            squares = (centred**2).sum(axis=0)
            has_slope = squares > 1e-20
            mean_square = squares[has_slope].sum() / np.float64(has_slope.sum())
            return np.where(has_slope, np.nansum(centred * parts, axis=0) / mean_square, np.nan)

    def extreme(self, added: Means, subtracted: Means) -> np.ndarray:
        """Each query's value where every cell is known, with other means for those of negative weight."""
        terms = [
            weight * (added if weight > 0 else subtracted)[cell] for cell, weight in self.weights.items()
        ]
        return np.sum(terms, axis=0)
