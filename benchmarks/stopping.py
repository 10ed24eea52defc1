"""Stopping early, on simulated studies: what it saves, and whether its conclusions keep their level.

Run `python -m benchmarks.stopping`.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from afml.stats.conclusion import Decision, conclude, is_different
from afml.stats.looks import alpha_shares, later_look_share
from afml.stats.means import Tally
from benchmarks.harness import row
from benchmarks.simulation import ALPHA, MARGIN, Rng, Scenario, averaged, grid, p_values, without_an_effect

CAP = 2080
EXTENSIONS = 10
MODELS = [(0.01, 0.01), (0.14, 0.02), (0.30, 0.15), (0.06, 0.01), (0.05, 0.05), (0.25, 0.25)]


def looks(scenario: Scenario, studies: int, rng: Rng) -> Iterator[tuple[Tally, float]]:
    """The studies as they stand at each look, with its level."""
    counts, before = 0, 0
    for size, share in alpha_shares(scenario.n).items():
        added, _ = scenario._replace(n=size - before).simulate(studies, rng)
        counts, before = counts + added.counts, size
        yield added._replace(counts=counts), ALPHA * share


def outcome(units: Tally, alpha: float) -> np.ndarray:
    # The test is slow, so it runs only where a significant result would make a difference.
    p = p_values(units, is_different(conclude(units, 0, MARGIN, alpha, averaged(units))))
    return conclude(units, p, MARGIN, alpha, averaged(units))


def ever_false(scenario: Scenario, studies: int, rng: Rng) -> float:
    """At any look, which covers every rule for stopping, and any pooling with data of a fixed size."""
    found = [
        conclude(units, 1, MARGIN, alpha) == Decision.WITHIN_MARGIN
        if scenario.gap
        else is_different(outcome(units, alpha))
        for units, alpha in looks(scenario, studies, rng)
    ]
    return float(np.any(found, axis=0).mean())


def false_rates(gap: float, studies: int, quick: bool) -> tuple[int, float, float, Scenario]:
    """The number of scenarios, the mean, and the worst with its scenario. The top five are run again."""
    rng, scenarios = np.random.default_rng(0), grid("gap", [gap], quick) + grid("interaction", [gap], quick)
    scenarios += [each._replace(n=CAP) for each in scenarios if each.n == 520]
    scenarios = [each for each in scenarios if len(alpha_shares(each.n)) > 1]
    scenarios = scenarios if gap else without_an_effect(scenarios)
    rates = np.array([ever_false(each, studies, rng) for each in scenarios])
    suspects = [scenarios[number] for number in np.argsort(rates)[-5:]]
    return len(rates), rates.mean(), *max((ever_false(each, 10 * studies, rng), each) for each in suspects)


def false_from_extensions(
    scenario: Scenario, growth: float, studies: int, rng: Rng, corrected: bool = True
) -> float:
    """How often a user who keeps extending an inconclusive study gets a false `different` that way."""
    counts, before = 0, 0
    still_open, false = np.ones(studies, bool), np.zeros(studies, bool)
    for look in range(1, EXTENSIONS + 2):
        size = round(scenario.n * growth ** (look - 1))
        added, _ = scenario._replace(n=size - before).simulate(studies, rng)
        counts, before = counts + added.counts, size
        share = later_look_share(look) if corrected else 1
        found = outcome(added._replace(counts=counts), ALPHA * share)
        false |= still_open & is_different(found) & (look > 1)
        still_open &= found == Decision.OPEN
    return float(false.mean())


def extensions(studies: int, corrected: bool = True) -> list[float]:
    rng, cases = np.random.default_rng(0), product([0.03, 0.25, 0.5], [20, 100], [1, 3], [1.1, 1.4])
    return [
        false_from_extensions(Scenario(rate, 0.0, n, samples, 0.0), growth, studies, rng, corrected)
        for rate, n, samples, growth in cases
    ]


def used(free: float, paid: float, studies: int) -> tuple[float, float, float]:
    """The mean number of queries, how often the study concluded, and how often one of the full size does."""
    scenario, rng = Scenario(paid, free - paid, CAP, 1, 0.0), np.random.default_rng(0)
    steps = list(looks(scenario, studies, rng))
    concluded = np.array([outcome(units, alpha) != Decision.OPEN for units, alpha in steps])
    sizes = np.array(list(alpha_shares(CAP)))
    stops = np.where(concluded.any(axis=0), sizes[concluded.argmax(axis=0)], CAP)
    return stops.mean(), concluded.any(axis=0).mean(), (outcome(steps[-1][0], ALPHA) != Decision.OPEN).mean()


def savings() -> None:
    results = [used(*model, 4000) for model in MODELS]
    for (free, paid), (queries, stopped, fixed) in zip(MODELS, results, strict=True):
        row(
            f"{free:.0%} against {paid:.0%}, concluded in {stopped:.1%} and {fixed:.1%}",
            queries,
            CAP,
            "queries",
        )
    row("queries to a conclusion, over all six", np.mean([each[0] for each in results]), CAP, "queries")


if __name__ == "__main__":
    savings()
    for corrected in (True, False):
        rates = extensions(4000, corrected)
        print(f"{len(rates)} extended, {corrected=}: mean {np.mean(rates):.1%}, worst {max(rates):.1%}")
    for name, gap in [("different", 0.0), ("equivalent", MARGIN)]:
        count, mean, worst, scenario = false_rates(gap, 500, quick=False)
        print(f"false {name}: {count} scenarios, mean {mean:.1%}, worst {worst:.1%} in {scenario}")
