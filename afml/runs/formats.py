"""All that knows of earlier releases: their runs and journals, and the figures that have changed since."""

import json
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
from packaging.version import Version

from afml.files.jsonl import read_frame
from afml.records.contrast import Side
from afml.runs.artifacts import Findings
from afml.runs.table import pool
from afml.stats.layout import number_units
from afml.stats.measures import TAG
from afml.stats.results import Design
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


def read_findings(run: StoredRun) -> Findings:
    if run.has("findings.json"):
        return Findings.model_validate_json(run.file("findings.json").read_bytes())
    return _findings_of_format_1(run)


def _findings_of_format_1(run: StoredRun) -> Findings:
    """The tier gaps alone. That format names their cells only as text, and does not store the roles."""
    gaps = []
    for row in json.loads(run.file("contrasts.json").read_bytes()):
        if row["kind"] == "tier_gap":
            first, second = Side(*row.pop("a").split("/", 1)), Side(*row.pop("b").split("/", 1))
            gaps.append(row | {"first": first, "second": second})
    facts = run.record.facts
    design = Design(facts["tier"].split(","), {}, float(facts["margin"]), float(facts["alpha"]))
    return Findings.model_validate({"design": design, "contrasts": gaps})
