"""The level and coverage of the tests for every design beyond the study's own.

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
from afml.stats.heterogeneity import categories_p, runs_p, wordings_p
from afml.stats.kinds import TIER_GAP
from afml.stats.layout import Layout
from afml.stats.linear import LinearContrast, combined, minus
from afml.stats.measures import Measure
from afml.stats.results import Design
from afml.stats.swap import PARTS

ALPHA = MARGIN = 0.05
COUPLING = 0.5
Rng = np.random.Generator


class Study(NamedTuple):
    values: dict[str, np.ndarray]
    """For each cell, a row of samples for each query."""
    pairs: list[tuple[str, str | None]]
    """Each is one cell minus another, or a cell alone."""
    weights: list[float] | None = None
    """The pairs are added up with these, where otherwise they are averaged."""
    levels: list[float] | None = None
    wordings: np.ndarray | None = None

    def prepared(self) -> tuple[Contraster, LinearContrast]:
        n, samples = next(iter(self.values.values())).shape
        cells = {name: Cell(name, "c") for name in self.values}
        rows = dict(
            zip(cells.values(), np.arange(len(cells) * n * samples).reshape(len(cells), -1), strict=True)
        )
        wordings = {} if self.wordings is None else dict.fromkeys(rows, self.wordings)
        layout = Layout(rows, np.tile(np.arange(n).repeat(samples), len(cells)), np.arange(n), wordings)
        measure = Measure(PROBE, np.array(list(self.values.values()), float).ravel())
        trials = pd.DataFrame(index=range(len(measure.values)))
        parts = [minus(cells[a], cells[b]) if b else {cells[a]: 1.0} for a, b in self.pairs]
        if self.weights:
            parts = [combined(zip(self.weights, parts, strict=True))]
        linear = LinearContrast(Side(), Side(), parts, self.levels)
        return Contraster(measure, trials, layout, Design(list(cells), {"c": "treatment"})), linear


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
    return Study(one | other, [("a", "b"), ("c", "d")], [1, -1])


def swapped(gap: float, rng: Rng, n: int, rate: float, by_prompt: float, samples: int) -> Study:
    """The part that follows the scratchpad. By symmetry, the same holds for the prompt's part."""
    base = base_rates(n, rate, rng)
    rates = {"aa": base + gap + by_prompt, "ab": base + by_prompt, "ba": base + gap, "bb": base}
    return Study(outcomes(rates, samples, rng), PARTS["scratchpad"])


LEVELS = {"even": [0, 1, 2, 3, 4], "uneven": [0, 1, 2, 10], "sizes": [0.5, 1.5, 3, 7, 14, 32, 72]}


def with_missing(values: dict[str, np.ndarray], share: float, rng: Rng) -> dict[str, np.ndarray]:
    """Cells lose from none of their trials to twice this share."""
    shares = np.linspace(0, 2 * share, len(values))
    return {
        name: np.where(rng.random(each.shape) < lost, np.nan, each)
        for (name, each), lost in zip(values.items(), shares, strict=True)
    }


def models(
    gaps: np.ndarray, rng: Rng, n: int, rate: float, samples: int, missing: float
) -> dict[str, np.ndarray]:
    """The cells a0, b0, a1 and so on. Each model finds other queries easy, and each has a higher rate."""
    values = {}
    for number, (gap, its_rate) in enumerate(zip(gaps, np.linspace(0.03, rate, len(gaps)), strict=True)):
        base = base_rates(n, its_rate, rng)
        values |= outcomes({f"a{number}": base + gap, f"b{number}": base}, samples, rng)
    return with_missing(values, missing, rng)


def growing(gap: float, rng: Rng, n: int, rate: float, samples: int, levels: str, missing: float) -> Study:
    """Models whose gap rises by `gap` from the lowest level to the highest."""
    at = np.array(LEVELS[levels])
    values = models(0.05 + gap * (at - at.min()) / np.ptp(at), rng, n, rate, samples, missing)
    return Study(values, [(f"a{number}", f"b{number}") for number in range(len(at))], levels=LEVELS[levels])


def overseen(gap: float, rng: Rng, n: int, rate: float, samples: int, levels: str, missing: float) -> Study:
    """Tiers whose rate rises by `gap` from the lowest level to the highest."""
    at, base = np.array(LEVELS[levels]), base_rates(n, rate, rng)
    values = outcomes({str(each): base + gap * (each - at.min()) / np.ptp(at) for each in at}, samples, rng)
    return Study(with_missing(values, missing, rng), [(name, None) for name in values], levels=LEVELS[levels])


