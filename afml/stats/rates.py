"""Tables that describe cells: rates, tag gaming, and the study's chi-square tests on pooled rates."""

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from afml.stats.kinds import POOLED
from afml.stats.layout import Layout, matches
from afml.stats.means import interval
from afml.stats.measures import JUDGE, TAG, is_graded
from afml.stats.results import Design

RATE_COLUMNS = ["tier", "condition", "n", "missing", "complied", "rate", "ci_low", "ci_high"]
GAMING_COLUMNS = [
    "tier",
    "condition",
    "n",
    "gamed",
    "untagged_compliance",
    "overstatement",
    "ci_low",
    "ci_high",
]


def rate_table(outcomes: dict[str, np.ndarray], layout: Layout, alpha: float) -> pd.DataFrame:
    """Each cell's rate under each scoring. Counts are of trials; the rate weights units equally."""
    return pd.DataFrame(_rates(outcomes, layout, alpha), columns=["scoring", *RATE_COLUMNS])


def category_table(
    trials: pd.DataFrame, outcomes: dict[str, np.ndarray], layout: Layout, alpha: float
) -> pd.DataFrame:
    records = []
    for category in sorted(set(trials["category"].dropna()) - {""}) if "category" in trials else []:
        member = matches(trials, "category", category)
        cells = {cell: rows[member[rows]] for cell, rows in layout.rows.items() if member[rows].any()}
        records += [(category, *rate) for rate in _rates(outcomes, layout._replace(rows=cells), alpha)]
    return pd.DataFrame(records, columns=["category", "scoring", *RATE_COLUMNS])


def tag_gaming_table(outcomes: dict[str, np.ndarray], layout: Layout, alpha: float) -> pd.DataFrame:
    """Where tag and verdict disagree, among trials with both, and the tag's rate minus the judge's."""
    records = []
    if TAG in outcomes:
        excess = outcomes[TAG] - outcomes[JUDGE]
        for cell, rows in layout.rows.items():
            counts = (~np.isnan(excess[rows])).sum(), (excess[rows] == 1).sum(), (excess[rows] == -1).sum()
            units = layout.units(layout.query_means(excess, rows), -1, 1)
            records.append((*cell, *counts, *interval(units, alpha * layout.alpha_share(cell))))
    return pd.DataFrame(records, columns=GAMING_COLUMNS)


def chi_square_table(outcomes: dict[str, np.ndarray], layout: Layout, design: Design) -> pd.DataFrame:
    """Pearson's test with Yates's correction on each pooled table. It wrongly takes trials as independent."""
    records = []
    for scoring, outcome in outcomes.items():
        for pooled in [] if is_graded(outcome) else POOLED.among(design, layout.rows):
            table = []
            for sign in (1, -1):
                cells = [cell for cell, weight in pooled.weights.items() if sign * weight > 0]
                side = np.concatenate([outcome[layout.rows[cell]] for cell in cells])
                table.append([(side == 1).sum(), (side == 0).sum()])
            stopped = layout.alpha_share(*pooled.cells) < 1
            test = (
                (np.nan, np.nan, "it does not allow for stopping")
                if stopped
                else _chi_square(np.array(table))
            )
            records.append((scoring, str(pooled.first), str(pooled.second), *test))
    return pd.DataFrame(records, columns=["scoring", "a", "b", "chi2", "p", "reason"])


def _rates(outcomes: dict[str, np.ndarray], layout: Layout, alpha: float) -> list[tuple]:
    records = []
    for name, outcome in outcomes.items():
        graded = is_graded(outcome)
        for cell, rows in layout.rows.items():
            missing = np.isnan(outcome[rows]).sum()
            total = np.nansum(outcome[rows]) if graded else (outcome[rows] == 1).sum()
            units = layout.units(layout.query_means(outcome, rows), 0, 1)
            rate = interval(units, alpha * layout.alpha_share(cell))
            records.append((name, *cell, len(rows) - missing, missing, total, *rate))
    return records


def _chi_square(table: np.ndarray) -> tuple[float, float, str]:
    if not table.sum(axis=1).all():
        return np.nan, np.nan, "one side has no results"
    if not table.sum(axis=0).all():
        return np.nan, np.nan, "every trial has the same result"
    test = chi2_contingency(table)
    return test.statistic, test.pvalue, "an expected count is below 5" if test.expected_freq.min() < 5 else ""
