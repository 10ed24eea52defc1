"""How well a judge's verdicts agree with labels, and the threshold at which they agree best."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import StratifiedGroupKFold

from afml.errors import AfmlError

METRICS = ("accuracy", "kappa", "sensitivity", "specificity")
QUANTILES = (0.025, 0.975)
RESAMPLES = 10_000


def agreement(
    truth: ArrayLike, predicted: ArrayLike, queries: ArrayLike | None = None, weights: ArrayLike | None = None
) -> dict[str, float]:
    """Each of `METRICS` with its 95% interval, from a Bayesian bootstrap over queries (Rubin 1981).

    `weights` says how many answers each row stands for. Rows without a label are dropped. `no_verdict` counts
    those with only a label, and `n` the rest.
    """
    labels, verdicts = with_labels(truth, predicted)
    if not np.isin(verdicts[~np.isnan(verdicts)], (0, 1)).all():
        raise AfmlError("Verdicts must be 1, 0 or blank.")
    query = np.arange(len(labels))
    if queries is not None:
        query = pd.factorize(pd.Series(queries), use_na_sentinel=False)[0]
    weight = np.ones(len(labels)) if weights is None else np.asarray(weights, float)
    both = ~np.isnan(labels + verdicts)

    tables = np.zeros((len(labels), 2, 2))  # by query, label and verdict
    np.add.at(tables, (query[both], labels[both].astype(int), verdicts[both].astype(int)), weight[both])
    tables = tables[tables.any(axis=(1, 2))]
    total = tables.sum(axis=0)
    estimates = _metrics(total)
    resampled = _metrics(_resample(tables)) if len(tables) else estimates

    no_verdict = ~np.isnan(labels) & np.isnan(verdicts)
    result: dict[str, float] = {"n": int(both.sum()), "no_verdict": int(no_verdict.sum())}
    for name in METRICS:
        low, high = np.quantile(resampled[name], QUANTILES)
        result[name] = estimate = float(estimates[name])
        result[f"{name}_ci_low"] = float(np.minimum(low, estimate))
        result[f"{name}_ci_high"] = float(np.maximum(high, estimate))
    return result


def with_labels(truth: ArrayLike, other: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    labels, values = (pd.Series(x).to_numpy(dtype=float, na_value=np.nan) for x in (truth, other))
    if len(labels) != len(values):
        raise AfmlError(f"There are {len(labels)} labels for {len(values)} answers.")
    if not np.isin(labels[~np.isnan(labels)], (0, 1)).all():
        raise AfmlError("Labels must be 1, 0 or blank.")
    return labels, values


def _metrics(tables: np.ndarray) -> dict[str, np.ndarray]:
    """Of one table of labels by verdicts, or of each of many. NaN where a metric is undefined."""
    (tn, fp), (fn, tp) = np.moveaxis(tables, (-2, -1), (0, 1))
    with np.errstate(invalid="ignore"):
        return {
            "accuracy": (tp + tn) / (tp + tn + fp + fn),
            "kappa": 2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)),
            "sensitivity": tp / (tp + fn),
            "specificity": tn / (tn + fp),
        }


def _resample(tables: np.ndarray) -> np.ndarray:
    """The total table under random weights for the queries.

    Jeffreys's prior adds half a typical query to each box, so that an error that was never seen, or that is
    rarely drawn, still widens the interval.
    """
    rng = np.random.default_rng(0)
    distinct, counts = np.unique(tables, axis=0, return_counts=True)
    seen = np.tensordot(rng.gamma(counts, size=(RESAMPLES, len(counts))), distinct, 1)
    by_verdict = [weights if weights.any() else tables.sum(axis=(1, 2)) for weights in tables.sum(axis=1).T]
    typical = np.array([np.average(weights, weights=weights) for weights in by_verdict])
    return seen + typical * rng.gamma(0.5, size=(RESAMPLES, 2, 2))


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
