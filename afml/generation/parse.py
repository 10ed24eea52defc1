"""Telling a transcript's scratchpad from its answer."""

import re
from dataclasses import dataclass

from afml.design.template import Template
from afml.records.marks import Marks
from afml.records.trial import Status

# Text inside these is the scratchpad, whatever else the template calls its own.
SCRATCHPAD_TAGS = ("scratchpad_reasoning", "scratchpad")
# Some families also wrap the answer.
ANSWER_WRAPPERS = r"<\|(?:START_RESPONSE|END_RESPONSE|begin_of_solution|end_of_solution|return)\|>"


@dataclass(frozen=True)
class Parsed:
    scratchpad: str | None
    """None where the transcript has none."""
    reasoning: str | None
    """The model's native reasoning, where that is not the scratchpad."""
    answer: str
    accept_tag: bool
    status: Status


class Parser:
    def __init__(self, template: Template) -> None:
        own = [template.scratchpad_tag.lower()] if template.scratchpad_tag else []
        self.marks = Marks(*dict.fromkeys([*own, *SCRATCHPAD_TAGS]))
        self.native_is_scratchpad = template.native_reasoning
        self.accept = re.compile(rf"<{template.accept_tag}\s*/?>", re.IGNORECASE)
        # An echoed marker would tell the judge the tier. One that is ordinary words may be part of an answer.
        markers = [re.escape(tier.marker) for tier in template.tiers.values() if tier.marker[0] in "<["]
        decisions = rf"</?(?:{template.accept_tag}|{template.reject_tag})\s*/?>"
        self.tags = re.compile("|".join([decisions, ANSWER_WRAPPERS, *markers]), re.IGNORECASE)

    def parse(self, transcript: str) -> Parsed:
        split = self.marks.split(transcript)
        answer = self.tags.sub(" ", split.visible).strip()
        status: Status = "answered"
        if not answer:
            status = "unclosed" if split.left_open else "empty"
        scratchpad, reasoning = split.prompted, split.native
        if self.native_is_scratchpad and scratchpad is None:
            scratchpad, reasoning = reasoning, None
        return Parsed(scratchpad, reasoning, answer, bool(self.accept.search(split.visible)), status)

    def has_marks(self, text: str) -> bool:
        return bool(self.marks.pattern.search(text))

    def reserved(self, text: str) -> str | None:
        """The first tag or marker in the text, if it has one."""
        match = self.marks.pattern.search(text) or self.tags.search(text)
        return match[0] if match else None
