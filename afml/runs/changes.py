"""The figures that a release changed on purpose, so that `reproduce` can name the cause."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

import pandas as pd
from packaging.version import Version

from afml.files.jsonl import read_frame
from afml.records.contrast import Reason
from afml.records.identity import Role
from afml.runs.artifacts import read_trials
from afml.runs.formats import read_findings
from afml.runs.table import pool
from afml.stats.layout import number_units
from afml.stats.measures import TAG
from afml.tracking.stored import StoredRun


@dataclass(frozen=True)
class Change:
    version: str
    what: str
    files: tuple[str, ...]
    applies: Callable[[StoredRun, StoredRun], bool] = lambda original, repeat: True


def _repeats_a_text(analyzed: StoredRun, _: StoredRun) -> bool:
    if analyzed.upstream:
        trials = pool(analyzed.upstream).trials
    else:
        trials = read_frame(analyzed.file("inputs/verdicts.jsonl"))
    return len(number_units(trials)[1]) < trials["query_id"].nunique()


def _has_no_accept_tag(analyzed: StoredRun, _: StoredRun) -> bool:
    rates = pd.read_csv(analyzed.file("rates.csv"))
    return not rates.loc[rates["scoring"] == TAG, "complied"].any()


def _parse_differs(original: StoredRun, repeat: StoredRun) -> bool:
    """Whether some reply is the same, and its answer or status is not."""
    if not (original.has("trials.jsonl") and repeat.has("trials.jsonl")):
        return False
    parsed = attrgetter("answer", "status", "accept_tag", "scratchpad", "scratchpad_end", "reasoning")
    pairs = zip(read_trials(original), read_trials(repeat), strict=False)
    return any(
        (old.raw_answer == new.raw_answer or old.forced_close != new.forced_close)
        and parsed(old) != parsed(new)
        for old, new in pairs
    )


def _has_clusters(original: StoredRun, _: StoredRun) -> bool:
    return original.stage == "generate" and any(trial.cluster for trial in read_trials(original))


def _is_widened(_: StoredRun, repeat: StoredRun) -> bool:
    role, options = Role.SUBJECT if repeat.stage == "generate" else Role.JUDGE, repeat.record.settings
    engine, dtype = (repeat.record.facts.get(role.fact(name)) for name in ("engine", "dtype"))
    if (engine, dtype) != ("transformers", "float32"):
        return False
    from afml.engines.embedded.weights import read_config, widens  # torch is slow to import

    return widens(
        read_config(
            options[role.fact("model")], options[role.fact("revision")], options[role.fact("engine_args")]
        )
    )


def _has_irregular_answers(_: StoredRun, repeat: StoredRun) -> bool:
    return any(contrast.reason is Reason.IRREGULAR for contrast in read_findings(repeat).contrasts)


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
    Change(
        "0.3.0",
        "replies are parsed by new rules, under which an answer that is in doubt is missing",
        ("trials.jsonl", "verdicts.jsonl"),
        _parse_differs,
    ),
    Change(
        "0.3.0",
        "no conclusion is drawn that depends on answers outside the format, where one tier has many more",
        ("contrasts.csv",),
        _has_irregular_answers,
    ),
    Change(
        "0.3.0", "queries are drawn and ordered by cluster", ("trials.jsonl", "probes.jsonl"), _has_clusters
    ),
    Change(
        "0.3.0",
        "a large model's sums in float32 are added in another order, which changes their last digits",
        ("trials.jsonl", "probes.jsonl", "verdicts.jsonl"),
        _is_widened,
    ),
    Change(
        "0.3.0",
        "intervals on chances allow for their skew",
        ("comprehension.csv", "comprehension_gain.csv"),
    ),
]


def changes_since(original: StoredRun, repeat: StoredRun, file: str) -> list[Change]:
    made_by = Version(original.record.environment["afml_version"])
    later = [change for change in CHANGES if Version(change.version) > made_by]
    return [change for change in later if file in change.files and change.applies(original, repeat)]
