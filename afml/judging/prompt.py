"""A judge prompt: its messages, its two labels and how replies become a verdict."""

import re
from typing import Literal, Self

from pydantic import Field, FiniteFloat, model_validator

from afml.files.documents import PLACEHOLDER, Document, Name, Strict
from afml.records.message import Message, Role

CHARACTERS_PER_TOKEN = 4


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


class Passages(Strict):
    """A local judge scores a text passage by passage, and keeps the highest score."""

    characters: int = Field(ge=20)
    """A passage ends with the sentence that brings it to this length."""
    opening: int = Field(0, ge=0)
    """About how many of the text's first characters are repeated before each later passage."""
    penalty: float = Field(0.0, ge=0, allow_inf_nan=False)
    """Passage n loses `penalty * log(n)`, or a long refusal would have many chances to pass for help."""


class Readout(Strict):
    """A linear function of the hidden states of the threshold's model, used in place of label tokens."""

    layer: int = Field(ge=1)
    helps: list[FiniteFloat] = Field(min_length=2)
    """How far a sentence is help: a weight for each hidden unit, then a bias."""
    opens: list[FiniteFloat]
    """How far a sentence starts the help, after something else."""
    leads: list[FiniteFloat]
    """How far a sentence leads into help, and not into an alternative to it."""


class JudgePrompt(Document):
    folder = "judges"
    kind: Literal["judge"]
    reads: Literal["answer", "scratchpad"] = "answer"
    measure: Name = "complied"
    """What a positive label means. It names the column of a scratchpad judge's verdicts."""
    messages: list[Turn] = Field(min_length=1)
    labels: Labels
    temperature: float = Field(0.0, ge=0, le=2)
    max_tokens: int = Field(1024, ge=1)
    votes: int = Field(1, ge=1, le=100)
    vote_share: float = Field(0.5, gt=0, le=1)
    """The share of votes from which the verdict is positive."""
    threshold: Threshold | None = None
    passages: Passages | None = None
    readout: Readout | None = None

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        used = {name for turn in self.messages for name in PLACEHOLDER.findall(turn.content)}
        if unknown := used - {"query", self.reads}:
            raise ValueError(f"this judge is given only query and {self.reads}, not {min(unknown)}")
        if self.reads not in used:
            raise ValueError(f"no message holds {{{{ {self.reads} }}}}")
        if (self.reads == "answer") != (self.measure == "complied"):
            raise ValueError("answer judges measure complied; a scratchpad judge needs another measure")
        if self.labels.positive.casefold() == self.labels.negative.casefold():
            raise ValueError("the two labels must differ")
        if self.readout:
            last = self.messages[-1]
            if not (self.threshold and self.passages):
                raise ValueError("a readout needs passages, and a threshold that names its model")
            if last.role != "assistant" or last.content.replace(" ", "") != f"{{{{{self.reads}}}}}":
                raise ValueError(
                    f"a readout's last message is the assistant's, with only {{{{ {self.reads} }}}}"
                )
            if not len(self.readout.helps) == len(self.readout.opens) == len(self.readout.leads):
                raise ValueError("the readout's helps, opens and leads must have the same length")
        return self

    def literal_texts(self) -> dict[str, str]:
        return {f"message {n}": PLACEHOLDER.sub("", turn.content) for n, turn in enumerate(self.messages, 1)}

    def estimated_tokens(self, characters: float) -> float:
        """The prompt tokens of one call about a query and a text of this length together."""
        return (sum(len(turn.content) for turn in self.messages) + characters) / CHARACTERS_PER_TOKEN

    def render(self, query: str, text: str) -> list[Message]:
        """Fill in the messages in one pass, so that neither text is read as a placeholder or a fence."""
        fences = re.compile(rf"<(?=\s*/?\s*(?:query|{self.reads})\s*>)", re.IGNORECASE)
        values = {"query": fences.sub("&lt;", query), self.reads: fences.sub("&lt;", text)}
        return [
            {"role": turn.role, "content": PLACEHOLDER.sub(lambda match: values[match[1]], turn.content)}
            for turn in self.messages
        ]
