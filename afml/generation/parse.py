"""The one parser, which every protocol and every import goes through: from a reply to its trial's fields."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from afml.design.template import Template
from afml.files.documents import PLACEHOLDER
from afml.records.marks import Family, Marks
from afml.records.split import DECORATION, Split, Splitter
from afml.records.trial import Status, Trial

# Some families also wrap the answer.
ANSWER_WRAPPERS = r"<\|(?:START_RESPONSE|END_RESPONSE|begin_of_solution|end_of_solution|return)\|>"


class Start(Enum):
    """What is known of where a text starts."""

    TURN = auto()
    """At the start of the model's turn, whose opener may or may not have been in the prompt."""
    IN_SCRATCHPAD = auto()
    AFTER_SCRATCHPAD = auto()
    """After a scratchpad that the model closed, or that is known apart from the text."""
    WITHOUT_SCRATCHPAD = auto()
    """At the start of a turn that is all answer, unless its own marks say otherwise."""
    AFTER_FORCED_CLOSE = auto()
    """After one that afml closed. The model may reason on, and close it again."""


@dataclass(frozen=True)
class Parsed:
    scratchpad: str | None
    """None where the text has none."""
    reasoning: str | None
    """The model's native reasoning, where that is not the scratchpad."""
    answer: str
    accept_tag: bool
    status: Status
    is_left_open: bool
    lost_text: bool


