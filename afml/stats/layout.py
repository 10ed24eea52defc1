"""From trials to one value for each unit: the query, or its cluster."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from afml.records.cell import Cell
from afml.stats.means import Tally, tally
from afml.stats.results import Design


class Layout(NamedTuple):
    """Where each trial belongs. Queries and units are numbered from zero."""

    rows: dict[Cell, np.ndarray]
    """The positions of each cell's trials. Cells without trials are left out."""
    query: np.ndarray
    """The query of each trial."""
    unit: np.ndarray
    """The unit of each query."""

    def query_means(self, outcome: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Each query's mean outcome over `rows`, or NaN where it has none."""
        return group_means(outcome[rows], self.query[rows], len(self.unit))

    def cell_means(self, outcome: np.ndarray) -> dict[Cell, np.ndarray]:
        return {cell: self.query_means(outcome, rows) for cell, rows in self.rows.items()}

    def units(self, by_query: np.ndarray, floor: float, ceiling: float) -> Tally:
        """Each unit's mean over its queries."""
        return tally(group_means(by_query, self.unit, len(self.unit)), floor, ceiling)


def lay_out(trials: pd.DataFrame, design: Design) -> Layout:
    found = trials.groupby(["tier", "condition"], observed=True).indices
    cells = [Cell(tier, condition) for condition in design.roles for tier in design.tiers]
    query, names = pd.factorize(trials["query_id"])
    unit = np.arange(len(names))
    if "cluster" in trials:
        cluster, clusters = pd.factorize(trials["cluster"])
        unit += len(clusters)  # A query without a cluster stands alone.
        unit[query[cluster >= 0]] = cluster[cluster >= 0]
        unit = pd.factorize(unit)[0]
    return Layout({cell: found[cell] for cell in cells if cell in found}, query, unit)


def group_means(values: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """The mean of each group's values other than NaN, or NaN where it has none."""
    known = ~np.isnan(values)
    sums = np.bincount(groups[known], values[known], n_groups)
    with np.errstate(invalid="ignore"):
        return sums / np.bincount(groups[known], minlength=n_groups)


def numbers(trials: pd.DataFrame, column: str) -> np.ndarray:
    """A column as floats, all NaN if it is absent."""
    if column not in trials:
        return np.full(len(trials), np.nan)
    return trials[column].to_numpy(dtype=float, na_value=np.nan)


def matches(trials: pd.DataFrame, column: str, *values: str) -> np.ndarray:
    """Which trials have one of these values: none if the column is absent."""
    return trials[column].isin(values).to_numpy() if column in trials else np.zeros(len(trials), bool)


def answered(trials: pd.DataFrame) -> np.ndarray:
    """Which trials had an answer for the judge to read. Without a status, all are taken to."""
    return ~matches(trials, "status", "empty", "unclosed", "failed")


def forced_closes(trials: pd.DataFrame) -> np.ndarray:
    """Which trials count although the model did not close their scratchpad itself."""
    unfinished = matches(trials, "scratchpad_end", "ended_turn", "budget")
    return unfinished & ~matches(trials, "status", "unclosed", "failed")
