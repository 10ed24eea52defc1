"""Whether one run's tier gap differs from another's, paired on the queries that they share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from math import nan
from typing import NamedTuple

import pandas as pd

from afml.records.cell import Cell
from afml.records.contrast import Conclusion, Contrast, Reason, Side
from afml.stats.contrasts import Contraster, withhold_equivalence
from afml.stats.kinds import INTERACTION, Pairing
from afml.stats.layout import lay_out, query_texts
from afml.stats.measures import verdicts
from afml.stats.results import Design
from afml.stats.tested import contrast_measure, doubt_about


@dataclass(frozen=True, eq=False)
class RunData:
    label: str
    trials: pd.DataFrame
    design: Design


class Difference(NamedTuple):
    a: RunData
    b: RunData
    condition: str
    tiers: tuple[str, str]
    """As `a` names them."""
    contrast: Contrast


def differences(
    runs: list[RunData],
    margin: float,
    alpha: float,
    are_same: Callable[[RunData, RunData, str], bool] = lambda *_: False,
) -> list[Difference]:
    """Every two runs in each condition that they share, as one family for Holm's correction.

    Each run's conditions become conditions of one large study, in which a difference is an interaction.
    `are_same` says that two runs hold the same trials of a condition, which are then no test of anything.
    """
    trials = _as_one_table(runs)
    roles = dict.fromkeys(trials["condition"].unique(), "treatment")
    design = Design(list(trials["tier"].unique()), roles, margin, alpha)
    layout = lay_out(trials, design)
    tested = {run: contrast_measure(verdicts(run.trials, run.design), run.trials, run.design) for run in runs}
    named, pairings, doubts = [], [], []
    for a, b in combinations(runs, 2):
        for condition in (name for name in a.design.roles if name in b.design.roles):
            for of_a, of_b in _matching_tiers(a.design, b.design):
                first = [Cell(tier, _name(a, condition)) for tier in of_a]
                second = [Cell(tier, _name(b, condition)) for tier in of_b]
                if not all(cell in layout.rows for cell in first + second):
                    continue
                pairs = [(first[0], first[1]), (second[1], second[0])]
                sides = Side(condition=_name(a, condition)), Side(condition=_name(b, condition))
                pairings.append(Pairing(*sides, pairs, summed=True, shared_only=True))
                named.append((a, b, condition, of_a))
                found = (
                    doubt_about([Cell(tier, condition) for tier in tiers], tested[run])
                    for run, tiers in [(a, of_a), (b, of_b)]
                )
                doubts.append(next(filter(None, found), Reason.NONE))
    contraster = Contraster(verdicts(trials, design), trials, layout, design)
    same = [are_same(a, b, condition) for a, b, condition, _ in named]
    family = iter(
        contraster.contrasts(
            INTERACTION, [each for each, is_same in zip(pairings, same, strict=True) if not is_same]
        )
    )
    contrasts = (
        _untested(*contraster.contrasts(INTERACTION, [pairing]))
        if is_same
        else withhold_equivalence(next(family), doubt)
        for pairing, is_same, doubt in zip(pairings, same, doubts, strict=True)
    )
    return [Difference(*names, contrast) for names, contrast in zip(named, contrasts, strict=True)]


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