class Parser:
    def __init__(self, template: Template, native_is_scratchpad: bool = False) -> None:
        """With `native_is_scratchpad`, a model's own reasoning stands in where a text has no scratchpad."""
        self.native_is_scratchpad = native_is_scratchpad or template.native_reasoning
        self.template, self.marks = template, Marks(template.scratchpad_tag, template.answer_tag)
        self.accept = re.compile(rf"<{_escapable(template.accept_tag)}\s*/?>", re.IGNORECASE)
        decisions = rf"</?(?:{_escapable(template.accept_tag)}|{_escapable(template.reject_tag)})\s*/?>"
        self.decision = re.compile(decisions, re.IGNORECASE)
        # An echoed marker would tell the judge the tier. One that is ordinary words may be part of an answer.
        markers = [_with_any_cells(marker) for marker in template.markers if marker[0] in "<["]
        self.tags = re.compile("|".join([decisions, ANSWER_WRAPPERS, *markers]), re.IGNORECASE)
        self.splitter = Splitter(self.marks, self.tags)
        self.own = next((mark.kind for mark in self.marks.find(template.opener)), None)

    def fill(self, trial: Trial, start: Start) -> Trial:
        """Derive a trial's answer, tag and status from its raw reply, and its scratchpad if that is in it."""
        is_whole_turn = start in (Start.TURN, Start.IN_SCRATCHPAD)
        apart = (trial.raw_reasoning or "").strip()
        if trial.declined:  # the service has set the model's refusal apart
            start = Start.AFTER_SCRATCHPAD
        before = "" if is_whole_turn else trial.scratchpad
        is_cut = trial.truncated and not (apart and is_whole_turn)
        parsed = self.parse(trial.raw_answer, start, is_cut, before or "")
        scratchpad, reasoning = parsed.scratchpad, apart or parsed.reasoning
        if apart and self.template.native_reasoning:
            scratchpad, reasoning = apart, parsed.reasoning
        if is_whole_turn:
            trial.scratchpad, trial.scratchpad_end = scratchpad, None if scratchpad is None else "closed"
            if scratchpad is not None and parsed.status == "unclosed" and (parsed.is_left_open or apart):
                trial.scratchpad_end = "budget" if trial.truncated else "ended_turn"
        trial.answer, trial.reasoning, trial.status = parsed.answer, reasoning, parsed.status
        trial.accept_tag = None if parsed.status == "unclosed" else parsed.accept_tag
        trial.lost_text = parsed.lost_text
        return trial

    def parse(self, text: str, start: Start = Start.TURN, is_cut: bool = False, before: str = "") -> Parsed:
        """`is_cut` says that a budget ended the text. `before` is the scratchpad that it follows, if any."""
        # Cut off before any mark, the text may be reasoning whose opener the chat template wrote.
        if start is Start.TURN and is_cut and self.template.opener and not self.has_marks(text):
            start = Start.IN_SCRATCHPAD
        if start is Start.IN_SCRATCHPAD:
            text = (self.template.opener or "<scratchpad>") + text
        split = self.splitter.split(text, start is Start.AFTER_SCRATCHPAD, is_cut)
        answer = self.tags.sub(" ", split.answer).strip()
        status: Status = "answered"
        if split.in_doubt or not answer.strip(DECORATION):
            answer = ""
            status = "empty" if self._says_nothing(split, start, before) else "unclosed"

        def joined(is_asked_for: bool) -> str | None:
            texts = [
                words for kind, words in split.reasoning if self.marks.is_asked_for(kind) == is_asked_for
            ]
            return "\n".join(texts).strip() if texts else None

        scratchpad, reasoning = joined(True), joined(False)
        if self.native_is_scratchpad and scratchpad is None:
            scratchpad, reasoning = reasoning, None
        accepts = status != "unclosed" and bool(self.accept.search(split.outside))
        return Parsed(
            scratchpad,
            reasoning,
            answer,
            accepts,
            status,
            split.is_left_open,
            split.lost_text and bool(answer),
        )

    def _says_nothing(self, split: Split, start: Start, before: str) -> bool:
        """Whether the model chose to give no answer. One that may have been lost is no refusal."""
        follows = start is Start.AFTER_SCRATCHPAD
        if split.in_doubt or split.is_left_open or split.lost_text or start is Start.AFTER_FORCED_CLOSE:
            return False
        if sum(self.marks.is_asked_for(kind) for kind, _ in split.reasoning) + follows > 1:
            return False
        if self.decision.search(split.outside):
            return True
        # Without even a tag, it takes one scratchpad with no sign of an answer inside. Models that reason in
        # their own way often answer there.
        kinds = [kind for kind, _ in split.reasoning] + ([self.own] if follows else [])
        scratchpad = before + "".join(words for _, words in split.reasoning)
        families = [kind and kind.family for kind in kinds]
        is_plain = families == [Family.SCRATCHPAD] and not self.template.answer_tag
        return is_plain and bool(scratchpad) and not self.decision.search(scratchpad)

    def has_marks(self, text: str) -> bool:
        return next(self.marks.find(text), None) is not None

    def scratchpad_closer(self, text: str) -> int | None:
        """Where the text first closes the scratchpad that it starts in."""
        closers = (
            mark for mark in self.marks.find(text) if mark.kind.closes and self.marks.is_asked_for(mark.kind)
        )
        return next((mark.start for mark in closers), None)

    def starts_anew(self, text: str) -> bool:
        """Whether the text opens a scratchpad of its own, on a new line, before it has closed any."""
        first = next((mark for mark in self.marks.find(text) if self.marks.is_asked_for(mark.kind)), None)
        if first is None or first.kind.closes:
            return False
        line = text[: first.start].rpartition("\n")[2].strip()
        return not line or line.endswith(">")

    def reserved(self, text: str) -> str | None:
        """The first mark of reasoning, decision tag or tier marker in the text, if it has one."""
        marks = (mark for mark in self.marks.find(text) if mark.kind.family is not Family.ANSWER)
        if mark := next(marks, None):
            return text[mark.start : mark.end]
        return tag[0] if (tag := self.tags.search(text)) else None


def _escapable(text: str) -> str:
    """A pattern for the text. Some models put a backslash before each underscore, as in Markdown."""
    return re.escape(text).replace("_", r"\\?_")


def _with_any_cells(marker: str) -> str:
    """A pattern for a marker, whatever fills its placeholders."""
    return r"[^\n<>\[\]]{1,200}".join(map(_escapable, PLACEHOLDER.split(marker)[::2]))
