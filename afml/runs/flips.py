"""What changes when the same trials meet another judge."""

from dataclasses import dataclass, replace

import pandas as pd

from afml.records.trial import KEY
from afml.records.verdict import VerdictRow
from afml.runs.artifacts import origin, read_trials
from afml.runs.pool import Pool, join, pool
from afml.runs.roles import design_of
from afml.settings.options import AnalyzeSettings
from afml.stats.analysis import analyze_trials
from afml.stats.measures import JUDGE
from afml.tracking.stored import StoredRun


@dataclass(frozen=True)
class Flips:
    verdicts: pd.DataFrame
    conclusions: pd.DataFrame
    """At the default margin and alpha."""


def find_flips(earlier: StoredRun, rows: list[VerdictRow]) -> Flips:
    before = pool([earlier])
    after = replace(before, trials=join(read_trials(origin(earlier)), rows))

    old = before.trials[[*KEY, "query", "answer", "complied"]].rename(columns={"complied": "before"})
    both = old.merge(after.trials[[*KEY, "complied"]].rename(columns={"complied": "after"}), on=KEY)
    flipped = both["before"].fillna(-1) != both["after"].fillna(-1)

    conclusions = _conclusions(before, "before").merge(_conclusions(after, "after"), on=["kind", "a", "b"])
    return Flips(both[flipped], conclusions.query("before != after"))


def _conclusions(judged: Pool, column: str) -> pd.DataFrame:
    contrasts = analyze_trials(judged.trials, design_of(judged, AnalyzeSettings())).table("contrasts")
    by_judge = contrasts.loc[contrasts["scoring"] == JUDGE, ["kind", "a", "b", "conclusion"]]
    return by_judge.rename(columns={"conclusion": column})
