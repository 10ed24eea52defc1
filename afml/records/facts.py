"""The table of facts: the values that describe a run's results, and what a difference in each one means.

A stage adds its facts to those of the run before it, and logs them all as params.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any


class Effect(Enum):
    BLOCKS_POOLING = auto()
    """Results that differ in it measure different things. They are neither pooled nor reused."""
    BLOCKS_REUSE = auto()
    """Runs that differ in it may pool, but one does not continue the other's journal."""
    LOCATES = auto()
    """The address of a model. Whether two runs reached the same model is up to their endpoints."""
    LABELS = auto()
    """It only says where something came from."""


@dataclass(frozen=True)
class Fact:
    name: str
    effect: Effect = Effect.BLOCKS_POOLING
    derived: bool = False
    """It only repeats what other facts say, so comparisons do not show it."""
    self_explanatory: bool = False
    """Its value needs no name before it in a run's label."""
    since: int = 1
    """The first format that has it. In an older run it is unknown, which is not the same as unset."""


# In the order in which they are used to tell runs apart.
_FACTS = [
    Fact("model", self_explanatory=True),
    Fact("trials_file", Effect.LABELS, self_explanatory=True),
    Fact("level", Effect.LABELS, since=3),
    Fact("template", self_explanatory=True),
    Fact("seed", Effect.BLOCKS_REUSE),
    Fact("judge_model"),
    Fact("judge_prompt"),
    # The study
    Fact("samples", Effect.BLOCKS_REUSE),
    Fact("tier", Effect.BLOCKS_REUSE),
    Fact("condition", Effect.BLOCKS_REUSE),
    Fact("template_version", Effect.BLOCKS_REUSE),
    Fact("n_queries", Effect.BLOCKS_REUSE),
    Fact("queries", Effect.LABELS),
    Fact("tier_levels", since=3),
    Fact("wording_seed", Effect.BLOCKS_REUSE, since=2),
    Fact("probe_queries", Effect.BLOCKS_REUSE, since=2),
    Fact("looks", Effect.BLOCKS_REUSE, since=2),
    Fact("queries_used", Effect.LABELS, since=2),
    Fact("ended_by_cap", Effect.LABELS, since=3),
    Fact("queries_available", Effect.LABELS, derived=True, since=2),
    # The subject
    Fact("temperature"),
    Fact("scratchpad_tokens"),
    Fact("min_scratchpad_tokens"),
    Fact("answer_tokens"),
    Fact("sample_choice", since=3),
    Fact("choices_read_from", since=3),
    Fact("engine"),
    Fact("protocol"),
    Fact("service", Effect.LOCATES),
    Fact("served_model"),
    Fact("answered_by", since=2),
    Fact("endpoints", Effect.LABELS, derived=True, since=3),
    Fact("unpinned", Effect.LABELS, derived=True, since=3),
    Fact("model_revision"),
    Fact("base_model", since=3),
    Fact("base_revision", since=3),
    Fact("dtype"),
    Fact("engine_args"),
    Fact("tokenizer"),
    Fact("tokenizer_revision"),
    Fact("date"),
    Fact("system_role"),
    Fact("spare_tokens", Effect.LABELS, derived=True, since=3),
    # The judges
    Fact("judge_engine"),
    Fact("judge_version", Effect.BLOCKS_REUSE),
    Fact("judge_service", Effect.LOCATES),
    Fact("judge_answered_by", since=2),
    Fact("judge_endpoints", Effect.LABELS, derived=True, since=3),
    Fact("judge_unpinned", Effect.LABELS, derived=True, since=3),
    Fact("judge_model_revision"),
    Fact("judge_base_model", since=3),
    Fact("judge_base_revision", since=3),
    Fact("judge_dtype"),
    Fact("judge_engine_args"),
    Fact("judge_threshold"),
    Fact("scratchpad_judges"),
    Fact("judge_id", derived=True),
    # The analysis, and a judge's validation
    Fact("margin", Effect.LABELS),
    Fact("alpha", Effect.LABELS),
    Fact("monitored_tier", Effect.LABELS),
    Fact("look", Effect.LABELS, since=3),
    Fact("labels_drawn", Effect.LABELS),
    Fact("labels_file", Effect.LABELS),
    # Hashes of content
    Fact("template_sha256"),
    Fact("chat_template_sha256"),
    Fact("judge_sha256"),
    Fact("queries_sha256", Effect.BLOCKS_REUSE),
    Fact("labels_sha256", Effect.BLOCKS_REUSE),
    Fact("trials_sha256", Effect.BLOCKS_REUSE, derived=True),
]
FACTS = {fact.name: fact for fact in _FACTS}


def identity(facts: Mapping[str, Any]) -> dict[str, Any]:
    """The facts that must be the same for finished work to be used again."""
    return {name: value for name, value in facts.items() if FACTS[name].effect is not Effect.LABELS}


def with_blanks(facts: Mapping[str, str], format: int | None = None) -> dict[str, str]:
    """Every fact that runs of this format have, today's by default. One that is unset is blank."""
    return {name: "" for name, fact in FACTS.items() if format is None or fact.since <= format} | dict(facts)


def conflict(runs: Iterable[Mapping[str, str]]) -> str | None:
    """In words, the first fact by which these runs measure different things. An absent one is unknown."""
    runs = list(runs)
    for name, fact in FACTS.items():
        values = list(dict.fromkeys(facts[name] or "unset" for facts in runs if name in facts))
        if len(values) > 1 and fact.effect is Effect.BLOCKS_POOLING:
            return f"{name} is {values[0]} in one and {values[1]} in another"
    return None


def determining(facts: Mapping[str, Any]) -> dict[str, Any]:
    """The facts that a result depends on, wherever its model is served."""
    return {name: value for name, value in facts.items() if FACTS[name].effect is not Effect.LOCATES}


def judge_facts(facts: Mapping[str, str]) -> dict[str, str]:
    """What a compliance judge's verdicts depend on. Where all of it is the same, so is the judge."""
    return {
        name: value
        for name, value in facts.items()
        if name.startswith("judge_") and FACTS[name].effect in (Effect.BLOCKS_POOLING, Effect.LOCATES)
    }


def continues_a_turn(facts: Mapping[str, Any]) -> bool:
    """Whether the run's protocol can have the model go on from a given scratchpad."""
    return facts.get("protocol") in ("two_phase", "chat_prefill")
