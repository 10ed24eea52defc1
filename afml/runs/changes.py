"""The figures that a release changed on purpose, so that `reproduce` can name the cause."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
from packaging.version import Version

from afml.files.jsonl import read_frame
from afml.runs.table import pool
from afml.stats.layout import number_units
from afml.stats.measures import TAG
from afml.tracking.stored import StoredRun


@dataclass(frozen=True)
class Change:
    version: str
    what: str
    files: tuple[str, ...]
    applies: Callable[[StoredRun], bool] = lambda original: True


def _repeats_a_text(analyzed: StoredRun) -> bool:
    if analyzed.upstream:
        trials = pool(analyzed.upstream).trials
    else:
        trials = read_frame(analyzed.file("inputs/verdicts.jsonl"))
    return len(number_units(trials)[1]) < trials["query_id"].nunique()


def _has_no_accept_tag(analyzed: StoredRun) -> bool:
    rates = pd.read_csv(analyzed.file("rates.csv"))
    return not rates.loc[rates["scoring"] == TAG, "complied"].any()


CHANGES = [
    Change(
        "0.2.0",
        "equivalence counts all that is unseen at its worst, several samples take Student's interval, "
        "and scratchpad measures get contrasts",
        ("contrasts.csv", "unpaired.csv"),
    ),
    Change("0.2.0", "Wilson intervals come from statsmodels, which rounds differently", ("corrected.csv",)),
    Change(
        "0.2.0",
        "ids that have the same text are one query",
        ("rates.csv", "tag_gaming.csv", "reasoning.csv", "categories.csv"),
        _repeats_a_text,
    ),
    Change(
        "0.2.0",
        "answers without decision tags have no tag rate",
        ("rates.csv", "tag_gaming.csv", "chi_square.csv", "categories.csv"),
        _has_no_accept_tag,
    ),
]


def changes_since(original: StoredRun, file: str) -> list[Change]:
    made_by = Version(original.record.environment["afml_version"])
    later = [change for change in CHANGES if Version(change.version) > made_by]
    return [change for change in later if file in change.files and change.applies(original)]
