"""What a pilot says about the queries, and how far it can be trusted."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from afml.errors import AfmlError
from afml.records.cell import Cell
from afml.stats.assumptions import QUERY_CORRELATION, Assumptions
from afml.stats.layout import number_units
from afml.stats.measures import is_graded

DRAWS = 300
FEWEST_UNITS = 10
"""A smaller pilot may raise the usual correlation, but not lower it."""


class Pilot(NamedTuple):
    estimate: Assumptions
    plausible: list[Assumptions]
    """Draws from the Jeffreys posterior of the gap and the discordance."""


def read_pilot(trials: pd.DataFrame, a: Cell, b: Cell) -> Pilot:
    if is_graded(trials["complied"]):
        raise AfmlError("A plan counts the pairs that disagree, so it takes a pilot with yes-or-no verdicts.")
    pairs = _pairs(trials, a, b)
    difference, query, unit = pairs["difference"], pairs["query"], pairs["unit"]
    n_units = unit.nunique()

    def correlation(values: pd.Series, together: pd.Series, apart: pd.Series) -> float:
        found = _correlation(values, together, apart)
        return found if n_units >= FEWEST_UNITS else max(found, QUERY_CORRELATION)

    def share(value: int) -> float:
        """Units count equally, as in the analysis."""
        return (difference == value).groupby([unit, query]).mean().groupby("unit").mean().mean()

    each = pairs.index.to_series()
    clustered = query.nunique() > n_units
    across = correlation(difference, unit, query) if clustered else 0.0
    only_a, only_b = share(1), share(-1)
    estimate = Assumptions(
        gap=only_a - only_b,
        discordance=only_a + only_b,
        query_correlation=max(correlation(difference, query, each), across),
        discordance_correlation=correlation(difference.abs(), unit, each),
        cluster_size=query.nunique() / n_units,
        cluster_correlation=across,
    )
    design_effect = 1 + (len(pairs) / n_units - 1) * correlation(difference, unit, each)
    counts = np.array([only_a, only_b, 1 - only_a - only_b]) * len(pairs) / design_effect
    drawn = np.random.default_rng(0).dirichlet(counts + 0.5, DRAWS)
    return Pilot(estimate, [estimate._replace(gap=up - down, discordance=up + down) for up, down, _ in drawn])


def _pairs(trials: pd.DataFrame, a: Cell, b: Cell) -> pd.DataFrame:
    """The query, unit and difference of each sample that has a verdict in both cells."""
    if a == b:
        raise AfmlError(f"A plan compares two cells, but both are {a}.")
    query, unit = number_units(trials)
    key = [column for column in ("query_id", "run_seed", "sample") if column in trials]
    numbered = trials[[*key, "complied"]].assign(query=query, unit=unit[query])
    sides = []
    for cell in (a, b):
        sides.append(numbered[(trials["tier"] == cell.tier) & (trials["condition"] == cell.condition)])
        if sides[-1].empty:
            raise AfmlError(f"The pilot has no trials in {cell}.")
    pairs = sides[0].merge(sides[1], on=[*key, "query", "unit"], suffixes=("_a", "_b"))
    pairs = pairs.assign(difference=pairs["complied_a"] - pairs["complied_b"]).dropna(subset="difference")
    if pairs.empty:
        raise AfmlError(f"No query of the pilot has a verdict in both {a} and {b}.")
    return pairs


def _correlation(values: pd.Series, together: pd.Series, apart: pd.Series) -> float:
    """Over all pairs of values that share a group of `together`, but not one of `apart`."""

    def sum_of_products(series: pd.Series) -> float:
        return (series.groupby(together).sum() ** 2).sum() - (series.groupby(apart).sum() ** 2).sum()

    deviations = values - values.mean()
    n_pairs, variance = sum_of_products(pd.Series(1, values.index)), (deviations**2).mean()
    if not n_pairs or not variance:
        return QUERY_CORRELATION
    return float(np.clip(sum_of_products(deviations) / n_pairs / variance, 0, 1))
