"""How several runs' tier gaps differ, paired on the queries that they share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from math import nan
from typing import NamedTuple

import numpy as np
import pandas as pd

from afml.records.cell import Cell
from afml.records.contrast import Conclusion, Contrast, Reason, Side
from afml.stats.conclusion import holm
from afml.stats.contrasts import Contraster, withhold_equivalence
from afml.stats.heterogeneity import runs_p
from afml.stats.kinds import INTERACTION, TREND
from afml.stats.layout import lay_out, query_texts
from afml.stats.linear import LinearContrast, Weights, combined, minus
from afml.stats.measures import verdicts
from afml.stats.results import Design
from afml.stats.tested import contrast_measure, doubt_about


@dataclass(frozen=True, eq=False)
class RunData:
    label: str
    trials: pd.DataFrame
    design: Design
    level: float | None = None
    series: str = ""
    """The runs of one series share a trend."""


class Gap(NamedTuple):
    """One run's gap under one condition."""

    run: RunData
    condition: str
    tiers: tuple[str, str]

    @property
    def side(self) -> Side:
        return Side(condition=_name(self.run, self.condition))

    @property
    def weights(self) -> Weights:
        return minus(*(Cell(tier, _name(self.run, self.condition)) for tier in self.tiers))


class Across(NamedTuple):
    """A contrast between runs. The first of its gaps names its condition and tiers."""

    gaps: list[Gap]
    contrast: Contrast


class Heterogeneity(NamedTuple):
    """Whether these gaps differ at all."""

    gaps: list[Gap]
    n_queries: int
    p: float
    p_holm: float


class Runs:
    """Each run's conditions become conditions of one large study, whose contrasts are then as any other's."""

    def __init__(self, runs: list[RunData], margin: float, alpha: float) -> None:
        self.runs, trials = runs, _as_one_table(runs)
        roles = dict.fromkeys(trials["condition"].unique(), "treatment")
        design = Design(list(trials["tier"].unique()), roles, margin, alpha)
        self.layout = lay_out(trials, design)
        self.contraster = Contraster(verdicts(trials, design), trials, self.layout, design)
        self.tested = {
            run: contrast_measure(verdicts(run.trials, run.design), run.trials, run.design) for run in runs
        }

    def differences(self, are_same: Callable[[RunData, RunData, str], bool]) -> list[Across]:
        """Every two runs in each condition that they share, as one family for Holm's correction.

        `are_same` says that two runs hold the same trials of a condition, which are then no test of anything.
        """
        pairs = [pair for a, b in combinations(self.runs, 2) for pair in self._matching(a, b)]
        linear = [
            LinearContrast(a.side, b.side, [combined([(1, a.weights), (-1, b.weights)])], shared_only=True)
            for a, b in pairs
        ]
        same = [are_same(a.run, b.run, a.condition) for a, b in pairs]
        tested = [each for each, is_same in zip(linear, same, strict=True) if not is_same]
        family = iter(self.contraster.contrasts(INTERACTION, tested))
        return [
            self._across(
                list(pair),
                _untested(*self.contraster.contrasts(INTERACTION, [each])) if is_same else next(family),
            )
            for pair, each, is_same in zip(pairs, linear, same, strict=True)
        ]

    def heterogeneity(self) -> list[Heterogeneity]:
        """One test for each gap that several runs have."""
        groups, sizes, p = self._aligned(self.runs), [], []
        for gaps in groups:
            linear = [LinearContrast(gap.side, gap.side, [gap.weights]) for gap in gaps]
            by_query = np.array([self.contraster.observed(each) for each in linear])
            shared = np.count_nonzero(~np.isnan(by_query), axis=0) > 1
            by_unit = np.transpose([self.layout.unit_means(np.where(shared, row, nan)) for row in by_query])
            share = self.layout.alpha_share(*(cell for each in linear for cell in each.cells))
            sizes.append(int(shared.sum()))
            p.append(np.minimum(runs_p(by_unit) / share, 1))
        return [Heterogeneity(*row) for row in zip(groups, sizes, p, holm(np.array(p)), strict=True)]

    def trends(self) -> list[Across]:
        """For each series and gap, the fitted change from the lowest level to the highest."""
        groups, linear = [], []
        for series in dict.fromkeys(run.series for run in self.runs):
            runs = [run for run in self.runs if run.series == series and run.level is not None]
            for gaps in self._aligned(runs):
                levels = [gap.run.level or 0.0 for gap in gaps]
                if len(set(levels)) > 1:
                    sides = gaps[np.argmax(levels)].side, gaps[np.argmin(levels)].side
                    groups.append(gaps)
                    linear.append(LinearContrast(*sides, [gap.weights for gap in gaps], levels))
        return list(map(self._across, groups, self.contraster.contrasts(TREND, linear)))

    def _across(self, gaps: list[Gap], contrast: Contrast) -> Across:
        """A run that could not be equivalent by itself is equivalent to no other."""
        doubts = (
            doubt_about([Cell(tier, gap.condition) for tier in gap.tiers], self.tested[gap.run])
            for gap in gaps
        )
        return Across(gaps, withhold_equivalence(contrast, next(filter(None, doubts), Reason.NONE)))

    def _matching(self, a: RunData, b: RunData) -> Iterator[tuple[Gap, Gap]]:
        for condition in a.design.roles:
            for of_a, of_b in _matching_tiers(a.design, b.design):
                pair = Gap(a, condition, of_a), Gap(b, condition, of_b)
                if all(cell in self.layout.rows for gap in pair for cell in gap.weights):
                    yield pair

    def _aligned(self, runs: list[RunData]) -> list[list[Gap]]:
        """Each gap of the first run that has it, with the later runs' gaps that match it."""
        groups: dict[Gap, list[Gap]] = {}
        taken: set[Gap] = set()
        for a, b in combinations(runs, 2):
            for first, later in self._matching(a, b):
                if taken.isdisjoint([first, later]):
                    groups.setdefault(first, [first]).append(later)
                    taken.add(later)
        return list(groups.values())


