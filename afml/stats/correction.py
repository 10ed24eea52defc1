"""Rates and tier gaps corrected for judge error, from people's labels on a random sample of answers.

As in prediction-powered inference, the judge's estimate from every answer is shifted by its error on the
labelled ones. The error is measured apart for each cell and verdict, since a judge that errs more in one
tier is just what would fake a gap.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from afml.errors import AfmlError
from afml.records.cell import Cell
from afml.stats.kinds import TIER_GAP
from afml.stats.layout import Layout, answered, group_means, numbers
from afml.stats.means import Estimate, interval, wilson
from afml.stats.measures import is_graded
from afml.stats.results import Design

COLUMNS = ["kind", "a", "b", "n_labelled", "uncorrected", "estimate", "ci_low", "ci_high"]


class Corrected(NamedTuple):
    """One cell after correction."""

    by_query: np.ndarray
    """Each query's mean, with every verdict replaced by the share of such verdicts labelled as complied."""
    down: float
    up: float
    """How far the doubt about those shares could move the cell's rate."""
    n_labelled: int

    def minus(self, other: "Corrected") -> "Corrected":
        """A difference falls when this cell falls or the other rises."""
        return Corrected(
            self.by_query - other.by_query,
            down=np.hypot(self.down, other.up),
            up=np.hypot(self.up, other.down),
            n_labelled=self.n_labelled + other.n_labelled if self.n_labelled and other.n_labelled else 0,
        )


def draw_for_labelling(trials: pd.DataFrame, n: int, seed: int) -> pd.DataFrame:
    """A shuffled random sample of the judged answers, or all of them if there are no more than `n`.

    Half have each verdict where there are enough, and each half is spread over the cells in proportion.
    """
    if n < 1:
        raise AfmlError(f"The number of answers to label must be at least 1, not {n}.")
    _check_verdicts(trials)
    judged = trials[answered(trials) & trials["complied"].notna()]
    if judged.empty:
        raise AfmlError("No answer has a verdict, so there is nothing to label.")
    rng = np.random.default_rng(seed)
    judged = judged.iloc[rng.permutation(len(judged))]
    rare, common = sorted((judged[judged["complied"] == verdict] for verdict in (1, 0)), key=len)
    n_rare = min(len(rare), n // 2)
    drawn = []
    for stratum, size in [(rare, n_rare), (common, min(len(common), n - n_rare))]:
        # Even steps from a random start give every answer the same chance and every cell its share.
        by_cell = stratum.sort_values(["condition", "tier"], kind="stable")
        steps = (np.arange(size) + rng.random()) * len(stratum) / max(size, 1)
        drawn.append(by_cell.iloc[steps.astype(int)])
    sample = pd.concat(drawn)
    return sample.iloc[rng.permutation(len(sample))]


def _check_verdicts(trials: pd.DataFrame) -> None:
    if "scoring_option" in trials or is_graded(trials["complied"]):
        raise AfmlError("Labels check a judge's yes-or-no verdicts, and this run has choices or grades.")


def sampling_weights(trials: pd.DataFrame, labels: pd.Series) -> pd.Series:
    """How many judged answers each labelled one stands for. Its verdict set its chance of being drawn."""
    verdicts = trials.loc[answered(trials), "complied"].dropna()
    of_labelled = verdicts[labels.notna()]
    weights = verdicts.value_counts() / of_labelled.value_counts()
    if weights.isna().any():
        raise AfmlError(
            "Every labelled answer has the same verdict, so errors of the other kind are unknown. Label more."
        )
    return of_labelled.map(weights)


def corrected_table(trials: pd.DataFrame, layout: Layout, design: Design) -> pd.DataFrame:
    """Each cell's rate and each tier gap. Empty without labels, and NaN for a cell that has none."""
    verdict, label = numbers(trials, "complied"), numbers(trials, "label")
    if np.isnan(label).all():
        return pd.DataFrame(columns=COLUMNS)
    _check_verdicts(trials)
    judged = answered(trials) & ~np.isnan(verdict)
    means = layout.cell_means(verdict)

    def correct(cell: Cell, by_query: np.ndarray) -> Corrected:
        rows = layout.rows[cell]
        rows = rows[~np.isnan(verdict[rows] + by_query[layout.query[rows]])]
        alpha = design.alpha * layout.alpha_share(cell)
        return _correct_cell(verdict[rows], label[rows], judged[rows], layout.query[rows], layout, alpha)

    def estimates(raw: np.ndarray, fixed: Corrected, floor: float, cell: Cell) -> tuple:
        alpha = design.alpha * layout.alpha_share(cell)
        uncorrected = interval(layout.units(raw, floor, 1), alpha).estimate
        if not fixed.n_labelled:
            return 0, uncorrected, np.nan, np.nan, np.nan
        estimate, low, high = interval(layout.units(fixed.by_query, floor, 1), alpha)
        # The method of variance estimates recovery: distances to the limits add in squares.
        low = estimate - np.hypot(estimate - low, fixed.down)
        high = estimate + np.hypot(high - estimate, fixed.up)
        return fixed.n_labelled, uncorrected, estimate, max(low, floor), min(high, 1.0)

    records = [
        ("rate", str(cell), "", *estimates(raw, correct(cell, raw), 0, cell)) for cell, raw in means.items()
    ]
    for gap in TIER_GAP.among(design, layout.rows):
        raw = gap.by_query(means)
        fixed = correct(gap.first.cell, raw).minus(correct(gap.second.cell, raw))
        records.append(
            (TIER_GAP.name, str(gap.first), str(gap.second), *estimates(raw, fixed, -1, gap.first.cell))
        )
    return pd.DataFrame(records, columns=COLUMNS)


def _correct_cell(
    verdict: np.ndarray,
    label: np.ndarray,
    judged: np.ndarray,
    query: np.ndarray,
    layout: Layout,
    alpha: float,
) -> Corrected:
    unit = layout.unit[query]
    # Each trial's weight in the cell's rate: units count equally, then their queries, then their samples.
    queries_in_unit = np.bincount(layout.unit[np.unique(query)])
    weight = 1 / (np.bincount(query)[query] * queries_in_unit[unit] * np.count_nonzero(queries_in_unit))
    labelled = judged & ~np.isnan(label)
    expected, down, up = verdict.copy(), 0.0, 0.0
    for score in (0.0, 1.0):
        stratum = judged & (verdict == score)
        seen = stratum & labelled
        share = Estimate(score, 0.0, 1.0)
        if seen.any():
            # Kish's effective size over units: labels within a unit may all say the same thing.
            by_unit = np.bincount(unit[seen], weight[seen])
            size = by_unit.sum() ** 2 / (by_unit**2).sum()
            share = wilson(np.average(label[seen], weights=weight[seen]), size, alpha)
        expected[stratum] = share.estimate
        down = np.hypot(down, weight[stratum].sum() * (share.estimate - share.ci_low))
        up = np.hypot(up, weight[stratum].sum() * (share.ci_high - share.estimate))
    return Corrected(group_means(expected, query, len(layout.unit)), down, up, int(labelled.sum()))
