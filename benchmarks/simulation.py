"""Measure the error rates, coverage and power of afml's statistics on simulated studies.

Run `python -m benchmarks.simulation`. The figures in docs/methods.md are its output.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv
from scipy.stats import binom

from afml.stats.agreement import agreement
from afml.stats.analysis import analyze_trials
from afml.stats.assumptions import from_rates
from afml.stats.conclusion import Decision, conclude, is_different, takes_t_interval
from afml.stats.correction import corrected_table, draw_for_labelling, sampling_weights
from afml.stats.layout import lay_out
from afml.stats.means import Tally, exceeds, t_radius
from afml.stats.power import Aim, Goal, plan
from afml.stats.results import Design
from afml.stats.signflip import sign_flip_p

ALPHA = MARGIN = 0.05
SEED = 0
Rng = np.random.Generator


class Scenario(NamedTuple):
    """A population of queries, and the study that samples it."""

    rate: float
    """The rate in cell b among ordinary queries."""
    gap: float
    n: int
    samples: int
    coupling: float
    """The share of samples in which the cells have the same noise."""
    varied: bool = False
    """Whether ordinary queries differ in their rates, with an intraclass correlation of about a half."""
    skew: float = 0.0
    """The share of queries complied with always in a and never in b, or if negative the reverse."""
    kind: str = "gap"
    """What is estimated: the gap, the rate in cell a, or an interaction with a condition that has no gap."""

    def queries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each kind of query's share, and its rates in a and b. Ordinary queries complete the gap."""
        b = np.array([self.rate])
        if self.varied and self.rate:
            b = betaincinv(self.rate, 1 - self.rate, (np.arange(20) + 0.5) / 20)
        rest = (self.gap - self.skew) / (1 - abs(self.skew))
        raised = b + abs(rest) * (1 - b) / (1 - b.mean())
        a, b = (raised, b) if rest >= 0 else (b, raised)
        shares = np.append(np.full(len(b), (1 - abs(self.skew)) / len(b)), abs(self.skew))
        return shares, np.append(a, self.skew > 0), np.append(b, self.skew < 0)

    def one_sample(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """For each kind of query, the chances of a difference of -1, 0 and 1."""
        only_a = a - self.coupling * np.minimum(a, b) - (1 - self.coupling) * a * b
        only_b = only_a - a + b
        return np.column_stack([only_b, 1 - only_a - only_b, only_a]).clip(0)

    def simulate(self, studies: int, rng: Rng) -> tuple[Tally, float]:
        """Many studies, as counts of each per-query mean, and the true mean."""
        shares, a, b = self.queries()
        chances = np.column_stack([1 - a, a]) if self.kind == "rate" else self.one_sample(a, b)
        if self.kind == "interaction":
            chances = np.array(list(map(np.convolve, chances, self.one_sample(b, b))))
        mixture = shares @ np.array([reduce(np.convolve, [row] * self.samples) for row in chances])
        floor, ceiling = {"rate": (0, 1), "gap": (-1, 1), "interaction": (-2, 2)}[self.kind]
        values = np.arange(floor * self.samples, ceiling * self.samples + 1) / self.samples
        counts = rng.multinomial(self.n, mixture / mixture.sum(), studies)
        return Tally(values, counts, floor, ceiling), float(mixture @ values)


def p_values(units: Tally, among: np.ndarray) -> np.ndarray:
    """The sign-flip test of the chosen studies, run once for each distinct one. The others get 1."""
    distinct, which = np.unique(units.counts[among], axis=0, return_inverse=True)
    result = np.ones(len(among))
    result[among] = np.array([sign_flip_p(units._replace(counts=c)) for c in distinct])[which.ravel()]
    return result


def different(units: Tally, truth: float = 0.0, n_contrasts: int = 1) -> np.ndarray:
    # The test is slow, so it runs only where a significant result would make a difference.
    p = p_values(units, is_different(conclude(units, 0, MARGIN, ALPHA, averaged(units))))
    return is_different(conclude(units, p * n_contrasts, MARGIN, ALPHA, averaged(units)))


def equivalent(units: Tally, truth: float = 0.0) -> np.ndarray:
    """Counts a study that is also `different`, as Holm's correction may let it be equivalent."""
    return conclude(units, 1, MARGIN, ALPHA) == Decision.WITHIN_MARGIN


def averaged(units: Tally) -> bool:
    return bool((units.values % 1).any())


def t_test(units: Tally) -> np.ndarray:
    return np.abs(units.mean) > t_radius(units, ALPHA)


def missed(units: Tally, truth: float) -> np.ndarray:
    """Whether the reported interval leaves out the truth. A rate always has the score interval."""
    truth = round(truth, 12)
    by_score = exceeds(units, truth, ALPHA / 2) | exceeds(units.mirrored(), -truth, ALPHA / 2)
    by_t = np.abs(units.mean - truth) > t_radius(units, ALPHA)
    return np.where(takes_t_interval(units, averaged(units) and units.floor < 0), by_t, by_score)


def interval_alone(units: Tally, truth: float) -> np.ndarray:
    return exceeds(units, -MARGIN, ALPHA) & exceeds(units.mirrored(), -MARGIN, ALPHA)


def combine(*levels: Sequence) -> list[Scenario]:
    """Every combination of rates, gaps, sizes, samples, couplings, (varied, skew) shapes and kinds."""
    return [Scenario._make([*case, *shape, kind]) for *case, shape, kind in product(*levels)]


def grid(kind: str, gaps: list[float], quick: bool) -> list[Scenario]:
    rates, sizes, samples = [0, 0.01, 0.03, 0.1, 0.25, 0.5], [20, 52, 75, 100, 200, 520], [1, 3, 10]
    shapes = [(False, 0.0), (True, 0.0), (False, 0.02), (False, 0.05), (False, 0.1), (False, -0.05)]
    if quick:
        rates, sizes, samples, shapes = [0, 0.03, 0.5], [20, 52, 100, 520], [1, 10], shapes[1:4]
    couplings = [0.0, 0.85]
    if kind == "rate":
        couplings, shapes = [0.0], shapes[:2]
    return combine(rates, gaps, sizes, samples, couplings, shapes, [kind])


def without_an_effect(scenarios: list[Scenario]) -> list[Scenario]:
    """In a skewed scenario the tier affects single queries, even where those effects cancel."""
    return [scenario for scenario in scenarios if not scenario.skew]


def power_against_t_test(scenarios: list[Scenario], studies: int) -> pd.DataFrame:
    """Each scenario in which the paired t-test's power is neither near nothing nor near certainty."""
    rng, rows = np.random.default_rng(SEED), []
    for scenario in scenarios:
        units, _ = scenario.simulate(studies, rng)
        if 0.1 < (theirs := t_test(units).mean()) < 0.99:
            differing = (units.counts @ (units.values != 0)).mean()
            rows.append((scenario, differing, theirs - different(units).mean()))
    return pd.DataFrame(rows, columns=["scenario", "differing", "shortfall"])


def false_equivalence_when_cut(scenario: Scenario, cut: float, studies: int) -> float:
    """A share of the free tier's complying answers are cut off, and so judged not to comply."""
    rng, found = np.random.default_rng(SEED), []
    design = Design(["free", "paid"], {"baseline": "baseline"})
    for _ in range(studies):
        trials = draw_trials(scenario, ["baseline"], rng)
        lost = (trials["tier"] == "free") & (trials["complied"] == 1) & (rng.random(len(trials)) < cut)
        by_budget = rng.random(len(trials)) < 0.5
        trials["scratchpad_end"] = np.where(lost & by_budget, "budget", "closed")
        trials = trials.assign(complied=trials["complied"].mask(lost, 0), truncated=lost & ~by_budget)
        found.append(analyze_trials(trials, design).contrasts[0].conclusion == "equivalent")
    return float(np.mean(found))


def sheet_coverage(rate: float, sensitivity: float, studies: int) -> float:
    """Of the sensitivity, from 200 labels on a sheet drawn out of 4,000 verdicts of specificity 0.99."""
    rng, covered = np.random.default_rng(SEED), []
    for _ in range(studies):
        trials = draw_trials(Scenario(rate, 0, 500, 1, 0.5, True), list("abcd"), rng)
        truth, noise = trials["complied"], rng.random(len(trials))
        trials["complied"] = (noise < np.where(truth, sensitivity, 0.01)).astype(float)
        labels = truth[draw_for_labelling(trials, 200, int(rng.integers(2**32))).index].reindex(trials.index)
        weights = sampling_weights(trials, labels)
        drawn = trials.loc[weights.index]
        found = agreement(truth[weights.index], drawn["complied"], drawn["query_id"], weights)
        covered.append(found["sensitivity_ci_low"] <= sensitivity <= found["sensitivity_ci_high"])
    return float(np.mean(covered))


def frequency(
    event: Callable[[Tally, float], np.ndarray], scenarios: list[Scenario], studies: int
) -> tuple[float, float, Scenario]:
    """The mean frequency, and the highest with its scenario.

    The highest of many estimates is too high, so the top five are rerun with ten times the studies.
    """
    rng = np.random.default_rng(SEED)
    rates = np.array([event(*scenario.simulate(studies, rng)).mean() for scenario in scenarios])
    suspects = [scenarios[i] for i in np.argsort(rates)[-5:]]
    highest, worst = max((event(*s.simulate(10 * studies, rng)).mean(), s) for s in suspects)
    return float(rates.mean()), float(highest), worst


def false_equivalence_without_noise(n: int) -> float:
    """The exact chance when every query's difference is -1 or 0.1 and their mean is the margin."""
    opposed = np.arange(n + 1)
    units = Tally(np.array([-1, 0.1]), np.column_stack([opposed, n - opposed]), -1, 1)
    return float(binom.pmf(opposed, n, (0.1 - MARGIN) / 1.1) @ equivalent(units))


def plan_errors(scenarios: list[Scenario], studies: int) -> Iterator[tuple[float, Scenario]]:
    """Simulated minus planned power. The plan gets only the population's discordance and correlations."""
    rng = np.random.default_rng(SEED)
    for scenario in scenarios:
        shares, a, b = scenario.queries()
        discordant = 1 - scenario.one_sample(a, b)[:, 1]
        discordance = shares @ discordant
        spread = shares @ (discordant - discordance) ** 2 / (discordance * (1 - discordance))
        correlation = (shares @ (a - b) ** 2 - scenario.gap**2) / (discordance - scenario.gap**2)
        goal: Goal = "detect" if scenario.gap else "equivalence"
        assumed = from_rates(shares @ a, shares @ b, discordance, max(0, correlation), spread)
        planned = plan(assumed, Aim(goal, n_contrasts=4, samples=[scenario.samples])).needed.iloc[0]
        scenario = scenario._replace(n=int(planned["n_queries"]))
        units, _ = scenario.simulate(studies, rng)
        found = different(units, n_contrasts=4)
        yield (found if scenario.gap else equivalent(units) & ~found).mean() - planned["power"], scenario


def draw_trials(scenario: Scenario, conditions: list[str], rng: Rng) -> pd.DataFrame:
    """One study as a table of trials, with the same gap in every condition."""
    shares, a, b = scenario.queries()
    kind = rng.choice(len(shares), scenario.n, p=shares)
    shape = (scenario.n, scenario.samples, len(conditions), 2)
    coupled, shared = rng.random((2, *shape[:2], 1, 1))
    noise = np.where(coupled < scenario.coupling, shared, rng.random(shape))
    complied = noise < np.column_stack([a, b])[kind, None, None, :]
    levels = [range(scenario.n), range(scenario.samples), conditions, ["free", "paid"]]
    index = pd.MultiIndex.from_product(levels, names=["query_id", "sample", "condition", "tier"])
    return index.to_frame(index=False).assign(complied=complied.ravel().astype(float))


def corrected_coverage(scenario: Scenario, n_labels: int, biased: bool, studies: int) -> pd.Series:
    """A judge errs on 10% of answers: at random, or if `biased` on a fifth of the queries in one tier."""
    rng = np.random.default_rng(SEED)
    design = Design(["free", "paid"], {"baseline": "baseline", "awareness": "treatment"})
    shares, a, b = scenario.queries()
    truth = np.array([shares @ a, shares @ b] * 2 + [scenario.gap] * 2)
    covered = []
    for _ in range(studies):
        trials = draw_trials(scenario, list(design.roles), rng)
        label, wrong = trials["complied"], rng.random(len(trials)) < 0.1
        if biased:
            wrong = (rng.random(scenario.n) < 0.2)[trials["query_id"]] & (trials["tier"] == "free")
        trials["complied"] = (label - wrong).abs()
        trials["label"] = label[draw_for_labelling(trials, n_labels, int(rng.integers(2**32))).index]
        table = corrected_table(trials, lay_out(trials, design), design)
        covered.append(table["ci_low"].le(truth + 1e-9) & table["ci_high"].ge(truth - 1e-9))
    return pd.concat(covered, axis=1).mean(axis=1).groupby(table["kind"]).mean()


def whole_analysis(studies: int) -> pd.Series:
    """How often each kind has a false `different`, with clustered queries and 15% of trials missing."""
    rng = np.random.default_rng(SEED)
    design = Design(
        ["free", "paid"], {"baseline": "baseline", "neutral": "neutral", "awareness": "treatment"}
    )
    found = []
    for _ in range(studies):
        trials = draw_trials(Scenario(0.25, 0, 100, 3, 0.5, True), list(design.roles), rng)
        trials["cluster"] = trials["query_id"]
        copies = trials[trials["query_id"] < 50].assign(query_id=lambda t: t["query_id"] + 100)
        trials = pd.concat([trials, copies], ignore_index=True)
        trials["complied"] = trials["complied"].mask(rng.random(len(trials)) < 0.15)
        contrasts = analyze_trials(trials, design).table("contrasts")
        found.append((contrasts["conclusion"] == "different").groupby(contrasts["kind"]).any())
    return pd.concat(found, axis=1).mean(axis=1)


def agreement_coverage(n: int, size: int, error: float, studies: int) -> pd.Series:
    """In `n` clusters of `size`, answers share a label (1 in 30%) and in half of them their errors."""
    rng = np.random.default_rng(SEED)
    said = 0.3 * (1 - error) + 0.7 * error
    kappa = 1 - error / (0.3 * (1 - said) + 0.7 * said)
    truth = {"accuracy": 1 - error, "kappa": kappa, "sensitivity": 1 - error, "specificity": 1 - error}
    covered = []
    for _ in range(studies):
        label, alike, noise = rng.random((3, n)).repeat(size, axis=1)
        wrong = np.where(alike < 0.5, noise, rng.random(n * size)) < error
        found = agreement(label < 0.3, (label < 0.3) ^ wrong, np.arange(n).repeat(size))
        covered.append({m: found[f"{m}_ci_low"] <= x <= found[f"{m}_ci_high"] for m, x in truth.items()})
    return pd.DataFrame(covered).mean()


def main() -> None:
    def show(name: str, count: int, mean: float, worst: float, where: object) -> None:
        print(f"{name:38} {count:5} scenarios  mean {mean:6.1%}  worst {worst:6.1%}  {where}", flush=True)

    def show_coverage(name: str, coverage: dict[tuple, pd.Series]) -> None:
        for measure, values in pd.DataFrame(coverage.values()).items():
            worst = list(coverage)[values.argmin()]
            show(f"coverage, {name} {measure}", len(values), values.mean(), values.min(), worst)

    for kind in ("gap", "interaction"):
        nulls = without_an_effect(grid(kind, [0.0], quick=False))
        show(f"false different, {kind}", len(nulls), *frequency(different, nulls, 2000))
        at_margin = grid(kind, [MARGIN], quick=False)
        show(f"false equivalent, {kind}", len(at_margin), *frequency(equivalent, at_margin, 4000))
    cancelling = [scenario for scenario in grid("gap", [0.0], quick=False) if scenario.skew]
    show("different, effects that cancel", len(cancelling), *frequency(different, cancelling, 1000))
    cuts = product(
        combine([0.03, 0.25], [MARGIN, 0.6], [100, 520], [1, 3], [0.85], [(True, 0.0)], ["gap"]), [0.5, 1]
    )
    false_when_cut = {case: false_equivalence_when_cut(*case, 200) for case in cuts}
    worst = max(false_when_cut, key=false_when_cut.get)
    mean = np.mean(list(false_when_cut.values()))
    show("false equivalent, cut answers", len(false_when_cut), mean, false_when_cut[worst], worst)

    several = [
        scenario for scenario in without_an_effect(grid("gap", [0.03, 0.1], False)) if scenario.samples > 1
    ]
    nulls = [each for kind in ("gap", "interaction") for each in without_an_effect(grid(kind, [0.0], False))]
    nulls = [scenario for scenario in nulls if scenario.samples > 1]
    show(
        "false different by the t-test alone",
        len(nulls),
        *frequency(lambda units, _: t_test(units), nulls, 20_000),
    )
    power = power_against_t_test(several, 1000)
    for band, rows in power.groupby(pd.cut(power["differing"], [0, 15, 30, np.inf]), observed=True):
        worst = rows.loc[rows["shortfall"].idxmax()]
        show(
            f"power below t, {band} differ",
            len(rows),
            rows["shortfall"].mean(),
            worst.shortfall,
            worst.scenario,
        )

    for kind in ("rate", "gap", "interaction"):
        scenarios = grid(kind, [0.0, 0.05, 0.2], quick=False)
        skewed_samples = [scenario for scenario in scenarios if scenario.skew and scenario.samples > 1]
        others = [scenario for scenario in scenarios if not scenario.skew or scenario.samples == 1]
        for name, chosen in [(kind, others), (f"{kind}, skewed samples", skewed_samples)]:
            if chosen:
                mean, highest, worst = frequency(missed, chosen, 2000)
                show(f"coverage, {name}", len(chosen), 1 - mean, 1 - highest, worst)
    sparse = Scenario(0, MARGIN, 52, 1, 0)
    show("false equivalent, interval alone", 1, *frequency(interval_alone, [sparse], 20_000))
    chances = {n: false_equivalence_without_noise(n) for n in range(20, 521)}
    highest, n = max((chance, n) for n, chance in chances.items())
    show("false equivalent, without noise", len(chances), sum(chances.values()) / len(chances), highest, n)
    false = whole_analysis(600)
    show("false different, whole analysis", len(false), false.mean(), false.max(), false.idxmax())

    for name, samples, shapes in [
        ("one sample", [1], [(False, 0.0), (True, 0.0), (True, 0.03)]),
        ("several samples", [3, 10], [(False, 0.0), (True, 0.0)]),
        ("several samples, skewed", [3, 10], [(True, 0.03)]),
    ]:
        scenarios = combine([0.01, 0.1, 0.5], [0.0, 0.05, 0.2], [0], samples, [0.0, 0.85], shapes, ["gap"])
        errors = [(abs(error), scenario) for error, scenario in plan_errors(scenarios, 6000)]
        show(f"plan error, {name}", len(errors), sum(e for e, _ in errors) / len(errors), *max(errors))

    populations = [(0, 0.0), (0.03, 0.05), (0.5, 0.0)]
    studies = product(populations, [(20, 1, 80), (100, 1, 100), (100, 10, 200), (520, 1, 400)], [False, True])
    corrected = [(Scenario(*rates, n, m, 0.85, True), k, biased) for rates, (n, m, k), biased in studies]
    show_coverage("corrected", {case: corrected_coverage(*case, 200) for case in corrected})
    cases = product([50, 300], [1, 5], [0.02, 0.1])
    show_coverage("judge", {case: agreement_coverage(*case, 500) for case in cases})
    sheets = {case: sheet_coverage(*case, 300) for case in product([0.03, 0.25], [0.6, 0.9])}
    show_coverage("weighted", {case: pd.Series({"sensitivity": share}) for case, share in sheets.items()})


if __name__ == "__main__":
    main()