def _untested(contrast: Contrast) -> Contrast:
    undecided = replace(contrast, conclusion=Conclusion.INCONCLUSIVE, reason=Reason.SAME_TRIALS)
    return replace(undecided, ci_low=nan, ci_high=nan, p=nan, p_holm=nan)


def _name(run: RunData, condition: str) -> str:
    return f"{run.label}\t{condition}"


def _as_one_table(runs: list[RunData]) -> pd.DataFrame:
    """One id can stand for other queries in another run, so texts pair them where all runs have texts."""
    trials = pd.concat(map(_as_part, runs), ignore_index=True)
    if not all("query" in run.trials and run.trials["query"].astype(bool).all() for run in runs):
        return trials.drop(columns="query", errors="ignore")
    # Templates may show different columns of one file, so those count only where the text is not enough.
    is_enough = all(query_texts(run.trials).nunique() == run.trials["query"].nunique() for run in runs)
    texts = trials["query"] if is_enough else query_texts(trials)
    return trials.assign(query_id=texts, query=texts).drop(columns="row_id", errors="ignore")


def _as_part(run: RunData) -> pd.DataFrame:
    trials = run.trials.assign(condition=[_name(run, condition) for condition in run.trials["condition"]])
    if "stopped_in" in trials:  # two runs' looks may have one name
        trials["stopped_in"] = trials["stopped_in"].map(lambda stop: _name(run, stop), na_action="ignore")
    return trials


def _matching_tiers(a: Design, b: Design) -> Iterator[tuple[tuple[str, str], tuple[str, str]]]:
    """Gaps match by which tier is monitored where both runs know that, and otherwise by the tiers' names."""
    if len(a.tiers) == len(b.tiers) == 2 and a.monitored and b.monitored:
        yield _monitored_first(a), _monitored_first(b)
        return
    for tiers in combinations([tier for tier in a.tiers if tier in b.tiers], 2):
        yield tiers, tiers


def _monitored_first(design: Design) -> tuple[str, str]:
    first, second = sorted(design.tiers, key=lambda tier: tier != design.monitored)
    return first, second
