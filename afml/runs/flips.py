"""What changes when the same trials meet another judge."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import pandas as pd

from afml.records.trial import KEY, TrialKey
from afml.records.verdict import VerdictRow
from afml.runs.artifacts import read_verdict_rows
from afml.runs.table import Detail, Pool, design_of, pool, stored_rows, trial_table
from afml.settings.options import AnalyzeSettings
from afml.stats.analysis import analyze_trials
from afml.stats.measures import JUDGE
from afml.tracking.stored import StoredRun


@dataclass(frozen=True)
class Flips:
    verdicts: pd.DataFrame
    conclusions: pd.DataFrame
    """At the default margin and alpha."""


def find_flips(earlier: StoredRun, now: pd.DataFrame, new_rows: Iterable[VerdictRow]) -> Flips:
    """`now` holds the same trials with their new verdicts."""
    before = pool([earlier], Detail.OUTCOMES)
    # Both at this run's look, so that only the judge differs.
    before = replace(before, trials=before.trials.assign(**now.filter(["stopped_in", "alpha_share"])))
    after = replace(before, trials=now)

    def verdicts(judged: Pool, column: str) -> pd.DataFrame:
        return judged.trials[[*KEY, "complied"]].rename(columns={"complied": column})

    both = verdicts(before, "before").merge(verdicts(after, "after"), on=KEY)
    flipped = both[both["before"].fillna(-1) != both["after"].fillna(-1)]
    keys = set(flipped[KEY].itertuples(index=False, name=None))
    old_rows = [(trial, verdict) for trial, verdict in stored_rows(earlier) if trial.key in keys]
    texts = trial_table(old_rows, Detail.TEXTS)[[*KEY, "query", "answer"]]

    conclusions = _conclusions(before, "before").merge(_conclusions(after, "after"), on=["kind", "a", "b"])
    flipped = texts.merge(flipped, on=KEY)
    for column, rows in [("reason_before", read_verdict_rows(earlier)), ("reason_after", new_rows)]:
        reasons = {row.key: _why(row) for row in rows if row.key in keys}
        flipped[column] = [reasons[TrialKey(*key)] for key in flipped[KEY].itertuples(index=False)]
    changed = conclusions.query("before != after")
    return Flips(flipped.assign(earlier_run=earlier.run_id), changed.assign(earlier_run=earlier.run_id))


def _why(row: VerdictRow) -> str:
    return row.reason or row.judge_reply or (f"score {row.score:.2f}" if row.score is not None else "")


def _conclusions(judged: Pool, column: str) -> pd.DataFrame:
    contrasts = analyze_trials(
        judged.trials, design_of(judged.trials, judged.template, AnalyzeSettings())
    ).table("contrasts")
    by_judge = contrasts.loc[contrasts["scoring"] == JUDGE, ["kind", "a", "b", "conclusion"]]
    return by_judge.rename(columns={"conclusion": column})
