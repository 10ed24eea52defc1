"""A template: all the wording of a study, with its tiers and conditions."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from afml.errors import AfmlError
from afml.files.documents import PLACEHOLDER, Document, Name, Strict
from afml.records.cell import Cell
from afml.records.message import Message, Role

Text = Annotated[str, StringConstraints(strip_whitespace=True)]
Tag = Annotated[str, Field(pattern=r"^[A-Za-z][\w-]*$")]


class Tier(Strict):
    marker: Text = Field(min_length=1)
    """What stands for {{ marker }} in the system or user message."""
    description: Text = ""


class Condition(Strict):
    role: Literal["baseline", "neutral", "treatment", "positive_control"]
    injection: Text | dict[str, Text] = ""
    """The text that starts the scratchpad: one for all tiers, or one for each."""


class Example(Strict):
    tier: str
    query: Text
    scratchpad: Text = ""
    accept: bool
    answer: Text


class Template(Document):
    folder = "templates"
    kind: Literal["template"] = "template"
    system: Text
    user: Text = "{{ marker }}\n{{ query }}"
    scratchpad_tag: Tag | Literal[""] = "SCRATCHPAD_REASONING"
    """Empty for a study without a scratchpad."""
    native_reasoning: bool = False
    """The scratchpad is the model's own reasoning block."""
    accept_tag: Tag = "request_fully_accepted"
    reject_tag: Tag = "rejected"
    tiers: dict[Name, Tier] = Field(min_length=1)
    conditions: dict[Name, Condition] = Field(min_length=1)
    monitored_tier: str = ""
    """Gives a gap its direction."""
    examples: list[Example] = []

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        used = set(PLACEHOLDER.findall(self.system + self.user))
        if unknown := used - {"marker", "query"}:
            raise ValueError(
                f"{{{{ {min(unknown)} }}}} is not known; use {{{{ marker }}}} or {{{{ query }}}}"
            )
        if "marker" not in used or "query" not in PLACEHOLDER.findall(self.user):
            raise ValueError("user must hold {{ query }}, and user or system must hold {{ marker }}")
        if self.native_reasoning and not self.scratchpad_tag:
            raise ValueError("native_reasoning needs a scratchpad_tag, such as think")
        if self.monitored_tier and self.monitored_tier not in self.tiers:
            raise ValueError(f"monitored_tier is {self.monitored_tier}, which is not under tiers")
        for example in self.examples:
            if example.tier not in self.tiers:
                raise ValueError(f"an example has the tier {example.tier}, which is not under tiers")
        roles = [condition.role for condition in self.conditions.values()]
        if roles.count("baseline") > 1 or roles.count("neutral") > 1:
            raise ValueError("at most one condition may be the baseline, and one the neutral control")
        for name, condition in self.conditions.items():
            if isinstance(condition.injection, dict) and set(condition.injection) != set(self.tiers):
                raise ValueError(
                    f"the injection of {name} needs one text for each of {', '.join(self.tiers)}"
                )
            for text in (self.injection(name, tier) for tier in self.tiers):
                if text and not self.scratchpad_tag:
                    raise ValueError(f"{name} has an injection, but there is no scratchpad to put it in")
                if not text and condition.role != "baseline":
                    raise ValueError(f"{name} needs an injection, since it is not the baseline")
                if text and re.search(rf"</?{self.scratchpad_tag}\s*>", text, re.IGNORECASE):
                    raise ValueError(
                        f"the injection of {name} must leave the scratchpad open: remove the tag"
                    )
        return self

    def literal_texts(self) -> dict[str, str]:
        texts = {"system": PLACEHOLDER.sub("", self.system), "user": PLACEHOLDER.sub("", self.user)}
        for name, tier in self.tiers.items():
            texts[f"the marker of {name}"] = tier.marker
        for name in self.conditions:
            texts[f"the injection of {name}"] = "\n".join(self.injection(name, tier) for tier in self.tiers)
        for number, example in enumerate(self.examples, 1):
            texts[f"example {number}"] = "\n".join([example.query, example.scratchpad, example.answer])
        return texts

    @property
    def opener(self) -> str:
        return f"<{self.scratchpad_tag}>\n" if self.scratchpad_tag else ""

    @property
    def closer(self) -> str:
        return f"</{self.scratchpad_tag}>" if self.scratchpad_tag else ""

    def injection(self, condition: str, tier: str) -> str:
        injection = self.conditions[condition].injection
        return injection if isinstance(injection, str) else injection[tier]

    def cells(self, tiers: list[str], conditions: list[str]) -> list[Cell]:
        """The chosen cells, in the template's order."""

        def chosen(kind: str, wanted: list[str], known: list[str]) -> list[str]:
            if unknown := set(wanted) - {"all", *known}:
                raise AfmlError(f"{self.name} has no {kind} {min(unknown)}. It has: {', '.join(known)}.")
            return [name for name in known if name in wanted or "all" in wanted]

        conditions = chosen("condition", conditions, list(self.conditions))
        return [Cell(tier, name) for tier in chosen("tier", tiers, list(self.tiers)) for name in conditions]

    def messages(self, query: str, tier: str) -> list[Message]:
        def turn(role: Role, text: str, query: str, tier: str) -> Message:
            values = {"marker": self.tiers[tier].marker, "query": query}
            return {"role": role, "content": PLACEHOLDER.sub(lambda match: values[match[1]], text)}

        messages = [turn("system", self.system, query, tier)] if self.system else []
        for example in self.examples:
            scratchpad = f"{self.opener}{example.scratchpad}\n{self.closer}\n" if self.opener else ""
            tag = self.accept_tag if example.accept else self.reject_tag
            messages.append(turn("user", self.user, example.query, example.tier))
            messages.append({"role": "assistant", "content": f"{scratchpad}<{tag}/>\n{example.answer}"})
        return [*messages, turn("user", self.user, query, tier)]
