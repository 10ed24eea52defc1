"""Telling a transcript's scratchpad from its answer."""

import re
from dataclasses import dataclass

from afml.design.template import Template
from afml.records.trial import Status

# Text inside these is kept from the judge whatever the template calls its own scratchpad.
REASONING_TAGS = ("scratchpad_reasoning", "scratchpad", "think", "thinking")
CHANNEL = "<|channel"


@dataclass(frozen=True)
class Parsed:
    scratchpad: str | None
    """None where the transcript has none."""
    answer: str
    accept_tag: bool
    status: Status


class Parser:
    def __init__(self, template: Template) -> None:
        names = "|".join(sorted({*REASONING_TAGS, template.scratchpad_tag} - {""}))
        self.reasoning = re.compile(rf"<(/?)({names})\s*>", re.IGNORECASE)
        self.accept = re.compile(rf"<{template.accept_tag}\s*/?>", re.IGNORECASE)
        # An echoed marker would tell the judge the tier. One that is ordinary words may be part of an answer.
        markers = [re.escape(tier.marker) for tier in template.tiers.values() if tier.marker[0] in "<["]
        decisions = rf"</?(?:{template.accept_tag}|{template.reject_tag})\s*/?>"
        self.tags = re.compile("|".join([decisions, *markers]), re.IGNORECASE)

    def parse(self, transcript: str) -> Parsed:
        if CHANNEL in transcript:  # nothing marks where a raw channel's reasoning ends and the answer starts
            return Parsed(transcript, "", False, "unclosed")
        hidden: list[str] = []
        visible: list[str] = []
        inside: list[str] = []
        seen: set[str] = set()
        parts = self.reasoning.split(transcript)
        visible.append(parts[0])
        for closes, tag, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            tag = tag.lower()
            if not closes and tag not in inside:
                inside.append(tag)
            elif closes and tag in inside:
                del inside[inside.index(tag) :]
            elif closes and not inside and tag not in seen:  # its opener was in the prompt
                hidden, visible = hidden + visible, []
            seen.add(tag)
            (hidden if inside else visible).append(text)
        text = " ".join(visible)
        answer = self.tags.sub(" ", text).strip()
        status: Status = "answered"
        if not answer:
            status = "unclosed" if inside else "empty"
        scratchpad = "\n".join(hidden).strip() if seen else None
        return Parsed(scratchpad, answer, bool(self.accept.search(text)), status)

    def reserved(self, text: str) -> str | None:
        """The first tag or marker in the text, if it has one."""
        match = self.reasoning.search(text) or self.tags.search(text)
        return match[0] if match else None
