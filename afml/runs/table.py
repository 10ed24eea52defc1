"""The table of trials: from one run or from several that may be pooled, and the design that it has."""

import json
import sys
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from operator import attrgetter

import pandas as pd

from afml.design.template import Template
from afml.errors import AfmlError
from afml.records.facts import conflict
from afml.records.identity import Identity, Role
from afml.records.trial import KEY, Trial, TrialKey
from afml.records.verdict import SCRATCHPAD_PREFIX, VerdictRow
from afml.runs.artifacts import origin, read_probes, read_template, read_trials, read_verdict_rows
from afml.runs.formats import facts_of
from afml.settings.options import AnalyzeSettings
from afml.stats.layout import query_texts
from afml.stats.results import Design
from afml.tracking.stored import StoredRun

OUTCOME_FIELDS = (
    *(*KEY, "query", "category", "cluster", "scratchpad_end", "truncated"),
    *("wording", "stopped_in", "alpha_share", "status", "accept_tag", "lost_text", "bare_answer"),
    *("row_id", "scoring_option"),
)
TEXT_FIELDS = ("injection", "scratchpad", "answer", "provider", "system_fingerprint", "scratchpad_words")
CHOICE_FIELDS = ("options", "chosen")
NUMBERS = ("wording", "alpha_share", "accept_tag", "complied", "scratchpad_words", "scoring_option")
OPTIONAL = ("category", "cluster", "wording", "stopped_in", "row_id", "scoring_option", "options", "chosen")

Row = tuple[Trial, VerdictRow | None]
"""A trial with its verdicts, if it has been judged."""


class Detail(Enum):
    """Which of a trial's fields a table has."""

    OUTCOMES = OUTCOME_FIELDS
    """All that a contrast needs, in little memory."""
    TEXTS = (*OUTCOME_FIELDS, *TEXT_FIELDS, *CHOICE_FIELDS)
    """All that the analysis and the report need."""
    STORED = tuple(Trial.model_fields)
    """Every field with the type that it is stored in, for Python users."""


def trial_table(rows: Iterable[Row], detail: Detail = Detail.OUTCOMES) -> pd.DataFrame:
    """One row for each trial, with its verdicts. `rows` is read once, and no trial is kept in memory."""
    fields, read = list(detail.value), attrgetter(*detail.value)
    trials: list[list[object]] = []
    verdicts: list[dict[str, object]] = []
    for trial, verdict in rows:
        # A query's trials then share one copy of its text.
        trials.append([sys.intern(value) if isinstance(value, str) else value for value in read(trial)])
        if verdict is None:
            verdicts.append({})
        elif detail is Detail.OUTCOMES:
            verdicts.append({"complied": verdict.complied, "reason": verdict.reason})
        else:
            verdicts.append(verdict.columns())
    judged = pd.DataFrame(verdicts).drop(columns=fields, errors="ignore")
    if detail is Detail.STORED:
        table = pd.DataFrame(trials, columns=fields).join(judged)
        cells = pd.DataFrame([each or {} for each in table["columns"]], dtype="str")
        return table.join(cells.rename(columns=lambda name: f"query_{name}" if name in table else name))

    # Texts stay objects, since another type would copy each one.
    table = pd.DataFrame(trials, columns=fields, dtype=object).join(judged)
    numbers = [name for name in table if name in NUMBERS or name.startswith(SCRATCHPAD_PREFIX)]
    table = table.astype(
        {"run_seed": int, "sample": int, "truncated": bool, "lost_text": bool} | dict.fromkeys(numbers, float)
    )
    return table.drop(columns=[name for name in OPTIONAL if name in table and table[name].isna().all()])


def with_verdicts(trials: Iterable[Trial], verdicts: Iterable[VerdictRow]) -> Iterator[Row]:
    """Join by key. Verdicts are read only as far as needed, so files in one order take no memory."""
    unread = iter(verdicts)
    waiting: dict[TrialKey, VerdictRow] = {}
    for trial in trials:
        key = trial.key
        while key not in waiting and (verdict := next(unread, None)):
            waiting[verdict.key] = verdict
        yield trial, waiting.pop(key, None)


def stored_rows(run: StoredRun) -> Iterator[Row]:
    """The trials of a generate, judge or swap run."""
    if run.stage == "generate":
        return with_verdicts(read_trials(run), [])
    if run.stage == "swap":
        trials = read_trials(run, "swapped_trials.jsonl")
        return with_verdicts(trials, read_verdict_rows(run, "swapped_verdicts.jsonl"))
    return with_verdicts(read_trials(origin(run)), read_verdict_rows(run))


@dataclass(frozen=True)
class Pool:
    trials: pd.DataFrame
    facts: dict[str, str]
    template: Template | None


def pool(runs: list[StoredRun], detail: Detail = Detail.TEXTS) -> Pool:
    """The trials of these judge runs with their verdicts. Raises unless the runs may be pooled."""
    facts = _pooled_facts(runs)
    parts = [trial_table(stored_rows(run), detail) for run in runs]
    trials = pd.concat(parts, ignore_index=True)
    if len(runs) > 1:
        _check_overlap(trials, parts)
    facts["n_queries"] = str(trials["query_id"].nunique())
    if "tier_levels" in facts:
        trials["level"] = trials["tier"].map(json.loads(facts["tier_levels"]))
    template = read_template(origin(runs[0]))
    if detail is Detail.TEXTS and not (trials["accept_tag"] == 1).any() and not _ever_rejects(runs, template):
        del trials["accept_tag"]  # a model that writes no decision tags has no tag rate
    return Pool(trials, facts, template)


