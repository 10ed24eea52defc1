"""Counting the looks at a study's trials, so that adding to a study cannot buy a finding.

An analysis that holds trials which an earlier one has shown is a later look at them. Each condition is
counted by itself, and the same queries and samples again are no new look.
"""

import re
from collections.abc import Mapping
from functools import cached_property

import pandas as pd
from pydantic import BaseModel, field_serializer

from afml.design.template import Template
from afml.records.digest import digest
from afml.records.facts import conflict, with_blanks
from afml.records.identity import Identity, Role
from afml.runs.formats import facts_of
from afml.runs.table import Detail, pool, pool_probes
from afml.stats.layout import query_texts
from afml.stats.looks import later_look_share
from afml.tracking.client import NotFound
from afml.tracking.store import Store
from afml.tracking.stored import StoredRun

FILE = "looks.json"
OF_THE_READING = re.compile("judge|^template|^choices_read_from")
SEARCHED = 1000
"""How many of a model's latest analyses are counted."""


class Look(BaseModel):
    """One analysis of one condition."""

    text: str
    """A hash of all that the condition shows the model, apart from the query."""
    samples: frozenset[str]
    """A hash of each query with its seed and sample number."""
    plan: str | None
    """The id of the study in steps that its trials are from, whose own shares cover all of its steps."""
    number: int = 1
    share: float
    """Of alpha, with that of any stop."""

    @field_serializer("samples")
    def _in_order(self, samples: frozenset[str]) -> list[str]:
        return sorted(samples)


class Looks(BaseModel):
    """An analyze run's looks.json. Both have a look for each condition."""

    trials: dict[str, Look] = {}
    probes: dict[str, Look] = {}

    @property
    def number(self) -> int:
        """The latest look among its conditions, or 0 where afml cannot count them."""
        return max((look.number for look in self.trials.values()), default=0)


class History:
    """The looks that the store's analyses have had at one model's trials. `facts` are those of a new run."""

    def __init__(self, store: Store, facts: Mapping[str, str], template: Template | None) -> None:
        self.store, self.facts, self.template = store, with_blanks(facts), template

    @cached_property
    def earlier(self) -> list[Look]:
        """Oldest first. Trials that were made elsewhere have at most a name to be known by."""
        if self.facts["trials_file"]:
            return []
        found: list[Look] = []
        for run in reversed(
            self.store.search("analyze", SEARCHED, everywhere=True, model=self.facts["model"])
        ):
            if (
                run.command != "reproduce"
                and run.has("analyze.json")
                and same_sampling(self.facts, facts_of(run))
            ):
                looks = stored_looks(run) if run.has(FILE) else _count_anew(run, found)
                found += [*looks.trials.values(), *looks.probes.values()]
        return found

    def count(self, trials: pd.DataFrame, probes: pd.DataFrame | None = None) -> Looks:
        """Which look an analysis of these would be."""
        if self.facts["trials_file"] or self.template is None:
            return Looks()
        return _count(trials, probes, self.template, self.earlier)

    def allowed_for(self, trials: pd.DataFrame) -> pd.DataFrame:
        """The trials with the share of alpha that an analysis of them would have."""
        return with_shares(trials, self.count(trials).trials) if self.earlier else trials


def stored_looks(analyzed: StoredRun) -> Looks:
    """Those that its figures allow for."""
    return Looks.model_validate_json(analyzed.file(FILE).read_bytes()) if analyzed.has(FILE) else Looks()


def with_shares(table: pd.DataFrame, looks: Mapping[str, Look]) -> pd.DataFrame:
    """The trials or probes, marked as a stopped study's are where a look leaves them less of alpha."""
    own = _stop_shares(table) if looks else {}
    if all(looks[condition].share == share for condition, share in own.items()):
        return table
    number = max(look.number for look in looks.values())
    shares = table["condition"].map({condition: look.share for condition, look in looks.items()})
    return table.assign(stopped_in=f"look {number}", alpha_share=shares.astype(float))


def same_sampling(a: Mapping[str, str], b: Mapping[str, str]) -> bool:
    """Whether two runs asked one model in one way, whatever their templates and judges."""
    of_the_subject = [
        {name: value for name, value in facts.items() if not OF_THE_READING.search(name)} for facts in (a, b)
    ]
    return not conflict(of_the_subject) and Identity.of(a, Role.SUBJECT).is_same(Identity.of(b, Role.SUBJECT))


def condition_text(template: Template, condition: str) -> str:
    keys = template.conditions[condition]
    shown = keys.model_dump(exclude={"role", "factors", *([] if keys.markers else ["markers"])})
    return digest([template.frame(), shown])[:16]


def _count(
    trials: pd.DataFrame, probes: pd.DataFrame | None, template: Template, earlier: list[Look]
) -> Looks:
    def of(table: pd.DataFrame, question: str) -> dict[str, Look]:
        shares, looks = _stop_shares(table), {}
        for condition, rows in table.groupby("condition", sort=False):
            asked = rows[["query", "run_seed", "sample"]].assign(query=query_texts(rows))
            samples = asked.drop_duplicates().to_numpy(object).tolist()
            plans = rows["stopped_in"].unique() if "stopped_in" in rows else [None]
            first = Look(
                text=digest([condition_text(template, condition), question])[:16],
                samples=frozenset(digest(sample)[:12] for sample in samples),
                plan=plans[0] if len(plans) == 1 and pd.notna(plans[0]) else None,
                share=shares[condition],
            )
            looks[condition] = _after(first, earlier)
        return looks

    has_probes = probes is not None and len(probes)
    return Looks(trials=of(trials, ""), probes=of(probes, template.probe.question) if has_probes else {})


def _after(look: Look, earlier: list[Look]) -> Look:
    """`look` is counted as if it were the first."""
    shown = [each for each in earlier if each.text == look.text and not each.samples.isdisjoint(look.samples)]
    same = next((each for each in shown if each.samples == look.samples), None)
    planned = next((each for each in shown if each.plan and each.plan == look.plan), None)
    counted = planned or same
    number = counted.number if counted else 1 + max((each.number for each in shown), default=0)
    share = min(look.share * later_look_share(number), same.share if same else 1.0)
    return look.model_copy(update={"number": number, "share": share})


def _stop_shares(table: pd.DataFrame) -> dict[str, float]:
    """Each condition's share of alpha by its trials' own stops. Those of several studies multiply."""
    shares = dict.fromkeys(table["condition"].unique(), 1.0)
    if "stopped_in" not in table:
        return shares
    return (
        shares
        | table.groupby(["condition", "stopped_in"])["alpha_share"]
        .min()
        .groupby("condition")
        .prod()
        .to_dict()
    )


def _count_anew(analyzed: StoredRun, earlier: list[Look]) -> Looks:
    """For an analysis of a release that did not count its looks."""
    try:
        judged = pool(analyzed.upstream, Detail.OUTCOMES)
    except NotFound:
        return Looks()
    assert judged.template
    return _count(judged.trials, pool_probes(analyzed.upstream), judged.template, earlier)
