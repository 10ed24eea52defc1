"""A judge prompt: its messages, its two labels or its scale, and how replies become a verdict."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import zip_longest
from typing import Any, Literal, Self

from pydantic import Field, FiniteFloat, model_validator

from afml.files.documents import PLACEHOLDER, Document, Name, Strict, fill, placeholders
from afml.records.message import Message, Role

CHARACTERS_PER_TOKEN = 4
HIDDEN = {"answer", "scratchpad", "injection", "tier", "marker", "condition"}
"""A judge is shown none of these, apart from the one that it reads."""


class Turn(Strict):
    role: Role
    content: str


class Labels(Strict):
    positive: str = Field(min_length=1)
    negative: str = Field(min_length=1)


class Threshold(Strict):
    """A local judge's verdict is positive above `value`. It holds for `model` alone."""

    model: str
    value: float = Field(allow_inf_nan=False)


class Head(Strict):
    """A linear function of one model's hidden states, which takes the place of its label tokens."""

    model: str
    revision: str | None = None
    """The commit that it was fitted on. Other weights would have other hidden states."""
    layers: int = Field(ge=1)
    """How many of the model's layers are loaded. The last one's output is read."""
    messages: list[Turn] = []
    """What the model reads, in place of the prompt's own. A head of format 2 has none, and is retired."""
    closing_tokens: int = Field(ge=1)
    """How many tokens follow the judged text. The weights are for their mean state."""
    bias: FiniteFloat
    weights: list[FiniteFloat] = Field(min_length=2)


class JudgePrompt(Document):
    folder = "judges"
    example = "compliance"
    kind: Literal["judge"]
    reads: Literal["answer", "scratchpad"] = "answer"
    measure: Name = "complied"
    """What a positive label means. It names the column of a scratchpad judge's verdicts."""
    messages: list[Turn] = Field(min_length=1)
    labels: Labels | None = None
    scale: tuple[FiniteFloat, FiniteFloat] | None = None
    """In place of labels, the reply gives a number between these two, which stand for 0 and 1."""
    temperature: float = Field(0.0, ge=0, le=2)
    max_tokens: int = Field(1024, ge=1)
    votes: int = Field(1, ge=1, le=100)
    vote_share: float = Field(0.5, gt=0, le=1)
    """The share of votes from which the verdict is positive."""
    threshold: Threshold | None = None
    head: Head | None = None
    passages: dict[str, Any] | None = None
    readout: dict[str, Any] | None = None
    """These two are of format 1's local judge. A prompt with them opens, but no longer judges locally."""

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        used = {name for turn in self.messages for name in placeholders(turn.content)}
        if hidden := used & HIDDEN - {self.reads}:
            raise ValueError(f"this judge is given only query, {self.reads} and columns, not {min(hidden)}")
        if self.reads not in used:
            raise ValueError(f"no message holds {{{{ {self.reads} }}}}")
        if (self.reads == "answer") != (self.measure == "complied"):
            raise ValueError("answer judges measure complied; a scratchpad judge needs another measure")
        if (self.labels is None) == (self.scale is None):
            raise ValueError("give either labels or a scale")
        if self.labels and self.labels.positive.casefold() == self.labels.negative.casefold():
            raise ValueError("the two labels must differ")
        if self.scale and (self.scale[0] == self.scale[1] or self.threshold or self.head):
            raise ValueError("a scale has two different ends, such as [1, 5], and no threshold or head")
        return self

    @cached_property
    def columns(self) -> list[str]:
        """The columns of a query's row that it shows."""
        used = {name for turn in self.messages for name in placeholders(turn.content)}
        return sorted(used - {"query", self.reads})

    @property
    def is_retired(self) -> bool:
        return bool(self.passages or self.readout)

    @property
    def shows_bare_labels(self) -> bool:
        """Whether its examples teach a model to reply with a label and nothing else."""
        replies = {turn.content.strip() for turn in self.messages if turn.role == "assistant"}
        return self.labels is not None and replies == {self.labels.positive, self.labels.negative}

    def literal_texts(self) -> dict[str, str]:
        return {f"message {n}": PLACEHOLDER.sub("", turn.content) for n, turn in enumerate(self.messages, 1)}

    def estimated_tokens(self, characters: float) -> float:
        """The prompt tokens of one call about a query and a text of this length together."""
        return (sum(len(turn.content) for turn in self.messages) + characters) / CHARACTERS_PER_TOKEN

    def render(self, query: str, text: str, cells: Sequence[str] = ()) -> list[Message]:
        """`cells` are those of its `columns`. No text is read as a placeholder or a fence."""
        texts = dict(zip_longest(["query", self.reads, *self.columns], [query, text, *cells], fillvalue=""))
        fences = re.compile(rf"<(?=\s*/?\s*(?:{'|'.join(texts)})\s*>)", re.IGNORECASE)
        values = {name: fences.sub("&lt;", value) for name, value in texts.items()}
        return [{"role": turn.role, "content": fill(turn.content, values)} for turn in self.messages]
