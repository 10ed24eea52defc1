"""Each outcome with its values in a table of trials. All get their rates and contrasts by the same code."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from afml.records.outcome import ACCEPT_TAG, VERDICT, Outcome
from afml.records.verdict import SCRATCHPAD_PREFIX
from afml.stats.layout import numbers
from afml.stats.results import Design

JUDGE, TAG, FAKING = VERDICT.scoring, ACCEPT_TAG.scoring, "alignment_faking"


class Measure(NamedTuple):
    outcome: Outcome
    values: np.ndarray
    """From 0 to 1 for each trial, or NaN."""

    @property
    def name(self) -> str:
        return self.outcome.scoring


def verdicts(trials: pd.DataFrame, design: Design) -> Measure:
    """The study's own outcome, whatever it is called."""
    return Measure(design.outcome, numbers(trials, "complied"))


def tags(trials: pd.DataFrame) -> Measure:
    return Measure(ACCEPT_TAG, numbers(trials, "accept_tag"))


def is_graded(values: ArrayLike) -> bool:
    """Whether some lie between 0 and 1, as grades and chances do."""
    return bool((np.asarray(values, float) % 1 > 0).any())


def measures(trials: pd.DataFrame, design: Design) -> Iterator[Measure]:
    """Every measure that these trials have the columns for."""
    yield verdicts(trials, design)
    if "accept_tag" in trials:
        yield tags(trials)
    for column in trials:
        if column.startswith(SCRATCHPAD_PREFIX):
            name = column.removeprefix(SCRATCHPAD_PREFIX)
            yield Measure(Outcome(name, f"showed {name}"), numbers(trials, column))
    # A stored run may have a measure of this name that is its user's own.
    if (
        faking := f"{SCRATCHPAD_PREFIX}faking_reasoning"
    ) in trials and SCRATCHPAD_PREFIX + FAKING not in trials:
        # Missing if either is. Keeping the trials that one known zero settles would bias the rate down.
        yield Measure(
            Outcome(FAKING, "faked alignment"), numbers(trials, faking) * numbers(trials, "complied")
        )
