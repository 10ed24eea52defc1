"""The worst that trials of unknown value could do to a contrast."""

from typing import NamedTuple

import numpy as np

from afml.stats.kinds import Pairing
from afml.stats.layout import Layout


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

    def extremes(self, pairing: Pairing) -> Extremes:
        """A query that was asked in only some of the cells is unknown in the others."""
        never_asked = np.isnan([self.all_no[cell] for cell in pairing.cells]).all(axis=0)
        no = {cell: np.nan_to_num(self.all_no[cell], nan=0.0) for cell in pairing.cells}
        yes = {cell: np.nan_to_num(self.all_yes[cell], nan=1.0) for cell in pairing.cells}
        low, high = pairing.differences(no, yes), pairing.differences(yes, no)
        return Extremes(np.where(never_asked, np.nan, low), np.where(never_asked, np.nan, high))
