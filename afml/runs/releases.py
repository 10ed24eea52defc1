"""The figures that a release changed on purpose, so that `reproduce` can name the cause."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from afml.files.jsonl import read_frame
from afml.judging.prompt import JudgePrompt
from afml.runs.pool import pool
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


def had_retired_judge(judged: StoredRun) -> bool:
    prompt = JudgePrompt.parse(judged.file("inputs/judge.yaml").read_text(encoding="utf-8"), judged.run_id)
    return prompt.is_retired and judged.record.facts["judge_engine"] != "openai"


CHANGES = [
    Change(
        "0.2.0",
        "that local judge is gone, and the default one judged instead",
        ("verdicts.jsonl",),
        had_retired_judge,
    ),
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
    made_by = _numbers(original.record.environment["afml_version"])
    later = [change for change in CHANGES if _numbers(change.version) > made_by]
    return [change for change in later if file in change.files and change.applies(original)]


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
