"""The model under study: which engine runs it, by which protocol, and what identifies it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from afml.engines.interface import Engine
from afml.engines.loader import Loader
from afml.engines.tokenizer import ChatTokenizer
from afml.generation.budgets import fit_budgets
from afml.generation.prompt import Prompts
from afml.generation.protocols import OneCall, TwoPhase
from afml.generation.study import Study
from afml.records.digest import digest
from afml.settings.options import GenerateSettings

RETOKENIZING_SLACK = 8


@dataclass
class Subject:
    protocol: TwoPhase | OneCall
    engine: Callable[[Loader], AbstractContextManager[Engine]]
    facts: dict[str, Any]
    pinned: dict[str, Any] = field(default_factory=dict)
    """The options that were worked out here, and that a repeat of the run must be given."""
    chat_template: str | None = None


def two_phase(
    settings: GenerateSettings, study: Study, prompts: Prompts, context: Any
) -> tuple[TwoPhase, int]:
    """The protocol with budgets that fit, and the most tokens that one of its trials can hold."""
    tokenizer, closer = prompts.tokenizer, study.template.closer
    closing = len(tokenizer.encode(closer)) + RETOKENIZING_SLACK if closer else 0
    longest = study.longest(lambda query, cell: len(tokenizer.encode(prompts.text(query, *cell))) + closing)
    if not isinstance(context, int) or context <= 0:  # vLLM also takes values such as "auto"
        context = tokenizer.context
    budgets = fit_budgets(settings, bool(closer), longest, context)
    return TwoPhase(prompts, settings, budgets), longest.tokens + budgets.total(bool(closer))


def prompt_facts(settings: GenerateSettings, tokenizer: ChatTokenizer) -> dict[str, Any]:
    return {
        "protocol": "two_phase",
        "tokenizer": settings.tokenizer and f"{settings.tokenizer}@{tokenizer.revision}",
        "chat_template_sha256": digest(tokenizer.chat_template),
        "date": settings.date,
        "system_role": "system" if tokenizer.has_system_role else "user",
    }
