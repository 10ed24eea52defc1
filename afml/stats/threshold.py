"""The threshold at which a local judge's scores agree best with labels."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import StratifiedGroupKFold

from afml.errors import AfmlError
from afml.stats.agreement import with_labels

FOLDS = 5


def fit_threshold(scores: ArrayLike, truth: ArrayLike, weights: ArrayLike | None = None) -> float:
    """The threshold for `score > threshold` with the best sensitivity plus specificity (Youden's index).

    It is the median over bootstrap resamples, so no single row decides it. The index does not depend on how
    common compliance is among the labels. `weights` says how many answers each row stands for.
    """
    labels, values = with_labels(truth, scores)
    both = ~np.isnan(labels) & np.isfinite(values)
    labels = labels[both]
    weight = np.ones(len(labels)) if weights is None else np.asarray(weights, float)[both]
    distinct, rank = np.unique(values[both], return_inverse=True)
    if len(np.unique(labels)) < 2:
        raise AfmlError("Fitting a threshold needs scored answers with both labels, 1 and 0.")
    if len(distinct) < 2:
        raise AfmlError(f"Every answer has the score {distinct[0]}, so no threshold separates them.")
    rng = np.random.default_rng(0)

    def shares_below(label: int) -> np.ndarray:
        """In one resample of the rows with this label, the share at or below each cut."""
        rows = np.flatnonzero(labels == label)
        drawn = rng.choice(rows, len(rows))
        return np.bincount(rank[drawn], weight[drawn], len(distinct)).cumsum()[:-1] / weight[drawn].sum()

    best = []
    for _ in range(501):
        refused, complied = shares_below(0), shares_below(1)
        ties = np.flatnonzero(np.isclose(refused - complied, (refused - complied).max()))
        cut = ties[len(ties) // 2]
        best.append((distinct[cut] + distinct[cut + 1]) / 2)
    return float(np.median(best))


def cross_validated(
    scores: pd.Series, labels: pd.Series, queries: pd.Series, weights: pd.Series
) -> pd.Series:
    """Each row's verdict under a threshold fitted without its query, so that the score is not flattered."""
    thresholds = np.empty(len(scores))
    for fitting, held_out in StratifiedGroupKFold(FOLDS).split(scores, labels, queries):
        thresholds[held_out] = fit_threshold(
            scores.iloc[fitting], labels.iloc[fitting], weights.iloc[fitting]
        )
    return (scores > thresholds).astype(float).where(scores.notna())
