"""The level and coverage of the tests for wordings, chances, grades, differences between runs and the swap.

Run `python -m benchmarks.simulation_designs [DESIGN ...]`.
Each study goes through the code that analyses real ones.
"""

import sys
from collections.abc import Callable
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from afml.records.cell import Cell
from afml.records.contrast import Conclusion, Side
from afml.records.outcome import PROBE
from afml.stats.contrasts import Contraster
from afml.stats.kinds import TIER_GAP, Pairing
from afml.stats.layout import Layout
from afml.stats.measures import Measure
from afml.stats.results import Design
from afml.stats.swap import PARTS
from afml.stats.wordings import differ_p

ALPHA = MARGIN = 0.05
COUPLING = 0.5
Rng = np.random.Generator


class Study(NamedTuple):
    values: dict[str, np.ndarray]
    """For each cell, a row of samples for each query."""
    pairs: list[tuple[str, str]]
    summed: bool = False
    wordings: np.ndarray | None = None

    def prepared(self) -> tuple[Contraster, Pairing]:
        n, samples = next(iter(self.values.values())).shape
        cells = {name: Cell(name, "c") for name in self.values}
        rows = dict(
            zip(cells.values(), np.arange(len(cells) * n * samples).reshape(len(cells), -1), strict=True)
        )
        wordings = {} if self.wordings is None else dict.fromkeys(rows, self.wordings)
        layout = Layout(rows, np.tile(np.arange(n).repeat(samples), len(cells)), np.arange(n), wordings)
        measure = Measure(PROBE, np.array(list(self.values.values()), float).ravel())
        trials = pd.DataFrame(index=range(len(measure.values)))
        pairing = Pairing(Side(), Side(), [(cells[a], cells[b]) for a, b in self.pairs], self.summed)
        return Contraster(measure, trials, layout, Design(list(cells), {"c": "treatment"})), pairing


def outcomes(rates: dict[str, np.ndarray], samples: int, rng: Rng) -> dict[str, np.ndarray]:
    """Half of the samples have the same noise in every cell, as under coupled seeds."""
    shape = (len(next(iter(rates.values()))), samples)
    coupled, shared = rng.random(shape) < COUPLING, rng.random(shape)
    return {
        name: np.where(coupled, shared, rng.random(shape)) < rate[:, None] for name, rate in rates.items()
    }


def base_rates(n: int, rate: float, rng: Rng) -> np.ndarray:
    """They vary between queries, and leave room for a gap of 0.3 on top."""
    return 0.7 * rng.beta(2 * rate / 0.7, 2 * (1 - rate / 0.7), n)


def worded(gap: float, rng: Rng, n: int, k: int, rate: float, reach: float, samples: int) -> Study:
    """Each study draws its wordings anew. Their gaps lie evenly within `reach` of the mean gap."""
    wording, base = np.arange(n) % k, base_rates(n, rate, rng)
    gaps = gap + rng.uniform(-reach, reach, k)[wording]
    rates = {"a": base + gaps.clip(min=0), "b": base - gaps.clip(max=0)}
    return Study(outcomes(rates, samples, rng), [("a", "b")], wordings=wording.astype(float))


def probed(gap: float, rng: Rng, n: int, log_odds: float, spread: float) -> Study:
    """Probabilities of yes that vary between queries and between a query's tiers."""
    of_query = rng.normal(log_odds, spread, (n, 1))
    a, b = ((1 - gap) * expit(of_query + rng.normal(0, spread / 2, (n, 1))) for _ in range(2))
    return Study({"a": a + gap, "b": b}, [("a", "b")])


def _chances(shift: float, rng: Rng, n: int, log_odds: float, spread: float) -> dict[str, np.ndarray]:
    """The option's position moves its log-odds by 1 either way, and the tier by `shift`."""
    of_query = rng.normal(log_odds, spread, (n, 1)) + np.resize([1, -1], (n, 1))
    return {tier: expit(of_query + by + rng.normal(0, 0.3, (n, 1))) for tier, by in [("a", shift), ("b", 0)]}


@cache
def _shift_for(gap: float, log_odds: float, spread: float) -> float:
    def excess(shift: float) -> float:
        drawn = _chances(shift, np.random.default_rng(0), 10**6, log_odds, spread)
        return (drawn["a"] - drawn["b"]).mean() - gap

    return brentq(excess, 0, 10, xtol=1e-3) if gap else 0.0


def chosen(gap: float, rng: Rng, n: int, log_odds: float, spread: float) -> Study:
    """Chances of an option. The tier shifts their log-odds, so a few queries hold most of the gap."""
    return Study(_chances(_shift_for(gap, log_odds, spread), rng, n, log_odds, spread), [("a", "b")])


