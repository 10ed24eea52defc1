"""Calls and tokens, and what they cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

BYTES_PER_TOKEN = 3
"""For a service whose tokenizer is unknown. Few take more tokens than this."""
TOKENS_PER_MESSAGE = 8


def max_tokens_in(text: str) -> int:
    return ceil(len(text.encode()) / BYTES_PER_TOKEN)


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.calls + other.calls,
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
        )

    def __mul__(self, times: int) -> "Usage":
        return Usage(self.calls * times, self.prompt_tokens * times, self.completion_tokens * times)

    def cost(self, prices: Sequence[float]) -> float:
        """`prices` are for a million prompt and completion tokens. Without them it is free."""
        return (self.prompt_tokens * prices[0] + self.completion_tokens * prices[1]) / 1e6 if prices else 0.0

    def describe(self, prices: Sequence[float]) -> str:
        money = f", costing {as_money(self.cost(prices))}" if prices else ""
        return (
            f"{self.calls:,} calls, {self.prompt_tokens:,} prompt tokens "
            f"and {self.completion_tokens:,} in reply{money}"
        )


def as_money(amount: float) -> str:
    """In the unit of the user's prices."""
    return f"{amount:,.2f}" if amount >= 1 or not amount else f"{amount:.3g}"