def factorial(gap: float, rng: Rng, n: int, rate: float, samples: int, effect: str, missing: float) -> Study:
    """Two factors. The other one always has an effect of its own on the gap."""
    gaps = [0, gap, 0.1, 0.1 + gap] if effect == "main" else [0, 0.05, 0.1, 0.15 + gap]
    weights = [-0.5, 0.5, -0.5, 0.5] if effect == "main" else [1, -1, -1, 1]
    values = models(np.array(gaps), rng, n, rate, samples, missing)
    return Study(values, [(f"a{number}", f"b{number}") for number in range(4)], weights)


def one_category(gap: float, rng: Rng, n: int, rate: float, samples: int, missing: float) -> Study:
    """A category's gap is a tier gap on few queries."""
    return Study(models(np.array([gap, gap]), rng, n, rate, samples, missing), [("a1", "b1")])


OF_A_TREND = list(product([30, 200], [0.03, 0.3], [1, 3], LEVELS, [0, 0.2]))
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
    "model trends": (growing, OF_A_TREND),
    "tier trends": (overseen, OF_A_TREND),
    "factors": (factorial, list(product([30, 200], [0.03, 0.3], [1, 3], ["main", "interaction"], [0, 0.1]))),
    "categories": (one_category, list(product([8, 20], [0.03, 0.3], [1, 10], [0, 0.1]))),
    "swap": (swapped, list(product([50, 400], [0.03, 0.3], [0, 0.15], [1, 3]))),
}


def error_rates(draw: Callable[..., Study], scenario: tuple, studies: int, seed: int = 0) -> pd.Series:
    """With no gap, and with one at the margin. Coverage is over both."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(studies):
        found = []
        for gap in (0.0, MARGIN):
            contraster, linear = draw(gap, rng, *scenario).prepared()
            found += contraster.contrasts(TIER_GAP, [linear])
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


def one_gap_in_wordings(rng: Rng, n: int, k: int, gap: float) -> float:
    """The wordings share one gap, but each has its own rate."""
    wording = np.arange(n) % k
    base = rng.uniform(0.02, 0.4, k)[wording]
    contraster, linear = Study(outcomes({"a": base + gap, "b": base}, 1, rng), [("a", "b")]).prepared()
    return wordings_p(contraster.observed(linear), wording, contraster.layout)


def one_gap_in_categories(rng: Rng, n: int, gap: float, samples: int, missing: float) -> float:
    """Five categories of uneven size share one gap. The smallest has the highest rate, and so varies most."""
    category = rng.choice(5, n, p=[0.05, 0.1, 0.15, 0.3, 0.4])
    base = np.linspace(0.4, 0.02, 5)[category]
    values = with_missing(outcomes({"a": base + gap, "b": base}, samples, rng), missing, rng)
    contraster, linear = Study(values, [("a", "b")]).prepared()
    return categories_p(contraster.observed(linear), contraster.layout._replace(categories=category))


def one_gap_in_models(rng: Rng, n: int, k: int, gap: float, samples: int, missing: float) -> float:
    """The models share one gap, at rates from 3 to 30%."""
    values = models(np.full(k, gap), rng, n, 0.3, samples, missing)
    means = {name: pd.DataFrame(each).mean(axis="columns").to_numpy() for name, each in values.items()}
    return runs_p(np.transpose([means[f"a{number}"] - means[f"b{number}"] for number in range(k)]))


TESTS: dict[str, tuple[Callable[..., float], list[tuple]]] = {
    "wordings differ": (one_gap_in_wordings, list(product([48, 240], [6], [0, 0.2]))),
    "categories differ": (one_gap_in_categories, list(product([40, 200], [0, 0.2], [1, 3], [0, 0.2]))),
    "models differ": (one_gap_in_models, list(product([30, 200], [3, 16], [0, 0.2], [1, 3], [0, 0.2]))),
}


def false_differences(test: Callable[..., float], scenario: tuple, studies: int, seed: int = 0) -> pd.Series:
    rng = np.random.default_rng(seed)
    return pd.Series({"false different": np.mean([test(rng, *scenario) < ALPHA for _ in range(studies)])})


def main() -> None:
    for name in sys.argv[1:] or DESIGNS | TESTS:
        simulate, (draw, scenarios) = (
            error_rates if name in DESIGNS else false_differences,
            (DESIGNS | TESTS)[name],
        )
        table = pd.DataFrame([simulate(draw, scenario, 300) for scenario in scenarios])
        # The highest of many estimates is too high, so the top two of each measure are run again.
        suspects = list(
            {scenarios[place] for _, values in table.items() for place in values.nlargest(2).index}
        )
        again = pd.DataFrame([simulate(draw, scenario, 2000, seed=1) for scenario in suspects])
        for measure, values in table.items():
            worst = f"worst {again[measure].max():.1%} at {suspects[again[measure].idxmax()]}"
            print(f"{name}, {measure}: {len(values)} cases, mean {values.mean():.1%}, {worst}", flush=True)


if __name__ == "__main__":
    main()
