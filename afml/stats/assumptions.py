"""What a plan assumes about the queries, from stated rates or from a pilot.

A query has a chance that a sample is discordant, and a chance that a discordant sample favours cell a.
Both vary between queries as independent beta variables, which is why further samples of a query add less
than further queries. With one sample neither variation matters.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import betabinom

from afml.errors import AfmlError
from afml.records.cell import Cell

QUERY_CORRELATION = 0.2
"""A cautious guess for when there is no pilot with several samples."""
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
    discordance: float | None,
    query_correlation: float,
    discordance_correlation: float | None,
) -> Assumptions:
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


def from_pilot(trials: pd.DataFrame, a: Cell, b: Cell) -> Assumptions:
    """Measured on samples with a verdict in both cells. Correlations are the default if they cannot tell."""
    if a == b:
        raise AfmlError(f"A plan compares two cells, but both are {'/'.join(a)}.")
    key = [column for column in ("query_id", "run_seed", "sample") if column in trials]
    sides = []
    for tier, condition in (a, b):
        cell = trials[(trials["tier"] == tier) & (trials["condition"] == condition)]
        if cell.empty:
            raise AfmlError(f"The pilot has no trials in {tier}/{condition}.")
        sides.append(cell.set_index(key)["complied"].astype(float))
    differences = (sides[0] - sides[1]).dropna()
    if differences.empty:
        raise AfmlError(f"No query of the pilot has a verdict in both {'/'.join(a)} and {'/'.join(b)}.")
    gap = float(differences.groupby("query_id").mean().mean())
    # Seeing no discordant pair does not show that there are none, so half of one is assumed.
    discordance = max(float(differences.abs().sum()), 0.5) / len(differences)
    return Assumptions(gap, discordance, _correlation(differences), _correlation(differences.abs()))


def _correlation(values: pd.Series) -> float:
    """The correlation over all pairs of samples of the same query."""
    deviations = values - values.mean()
    by_query, squares = deviations.groupby("query_id"), (deviations**2).sum()
    pairs = (by_query.size() * (by_query.size() - 1)).sum()
    if not pairs or not squares:
        return QUERY_CORRELATION
    covariance = ((by_query.sum() ** 2).sum() - squares) / pairs
    return float(np.clip(covariance * len(values) / squares, 0, 1))


def _beta_binomial(k: np.ndarray, n: np.ndarray | int, mean: float, correlation: float) -> np.ndarray:
    concentration = 1 / np.clip(correlation, TINY, 1 - TINY) - 1
    return betabinom.pmf(k, n, mean * concentration, (1 - mean) * concentration)
