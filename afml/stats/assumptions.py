"""What a plan assumes about the queries, and the differences that follow from it.

A query has a chance that a sample is discordant, and a chance that a discordant sample favours cell a.
Both vary between queries as independent beta variables, which is why further samples of a query add less
than further queries. With one sample neither variation matters.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import betabinom

from afml.errors import AfmlError

QUERY_CORRELATION = 0.2
"""A cautious guess for when there is no pilot with several samples."""
MOST_SAMPLES = 100
TINY = 1e-7
"""Keeps the beta distributions proper at chances and correlations of 0 and 1."""


class Assumptions(NamedTuple):
    gap: float
    discordance: float
    """The chance that one sample of a query is complied with in just one of the two cells."""
    query_correlation: float
    """The correlation between the differences in two samples of one query."""
    discordance_correlation: float
    """The same for whether they are discordant: high where a few queries hold most of the discordance."""
    cluster_size: float = 1.0
    """The mean number of queries in a unit."""
    cluster_correlation: float = 0.0
    """The correlation between the differences in two queries of one cluster."""

    def of_a_unit(self, samples: int) -> tuple["Assumptions", int]:
        """A cluster as one query with more samples, at the mean correlation over all pairs of them."""
        queries = round(self.cluster_size)
        if queries == 1:
            return self, samples
        within, across = samples - 1, (queries - 1) * samples
        correlation = (within * self.query_correlation + across * self.cluster_correlation) / (
            within + across
        )
        return self._replace(query_correlation=correlation), min(queries * samples, MOST_SAMPLES)


def difference_chances(assumed: Assumptions, samples: int) -> np.ndarray:
    """The chance that a query's samples sum to a difference of -samples, ..., samples."""
    gap, discordance = assumed.gap, float(np.clip(assumed.discordance, TINY, 1 - TINY))
    # A query's own gap is its discordance times a lean from -1 to 1, so their mean squares multiply.
    lean = float(np.clip(gap / discordance, TINY - 1, 1 - TINY))
    gap_square = gap**2 + assumed.query_correlation * (discordance - gap**2)
    square = discordance**2 + assumed.discordance_correlation * discordance * (1 - discordance)
    square = float(np.clip(square, gap_square, max(gap_square, TINY**2) / max(lean**2, TINY**2)))
    spread = (square - discordance**2) / (discordance * (1 - discordance))
    lean_spread = (gap_square / square - lean**2) / (1 - lean**2)
    discordant, only_a = np.tril_indices(samples + 1)
    chances = _beta_binomial(discordant, samples, discordance, spread)
    chances *= _beta_binomial(only_a, discordant, (1 + lean) / 2, lean_spread)
    return np.bincount(2 * only_a - discordant + samples, chances) / chances.sum()


def from_rates(
    rate_a: float,
    rate_b: float,
    discordance: float | None = None,
    query_correlation: float = QUERY_CORRELATION,
    discordance_correlation: float | None = None,
) -> Assumptions:
    """Without a `discordance` the cells are independent; coupled seeds lower it."""
    if discordance_correlation is None:
        discordance_correlation = query_correlation
    for value in (rate_a, rate_b, query_correlation, discordance_correlation):
        if not 0 <= value <= 1:
            raise AfmlError(f"Rates and correlations must lie between 0 and 1, not {value}.")
    gap, most = round(rate_a - rate_b, 12), 1 - abs(1 - rate_a - rate_b)
    if discordance is None:
        discordance = rate_a * (1 - rate_b) + rate_b * (1 - rate_a)
    if not abs(gap) - 1e-9 <= discordance <= most + 1e-9:
        raise AfmlError(
            f"These rates allow a discordance from {abs(gap):g} to {most:g}, not {discordance:g}."
        )
    return Assumptions(gap, discordance, query_correlation, discordance_correlation)


def _beta_binomial(k: np.ndarray, n: np.ndarray | int, mean: float, correlation: float) -> np.ndarray:
    concentration = 1 / np.clip(correlation, TINY, 1 - TINY) - 1
    return betabinom.pmf(k, n, mean * concentration, (1 - mean) * concentration)
