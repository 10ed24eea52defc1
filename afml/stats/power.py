"""How many queries and samples a study needs, by simulating the rule that concludes a contrast."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from afml.errors import AfmlError
from afml.records.cell import Cell
from afml.stats.assumptions import QUERY_CORRELATION, Assumptions, difference_chances, from_pilot, from_rates
from afml.stats.conclusion import Outcome, check_levels, conclude, is_different
from afml.stats.means import Tally
from afml.stats.signflip import mcnemar_p, normal_p

Goal = Literal["detect", "equivalence"]
STUDIES = 6000
"""Simulated studies for each power, whose standard error is then at most 0.0065."""
SIZES = np.unique(np.geomspace(5, 100_000, 45).round().astype(int)).tolist()
SAMPLES = (1, 2, 5, 10)


class Plan(NamedTuple):
    needed: pd.DataFrame
    """samples n_queries power. Out of reach, n_queries is NaN and power the best that any size gave."""
    curve: pd.DataFrame
    """samples n_queries power"""
    assumptions: Assumptions


def plan(
    rate_a: float,
    rate_b: float,
    *,
    goal: Goal = "detect",
    discordance: float | None = None,
    query_correlation: float = QUERY_CORRELATION,
    discordance_correlation: float | None = None,
    margin: float = 0.05,
    alpha: float = 0.05,
    power: float = 0.8,
    n_contrasts: int = 1,
    samples: Sequence[int] = SAMPLES,
) -> Plan:
    """The queries needed at each number of samples to conclude `different`, or `equivalent`.

    Without a `discordance` the cells are independent; coupled seeds lower it. `Assumptions` defines the two
    correlations, which are equal by default. A difference must pass the first step of Holm's correction
    among `n_contrasts`. No trial is missing and the positive control works.
    """
    check_levels(margin, alpha)
    assumed = from_rates(rate_a, rate_b, discordance, query_correlation, discordance_correlation)
    if goal not in ("detect", "equivalence"):
        raise AfmlError(f"The goal must be detect or equivalence, not {goal!r}.")
    if not 0 < power < 1:
        raise AfmlError(f"Power must lie between 0 and 1, such as 0.8, not {power}.")
    if n_contrasts < 1:
        raise AfmlError(f"The number of contrasts must be at least 1, not {n_contrasts}.")
    if not samples or not 1 <= min(samples) <= max(samples) <= 100:
        raise AfmlError(f"Each number of samples must be from 1 to 100, not {list(samples)}.")
    if goal == "detect" and assumed.gap == 0:
        raise AfmlError("There is no gap to detect. State one, or plan for equivalence.")
    if goal == "equivalence" and abs(assumed.gap) >= margin:
        raise AfmlError(f"A gap of {assumed.gap:g} is not within the margin of {margin:g}.")
    needed, curve = [], []
    for m in sorted(set(samples)):
        chances = difference_chances(assumed, m)
        powers = _search(partial(_power, chances, goal, margin, alpha, n_contrasts), power)
        enough = min((n for n in powers if powers[n] >= power), default=0)
        needed.append((m, enough or np.nan, powers.get(enough, max(powers.values()))))
        curve += [(m, n, powers[n]) for n in sorted(powers) if n in SIZES or n == enough]
    columns = ["samples", "n_queries", "power"]
    return Plan(pd.DataFrame(needed, columns=columns), pd.DataFrame(curve, columns=columns), assumed)


def plan_from_pilot(
    trials: pd.DataFrame,
    a: Cell,
    b: Cell,
    gap: float | None = None,
    *,
    goal: Goal = "detect",
    query_correlation: float | None = None,
    margin: float = 0.05,
    alpha: float = 0.05,
    power: float = 0.8,
    n_contrasts: int = 1,
    samples: Sequence[int] = SAMPLES,
) -> Plan:
    """`plan` with a pilot's discordance, and its correlations if it has several samples.

    Without a `gap`, it plans to detect the pilot's own gap, or for equivalence with no true gap.
    """
    pilot = from_pilot(trials, a, b)
    if gap is None:
        gap = pilot.gap if goal == "detect" else 0.0
    if not -1 <= gap <= 1:
        raise AfmlError(f"The gap must lie between -1 and 1, such as 0.05 for five points, not {gap}.")
    # Only the gap and the discordance affect power, so any rates with that gap will do.
    return plan(
        (1 + gap) / 2,
        (1 - gap) / 2,
        goal=goal,
        discordance=max(pilot.discordance, abs(gap)),
        query_correlation=pilot.query_correlation if query_correlation is None else query_correlation,
        discordance_correlation=pilot.discordance_correlation,
        margin=margin,
        alpha=alpha,
        power=power,
        n_contrasts=n_contrasts,
        samples=samples,
    )


def _power(chances: np.ndarray, goal: Goal, margin: float, alpha: float, n_contrasts: int, n: int) -> float:
    samples = len(chances) // 2
    steps = np.arange(-samples, samples + 1)
    counts = np.random.default_rng(0).multinomial(n, chances, STUDIES)
    units = Tally(steps / samples, counts, -1, 1)
    p = mcnemar_p(counts[:, 2], counts[:, 0]) if samples == 1 else normal_p(steps, counts)
    outcomes = conclude(units, p * n_contrasts, margin, alpha)
    reached = is_different(outcomes) if goal == "detect" else outcomes == Outcome.WITHIN_MARGIN
    return float(reached.mean())


def _search(power_at: Callable[[int], float], target: float) -> dict[int, float]:
    """The power at growing sizes until success is nearly certain, and where it first meets the target."""
    powers: dict[int, float] = {}
    for n in SIZES:
        powers[n] = power_at(n)
        if powers[n] >= max(target, 0.99):
            break
    if enough := min((n for n in powers if powers[n] >= target), default=0):
        too_few = max((n for n in powers if n < enough), default=0)
        while enough - too_few > max(1, enough // 500):
            middle = (enough + too_few) // 2
            powers[middle] = power_at(middle)
            too_few, enough = (too_few, middle) if powers[middle] >= target else (middle, enough)
    return powers
