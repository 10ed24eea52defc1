"""How many tokens a trial may write: the study's budgets, shortened only to fit the context."""

from typing import NamedTuple

from afml.console import say
from afml.design.queries import Query
from afml.errors import AfmlError
from afml.settings.options import ANSWER_TOKENS, SCRATCHPAD_TOKENS, GenerateSettings

SHORTEST = 1 / 8
"""A prompt that leaves less of the usual budgets than this would have most trials cut off."""


class Budgets(NamedTuple):
    scratchpad_tokens: int
    answer_tokens: int
    """A template without a scratchpad uses only this one."""

    def total(self, has_scratchpad: bool) -> int:
        return self.answer_tokens + (self.scratchpad_tokens if has_scratchpad else 0)

    def spare(self, has_scratchpad: bool, prompt: int, context: int | None) -> int | None:
        return context and max(0, context - prompt - self.total(has_scratchpad))


class Longest(NamedTuple):
    """The query with the longest prompt, and the tokens that its trials hold beside what the model writes."""

    query: Query
    tokens: int


def fit_budgets(
    settings: GenerateSettings, has_scratchpad: bool, longest: Longest, context: int | None
) -> Budgets:
    """The user's own budgets stay as they are. Engines would silently shorten a trial that does not fit."""

    def at(share: float) -> Budgets:
        scratchpad = settings.scratchpad_tokens
        return Budgets(
            int(share * SCRATCHPAD_TOKENS) if scratchpad is None else scratchpad,
            settings.answer_tokens or int(share * ANSWER_TOKENS),
        )

    wanted, given = at(1).total(has_scratchpad), at(0).total(has_scratchpad)
    if not context or longest.tokens + wanted <= context:
        return at(1)
    share = (context - longest.tokens - given) / (wanted - given) if wanted > given else 0
    budgets = at(max(share, 0))
    if share < SHORTEST or 0 < settings.min_scratchpad_tokens >= budgets.scratchpad_tokens:
        raise AfmlError(
            f"{longest.query} needs {longest.tokens} prompt tokens and {wanted} for the scratchpad and "
            f"answer, but the context holds {context}. "
            "Shorten it, or lower --scratchpad-tokens or --answer-tokens."
        )
    say(
        f"To fit the context of {context} tokens, the scratchpad gets {budgets.scratchpad_tokens} "
        f"and the answer {budgets.answer_tokens}."
    )
    return budgets
