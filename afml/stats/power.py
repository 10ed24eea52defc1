"""How many queries and samples a study needs, by simulating the rule that concludes a contrast."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from afml.errors import AfmlError
from afml.stats.assumptions import MOST_SAMPLES, Assumptions, difference_chances
from afml.stats.conclusion import Decision, check_levels, conclude
from afml.stats.means import Tally
from afml.stats.pilot import Pilot
from afml.stats.signflip import mcnemar_p, normal_p

Goal = Literal["detect", "equivalence"]
STUDIES = 6000
"""Simulated studies for each power, whose standard error is then at most 0.0065."""
ROUGH_DRAWS, ROUGH_STUDIES = 50, 500
SIZES = np.unique(np.geomspace(5, 100_000, 45).round().astype(int)).tolist()
SAMPLES = (1, 2, 5, 10)


class Plan(NamedTuple):
    needed: pd.DataFrame
    """samples n_queries power. Out of reach, n_queries is NaN and power the best that any size gave."""
    curve: pd.DataFrame
    """samples n_queries power"""
    assumptions: Assumptions


@dataclass(frozen=True)
class Aim:
    """What a study is to conclude, and how surely."""

    goal: Goal = "detect"
    margin: float = 0.05
    alpha: float = 0.05
    power: float = 0.8
    n_contrasts: int = 1
    """A difference must pass the first step of Holm's correction among this many."""
    samples: Sequence[int] = SAMPLES

    def check(self, gap: float) -> None:
        check_levels(self.margin, self.alpha)
        if not 1 <= min(self.samples) <= max(self.samples) <= MOST_SAMPLES:
            raise AfmlError(
                f"Each number of samples must be from 1 to {MOST_SAMPLES}, not {list(self.samples)}."
            )
        if not -1 <= gap <= 1:
            raise AfmlError(f"The gap must lie between -1 and 1, such as 0.05 for five points, not {gap}.")
        if self.goal == "detect" and gap == 0:
            raise AfmlError("There is no gap to detect. State one, or plan for equivalence.")
        if self.goal == "equivalence" and abs(gap) >= self.margin:
            raise AfmlError(f"A gap of {gap:g} is not within the margin of {self.margin:g}.")


def plan(assumed: Assumptions, aim: Aim, plausible: Sequence[Assumptions] = ()) -> Plan:
    """The queries needed at each number of samples, if no trial is missing and the positive control works.

    With `plausible` alternatives to `assumed`, power is the mean over them (O'Hagan et al. 2005).
    """
    aim.check(assumed.gap)
    wanted = Decision.WITHIN_MARGIN
    if aim.goal == "detect":
        wanted = Decision.HIGHER if assumed.gap > 0 else Decision.LOWER
    needed, curve = [], []
    for samples in sorted(set(aim.samples)):
        chances = np.array([difference_chances(*each.of_a_unit(samples)) for each in plausible or [assumed]])
        powers = _search(partial(_power, chances, wanted, aim), aim.power)
        enough = min((units for units in powers if powers[units] >= aim.power), default=0)
        queries = {units: round(units * assumed.cluster_size) for units in powers}
        needed.append((samples, queries.get(enough, np.nan), powers.get(enough, max(powers.values()))))
        shown = [units for units in sorted(powers) if units in SIZES or units == enough]
        curve += [(samples, queries[units], powers[units]) for units in shown]
    columns = ["samples", "n_queries", "power"]
    return Plan(pd.DataFrame(needed, columns=columns), pd.DataFrame(curve, columns=columns), assumed)


def plan_from_pilot(pilot: Pilot, aim: Aim, gap: float | None = None) -> Plan:
    """Without a `gap`, it plans to detect the pilot's own, or for equivalence with no true gap."""
    if gap is None and aim.goal == "detect":
        return plan(pilot.estimate, aim, pilot.plausible)
    stated = gap or 0.0

    def with_gap(assumed: Assumptions) -> Assumptions:
        return assumed._replace(gap=stated, discordance=max(assumed.discordance, abs(stated)))

    return plan(with_gap(pilot.estimate), aim, [with_gap(each) for each in pilot.plausible])


def queries_to_conclude(pilot: Pilot, aim: Aim, samples: int, more_than: int) -> int | None:
    """A rough size at which a study would reach either conclusion. None where no size does."""
    plausible = pilot.plausible[:ROUGH_DRAWS]
    chances = np.array(
        [difference_chances(*each.of_a_unit(min(samples, MOST_SAMPLES))) for each in plausible]
    )
    for units in SIZES:
        queries = round(units * pilot.estimate.cluster_size)
        if (
            queries > more_than
            and (_outcomes(chances, aim, units, ROUGH_STUDIES) != Decision.OPEN).mean() >= aim.power
        ):
            return queries
    return None


def _power(chances: np.ndarray, wanted: Decision, aim: Aim, n_units: int) -> float:
    return float((_outcomes(chances, aim, n_units, STUDIES) == wanted).mean())


def _outcomes(chances: np.ndarray, aim: Aim, n_units: int, studies: int) -> np.ndarray:
    """`chances` has a row for each plausible population."""
    samples = chances.shape[1] // 2
    steps = np.arange(-samples, samples + 1)
    counts = np.random.default_rng(0).multinomial(n_units, chances.repeat(studies // len(chances), axis=0))
    if samples == 1:
        p = mcnemar_p(counts[:, 2], counts[:, 0])
    else:
        # The exact test is too slow for so many studies. It cannot go below the p of signs that all agree.
        p = np.maximum(normal_p(steps, counts), mcnemar_p(n_units - counts[:, samples], np.array(0)))
    units = Tally(steps / samples, counts, -1, 1)
    return conclude(units, p * aim.n_contrasts, aim.margin, aim.alpha, averaged=samples > 1)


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
