"""One test of whether several gaps differ at all: between wordings, runs or categories."""

import numpy as np
import pandas as pd

from afml.stats.layout import Layout

SHUFFLES = 9999
AT_ONCE = 2_000_000
"""Random numbers, to bound the memory."""


def wordings_p(by_query: np.ndarray, groups: np.ndarray, layout: Layout) -> float:
    """A permutation test of whether the wordings' means differ. `groups` has each query's.

    Wordings with one gap can still differ in their variance, so Welch's weights are used. Each variance has
    the overall one added, since a wording's own can be zero.
    """
    from scipy.stats import random_table  # slow to import

    values = layout.unit_means(by_query)
    levels, level = np.unique(values[~np.isnan(values)].round(12), return_inverse=True)
    group = layout.unit_groups(by_query, groups)
    if group.max(initial=0) < 1:
        return np.nan
    if len(levels) < 2:
        return 1.0
    table = np.zeros((group.max() + 1, len(levels)), int)
    np.add.at(table, (group, level), 1)
    sizes = table.sum(axis=1)

    def squares(counts: np.ndarray) -> np.ndarray:
        means = counts @ levels / sizes
        weights = sizes / (counts @ levels**2 / sizes - means**2 + np.nanvar(values))
        centre = np.average(means, axis=-1, weights=weights, keepdims=True)
        return (weights * (means - centre) ** 2).sum(axis=-1)

    # Shuffling the units among the wordings draws a table with the same margins.
    tables = random_table(sizes, table.sum(axis=0), seed=0)
    return _p([squares(tables.rvs(size)) for size in _batches(table.size)], float(squares(table)))


def runs_p(gaps: np.ndarray) -> float:
    """Whether the columns' means differ. A row is one unit's gap in each run, with NaN where it has none.

    Each variance has the mean one added. Otherwise the skews of many runs add up to a false result.
    """
    gaps = gaps[np.count_nonzero(~np.isnan(gaps), axis=1) > 1]
    if not len(gaps):
        return np.nan
    centred = np.nan_to_num(gaps - np.nanmean(gaps, axis=1, keepdims=True))
    variances = (centred**2).sum(axis=0)
    return _flipped_p(centred, variances + variances.mean())


def categories_p(by_query: np.ndarray, layout: Layout) -> float:
    """Whether the categories' means differ. A cluster may hold several of them."""
    names = [
        name for name in pd.unique(np.asarray(layout.categories)[~np.isnan(by_query)]) if name is not None
    ]
    if len(names) < 2:
        return np.nan
    gaps = np.transpose(
        [layout.unit_means(np.where(layout.categories == name, by_query, np.nan)) for name in names]
    )
    residuals, sizes = np.nan_to_num(gaps - np.nanmean(gaps)), np.count_nonzero(~np.isnan(gaps), axis=0)
    # A unit also moves the overall mean, and with it every category's distance from that.
    centred = residuals - np.outer(residuals.sum(axis=1), sizes / sizes.sum())
    return _flipped_p(centred, (centred**2).sum(axis=0))


def _flipped_p(centred: np.ndarray, variances: np.ndarray) -> float:
    """A wild bootstrap of the columns' squared sums, which flips the signs of a whole row at a time.

    The columns thus keep their own variances and their correlations, which shuffling would not.
    """
    varies = variances > 1e-20
    scaled = centred[centred.round(12).any(axis=1)][:, varies] / np.sqrt(variances[varies])
    if not scaled.size:
        return 1.0
    random = np.random.default_rng(0)

    def squares(signs: np.ndarray) -> np.ndarray:
        return ((signs @ scaled) ** 2).sum(axis=-1)

    drawn = (random.integers(2, size=(size, len(scaled)), dtype=bool) for size in _batches(len(scaled)))
    # In parts that stay in the processor's cache.
    flips = (1 - 2 * part.view(np.int8) for each in drawn for part in np.array_split(each, 32))
    return _p(list(map(squares, flips)), float(squares(np.ones(len(scaled)))))


def _batches(numbers_in_each: int) -> list[int]:
    size = max(1, AT_ONCE // numbers_in_each)
    return [min(size, SHUFFLES - start) for start in range(0, SHUFFLES, size)]


def _p(shuffled: list[np.ndarray], observed: float) -> float:
    return (1 + np.count_nonzero(np.concatenate(shuffled) >= observed - 1e-9)) / (1 + SHUFFLES)
