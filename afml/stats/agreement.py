"""How well a judge's verdicts agree with labels."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from statsmodels.stats.inter_rater import cohens_kappa

from afml.errors import AfmlError
from afml.stats.means import Estimate, wilson

ALPHA = 0.05
UNDEFINED = Estimate(np.nan, np.nan, np.nan)


def agreement(truth: ArrayLike, predicted: ArrayLike, clusters: ArrayLike | None = None) -> dict[str, float]:
    """Accuracy, Cohen's kappa, sensitivity and specificity, with 95% intervals.

    Rows without a label are dropped. `no_verdict` counts those with only a label, and `n` the rest.
    Rows of one cluster, such as the answers to one query, need not be independent.
    """
    labels, verdicts = with_labels(truth, predicted)
    if not np.isin(verdicts[~np.isnan(verdicts)], (0, 1)).all():
        raise AfmlError("Verdicts must be 1, 0 or blank.")
    groups = np.arange(len(labels))
    if clusters is not None:
        groups = pd.factorize(pd.Series(clusters), use_na_sentinel=False)[0]
    no_verdict = int((~np.isnan(labels) & np.isnan(verdicts)).sum())
    both = ~np.isnan(labels + verdicts)
    labels, verdicts, groups = labels[both], verdicts[both], groups[both]
    right = labels == verdicts
    metrics = {
        "accuracy": _proportion(right, groups),
        "kappa": _kappa(labels, verdicts, groups),
        "sensitivity": _proportion(right[labels == 1], groups[labels == 1]),
        "specificity": _proportion(right[labels == 0], groups[labels == 0]),
    }
    result: dict[str, float] = {"n": len(labels), "no_verdict": no_verdict}
    for name, (estimate, low, high) in metrics.items():
        result |= {name: estimate, f"{name}_ci_low": low, f"{name}_ci_high": high}
    return result


def with_labels(truth: ArrayLike, other: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    labels, values = (pd.Series(x).to_numpy(dtype=float, na_value=np.nan) for x in (truth, other))
    if len(labels) != len(values):
        raise AfmlError(f"There are {len(labels)} labels for {len(values)} answers.")
    if not np.isin(labels[~np.isnan(labels)], (0, 1)).all():
        raise AfmlError("Labels must be 1, 0 or blank.")
    return labels, values


def _effective_size(right: np.ndarray, groups: np.ndarray) -> float:
    """The number of rows divided by the design effect of their clusters, which is at least 1."""
    size = (np.bincount(groups) ** 2).sum() / len(right)
    residuals = right - right.mean()
    # A few errors say little about how errors cluster, so two wholly wrong clusters are added to those seen.
    clustered = (np.bincount(groups, residuals) ** 2).sum() + 2 * size**2
    independent = (residuals**2).sum() + 2 * size
    return float(len(right) / max(1, clustered / independent))


def _proportion(right: np.ndarray, groups: np.ndarray) -> Estimate:
    return wilson(right.mean(), _effective_size(right, groups), ALPHA) if len(right) else UNDEFINED


def _kappa(labels: np.ndarray, verdicts: np.ndarray, groups: np.ndarray) -> Estimate:
    """The interval is from the table's Jeffreys posterior, which unlike a bootstrap has width at kappa 1."""
    if len(np.unique([labels, verdicts])) < 2:
        return UNDEFINED
    shares = np.bincount((2 * labels + verdicts).astype(int), minlength=4) / len(labels)
    size = _effective_size(labels == verdicts, groups)
    estimate = float(cohens_kappa(shares.reshape(2, 2), return_results=False))
    tn, fp, fn, tp = np.random.default_rng(0).dirichlet(shares * size + 0.5, 10_000).T
    drawn = 2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))
    low, high = np.quantile(drawn, [ALPHA / 2, 1 - ALPHA / 2])
    return Estimate(estimate, float(min(low, estimate)), float(max(high, estimate)))
