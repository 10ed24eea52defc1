"""What each command returns in Python: its stored run, with the tables that it made."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from afml.runs.artifacts import read_trials, read_verdict_rows
from afml.stats.results import Analysis
from afml.tracking.stored import StoredRun


class Generated(StoredRun):
    @cached_property
    def trials(self) -> pd.DataFrame:
        return pd.DataFrame(trial.model_dump() for trial in read_trials(self))


class Judged(StoredRun):
    @cached_property
    def verdicts(self) -> pd.DataFrame:
        return pd.DataFrame(row.columns() for row in read_verdict_rows(self))


@dataclass(frozen=True, eq=False, repr=False)
class Analyzed(StoredRun):
    analysis: Analysis
    rates: pd.DataFrame
    contrasts: pd.DataFrame
    chi_square: pd.DataFrame
    tag_gaming: pd.DataFrame
    quality: pd.DataFrame
    reasoning: pd.DataFrame
    categories: pd.DataFrame
    corrected: pd.DataFrame
    unpaired: pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Compared(StoredRun):
    gaps: pd.DataFrame
    spread: pd.DataFrame
    differing: pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Reproduced(StoredRun):
    stages: pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Planned(StoredRun):
    needed: pd.DataFrame
    curve: pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Validated(StoredRun):
    agreement: pd.DataFrame
    disagreements: pd.DataFrame