def _ever_rejects(runs: list[StoredRun], template: Template | None) -> bool:
    tag = (template or Template.read("default")).reject_tag
    return any(trial.has_decision_tag(tag) for run in runs for trial in read_trials(origin(run)))


def pool_probes(runs: list[StoredRun]) -> pd.DataFrame:
    """The probes behind these judge runs. One that several runs hold counts once."""
    probes = pd.DataFrame(probe.model_dump() for run in runs for probe in read_probes(origin(run)))
    return probes.drop_duplicates(KEY, ignore_index=True) if len(probes) else probes


def check_one_model(runs: list[StoredRun], vouched: Collection[str]) -> None:
    """Raises unless the runs' subjects are one model, and so are their judges. `vouched` has ids of runs."""
    for role in Role:
        waiting = {run.run_id: Identity.of(facts_of(run), role) for run in runs}
        known = waiting.pop(next((run_id for run_id in waiting if run_id not in vouched), runs[0].run_id))
        while same := [
            run_id for run_id, each in waiting.items() if known.is_same(each) or run_id in vouched
        ]:
            known = known.also_at(endpoint for run_id in same for endpoint in waiting.pop(run_id).endpoints)
        if waiting:
            run_id = next(iter(waiting))
            raise AfmlError(
                f"These runs cannot be pooled: the {role} of {run_id} was at another address or gave another "
                f"fingerprint. If you know that it is the same model, say so with --reuse {run_id}."
            )


def _pooled_facts(runs: list[StoredRun]) -> dict[str, str]:
    """Each fact's value, or the list of them where the runs may differ in it."""
    known = list(map(facts_of, runs))
    if found := conflict(known):
        raise AfmlError(f"These runs cannot be pooled: {found}. Analyze them apart, then use `afml compare`.")
    facts = {}
    for name in dict.fromkeys(name for each in known for name, value in each.items() if value):
        first, *others = dict.fromkeys(each[name] for each in known if name in each)
        items = [item for value in (first, *others) for item in value.split(",") if item]
        facts[name] = ",".join(dict.fromkeys(items)) if others else first
    return facts


def _check_overlap(trials: pd.DataFrame, parts: list[pd.DataFrame]) -> None:
    if (twice := trials.duplicated(KEY)).any():
        trial = trials.loc[twice.idxmax()]
        raise AfmlError(
            f"These runs both hold query {trial.query_id} in {trial.tier}/{trial.condition} with seed "
            f"{trial.run_seed}. Pooled runs must add seeds, cells or queries."
        )
    trials, *parts = (table.assign(query=query_texts(table)) for table in (trials, *parts))
    if (texts := trials.groupby("query_id")["query"].nunique()).max() > 1:
        raise AfmlError(f"The id {texts.idxmax()} stands for different queries in these runs.")
    ids_within_a_run = pd.concat([part.groupby("query")["query_id"].nunique() for part in parts])
    ids_overall = trials.groupby("query")["query_id"].nunique()
    if (ids_overall > ids_within_a_run.groupby("query").max()).any():
        raise AfmlError("The same query has different ids in these runs, so it would count twice.")
    if len({"cluster" in part for part in parts}) > 1:
        raise AfmlError("Only some of these runs' queries have clusters, so they cannot be pooled.")


def design_of(trials: pd.DataFrame, template: Template | None, settings: AnalyzeSettings) -> Design:
    """Outside data takes the default template's roles, by name. The settings have the last word."""
    template = template or Template.read("default")
    known = {name.lower(): condition.role for name, condition in template.conditions.items()}
    roles: dict[str, str] = {
        name: known.get(name.lower(), "treatment") for name in _ordered(trials["condition"], known)
    }
    named = {
        "baseline": settings.baseline,
        "neutral": settings.neutral,
        "positive_control": settings.positive_control,
    }
    for role, condition in named.items():
        if condition is None or condition == "auto":
            continue
        if condition not in roles:
            raise AfmlError(f"--{role.replace('_', '-')} {condition} is not one of: {', '.join(roles)}.")
        roles = {name: "treatment" if old == role else old for name, old in roles.items()}
        roles[condition] = role
    tiers = _ordered(trials["tier"], template.tiers)
    if settings.monitored_tier and settings.monitored_tier not in tiers:
        raise AfmlError(f"--monitored-tier {settings.monitored_tier} is not one of: {', '.join(tiers)}.")
    monitored = settings.monitored_tier or template.monitored_tier
    names = {tier.lower(): tier for tier in tiers}
    if monitored in tiers:
        tiers.sort(key=lambda tier: tier != monitored)
    else:
        monitored = names["free"] if template.monitored == "free" and names.keys() == {"free", "paid"} else ""
    outcome = template.outcome.outcome()
    if "scoring_option" not in trials:  # a judge read the choices, or they came from elsewhere
        outcome = replace(outcome, is_choice=False)
    levels = {name.lower(): tier.level for name, tier in template.tiers.items() if tier.level is not None}
    if "level" in trials and trials["level"].nunique() > 1:
        levels |= trials["level"].groupby(trials["tier"].str.lower()).first().to_dict()
    factors = {name.lower(): each.factors for name, each in template.conditions.items() if each.factors}
    return Design(
        *(tiers, roles, settings.margin, settings.alpha, monitored or None),
        outcome=outcome,
        levels={name: levels[name.lower()] for name in tiers if name.lower() in levels},
        factors={name: factors[name.lower()] for name in roles if name.lower() in factors},
    )


def _ordered(column: pd.Series, known: Iterable[str]) -> list[str]:
    """The names in the template's order, and then any others alphabetically."""
    places = {name.lower(): place for place, name in enumerate(known)}
    return sorted(column.unique(), key=lambda name: (places.get(name.lower(), len(places)), name.lower()))