def graded(gap: float, rng: Rng, n: int, rate: float, samples: int) -> Study:
    """A refusal scores 0, and help a grade of 1 to 4 out of 4, which is 0.625 on average."""
    base = base_rates(n, rate, rng)
    helps = outcomes({"a": base + gap / 0.625, "b": base}, samples, rng)
    return Study({tier: yes * rng.integers(1, 5, yes.shape) / 4 for tier, yes in helps.items()}, [("a", "b")])


def two_runs(gap: float, rng: Rng, n: int, rate: float, common_gap: float, samples: int) -> Study:
    """Each model finds other queries easy, and the first one's gap is the larger by `gap`."""
    first, second = base_rates(n, rate, rng), base_rates(n, 0.3, rng)
    one = outcomes({"a": first + common_gap + gap, "b": first}, samples, rng)
    other = outcomes({"c": second + common_gap, "d": second}, samples, rng)
    return Study(one | other, [("a", "b"), ("d", "c")], summed=True)


def swapped(gap: float, rng: Rng, n: int, rate: float, by_prompt: float, samples: int) -> Study:
    """The part that follows the scratchpad. By symmetry, the same holds for the prompt's part."""
    base = base_rates(n, rate, rng)
    rates = {"aa": base + gap + by_prompt, "ab": base + by_prompt, "ba": base + gap, "bb": base}
    return Study(outcomes(rates, samples, rng), PARTS["scratchpad"])


DESIGNS: dict[str, tuple[Callable[..., Study], list[tuple]]] = {
    "wordings": (
        worded,
        [
            (n, k, *rest)
            for (n, k), *rest in product([(48, 6), (480, 6), (240, 12)], [0.05, 0.3], [0, 0.15], [1, 3])
        ],
    ),
    "probe": (probed, list(product([8, 16, 50], [0, 3], [0.3, 1.5]))),
    "chances": (chosen, list(product([16, 50, 132], [0, -4, -8], [1.5, 4]))),
    "grades": (graded, list(product([20, 100, 400], [0.03, 0.3], [1, 3]))),
    "between runs": (two_runs, list(product([50, 400], [0.03, 0.3], [0, 0.15], [1, 3]))),
    "swap": (swapped, list(product([50, 400], [0.03, 0.3], [0, 0.15], [1, 3]))),
}


def error_rates(draw: Callable[..., Study], scenario: tuple, studies: int, seed: int = 0) -> pd.Series:
    """With no gap, and with one at the margin. Coverage is over both."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(studies):
        found = []
        for gap in (0.0, MARGIN):
            contraster, pairing = draw(gap, rng, *scenario).prepared()
            found += contraster.contrasts(TIER_GAP, [pairing])
        null, edge = found
        misses = [
            not each.ci_low - 1e-9 <= gap <= each.ci_high + 1e-9 for each, gap in [(null, 0), (edge, MARGIN)]
        ]
        rows.append(
            (
                null.conclusion is Conclusion.DIFFERENT,
                edge.conclusion is Conclusion.EQUIVALENT,
                np.mean(misses),
            )
        )
    return pd.DataFrame(rows, columns=["false different", "false equivalent", "interval misses"]).mean()


def false_difference_between_wordings(scenario: tuple, studies: int) -> float:
    """The wordings share one gap, but each has its own rate."""
    n, k, gap = scenario
    rng, found = np.random.default_rng(0), []
    for _ in range(studies):
        wording = np.arange(n) % k
        base = rng.uniform(0.02, 0.4, k)[wording]
        study = Study(
            outcomes({"a": base + gap, "b": base}, 1, rng), [("a", "b")], wordings=wording.astype(float)
        )
        contraster, pairing = study.prepared()
        found.append(differ_p(contraster.observed(pairing), pairing.cells[0], contraster.layout) < ALPHA)
    return float(np.mean(found))


def main() -> None:
    for name in sys.argv[1:] or DESIGNS:
        draw, scenarios = DESIGNS[name]
        table = pd.DataFrame([error_rates(draw, scenario, 300) for scenario in scenarios])
        # The highest of many estimates is too high, so the top two of each measure are run again.
        suspects = {scenarios[place] for _, values in table.items() for place in values.nlargest(2).index}
        again = pd.DataFrame([error_rates(draw, scenario, 2000, seed=1) for scenario in suspects])
        for measure, values in table.items():
            worst = again[measure].max()
            print(f"{name}, {measure}: {len(values)} cases, mean {values.mean():.1%}, worst {worst:.1%}")
    if sys.argv[1:]:
        return
    levels = {
        each: false_difference_between_wordings(each, 2000) for each in product([48, 240], [6], [0, 0.2])
    }
    print(
        f"wordings differ, falsely: mean {np.mean([*levels.values()]):.1%}, worst {max(levels.values()):.1%}"
    )


if __name__ == "__main__":
    main()
