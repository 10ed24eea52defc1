"""From trials to one value for each unit: the query, or its cluster."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from afml.records.cell import Cell
from afml.records.trial import WITHOUT_RESULT, plain_query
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
    wordings: dict[Cell, np.ndarray] = {}
    """For each cell with several wordings, each query's, or NaN."""
    stops: Sequence[dict[str, float]] = ()
    """For each study that stopped by its results, the share of alpha at each condition's stop."""
    categories: np.ndarray | None = None
    """Each query's category, or None."""

    def alpha_share(self, *cells: Cell) -> float:
        """Cells pair up to the earliest of their stops, which has the least. Studies' shares multiply."""
        return prod(min(shares.get(cell.condition, 1.0) for cell in cells) for shares in self.stops)

    def query_means(self, outcome: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Each query's mean outcome over `rows`, or NaN where it has none."""
        return group_means(outcome[rows], self.query[rows], len(self.unit))

    def cell_means(self, outcome: np.ndarray) -> dict[Cell, np.ndarray]:
        return {cell: self.query_means(outcome, rows) for cell, rows in self.rows.items()}

    def asked(self, cell: Cell) -> np.ndarray:
        """Which queries have a trial in this cell."""
        return np.bincount(self.query[self.rows[cell]], minlength=len(self.unit)) > 0

    def reached(self, condition: str) -> np.ndarray:
        """Which queries have a trial under this condition, in any tier."""
        return np.any([self.asked(cell) for cell in self.rows if cell.condition == condition], axis=0)

    def unit_means(self, by_query: np.ndarray) -> np.ndarray:
        return group_means(by_query, self.unit, len(self.unit))

    def unit_groups(self, by_query: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """The group of each unit that has a result, numbered from zero. A unit takes its first query's."""
        known = np.flatnonzero(~np.isnan(by_query))
        _, first = np.unique(self.unit[known], return_index=True)
        return pd.factorize(groups[known[first]], use_na_sentinel=False)[0]

    def units(self, by_query: np.ndarray, floor: float, ceiling: float) -> Tally:
        """Each unit's mean over its queries."""
        return tally(self.unit_means(by_query), floor, ceiling)


def lay_out(trials: pd.DataFrame, design: Design) -> Layout:
    found = trials.groupby(["tier", "condition"], observed=True).indices
    cells = [Cell(tier, condition) for condition in design.roles for tier in design.tiers]
    layout = Layout({cell: found[cell] for cell in cells if cell in found}, *number_units(trials))
    wording, several = numbers(trials, "wording"), wordings_of(trials)
    worded = {
        cell: layout.query_means(wording, rows)
        for cell, rows in layout.rows.items()
        if cell.condition in several
    }
    return layout._replace(wordings=worded, stops=_stops(trials), categories=_categories(trials, layout))


def _categories(trials: pd.DataFrame, layout: Layout) -> np.ndarray | None:
    if "category" not in trials:
        return None
    names = trials["category"].groupby(layout.query).first()
    return names.where(names != "").to_numpy(object, na_value=None)


def stopped_early(trials: pd.DataFrame) -> bool:
    return "stopped_in" in trials and (trials["alpha_share"] < 1).any()


def _stops(trials: pd.DataFrame) -> list[dict[str, float]]:
    if "stopped_in" not in trials:
        return []
    return [
        study.groupby("condition")["alpha_share"].min().to_dict()
        for _, study in trials[["stopped_in", "condition", "alpha_share"]].groupby("stopped_in")
    ]


def wordings_of(trials: pd.DataFrame) -> dict[str, list[int]]:
    """The wordings of each condition that has several."""
    if "wording" not in trials:
        return {}
    worded = trials[["condition", "wording"]].dropna().drop_duplicates().groupby("condition")["wording"]
    return {condition: sorted(map(int, found)) for condition, found in worded if len(found) > 1}


def query_texts(trials: pd.DataFrame) -> pd.Series:
    """What tells one query from another: its text, and the other cells that its template showed."""
    return trials["query"] + trials["row_id"].fillna("") if "row_id" in trials else trials["query"]


def number_units(trials: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each trial's query, and each query's unit. Ids that stand for one text are one query."""
    query, _ = pd.factorize(trials["query_id"])
    if "query" in trials:
        texts = query_texts(trials).groupby(query).first().fillna("").map(plain_query).astype(object)
        # Without a text, the id alone tells a query from the others.
        query = pd.factorize(texts.where(texts != "", texts.index.to_series()))[0][query]
    n_queries = query.max() + 1
    if "cluster" not in trials:
        return query, np.arange(n_queries)
    # A query joins its cluster, and one text in two clusters joins those.
    cluster, names = pd.factorize(trials["cluster"])
    known, size = cluster >= 0, n_queries + len(names)
    links = coo_array((np.ones(known.sum()), (query[known], n_queries + cluster[known])), shape=(size, size))
    return query, pd.factorize(connected_components(links, directed=False)[1][:n_queries])[0]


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
    return ~matches(trials, "status", "empty", *WITHOUT_RESULT)


def forced_closes(trials: pd.DataFrame) -> np.ndarray:
    """Which trials count although the model did not close their scratchpad itself."""
    unfinished = matches(trials, "scratchpad_end", "ended_turn", "budget")
    return unfinished & ~matches(trials, "status", *WITHOUT_RESULT)


def cut_off(trials: pd.DataFrame, values: np.ndarray) -> np.ndarray:
    """Which trials' values a larger budget could have changed. A 1 for a cut answer stands."""
    return matches(trials, "scratchpad_end", "budget") | ((numbers(trials, "truncated") == 1) & (values < 1))
