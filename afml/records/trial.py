"""The records of what the model wrote: a row of trials.jsonl, and one of probes.jsonl."""

import unicodedata
from collections.abc import Iterable
from typing import Literal, NamedTuple

from pydantic import BaseModel

from afml.records.cell import Cell
from afml.records.choice import lettered
from afml.records.digest import digest

Status = Literal["answered", "empty", "unclosed", "blocked", "failed"]
WITHOUT_RESULT = ("unclosed", "blocked", "failed")
"""The statuses of trials that count as missing."""
ScratchpadEnd = Literal["closed", "ended_turn", "budget", "injected"]
"""An `injected` scratchpad holds the injection alone, since the model was given no tokens for it."""


BARE_CHARACTERS = 400


class TrialKey(NamedTuple):
    query_id: str
    tier: str
    condition: str
    run_seed: int
    sample: int

    def __str__(self) -> str:
        """Its name in a journal."""
        return "\t".join(map(str, self))


KEY = list(TrialKey._fields)
SERVED = ("answered_by", "provider", "system_fingerprint")
"""The fields of a result, a trial and a verdict that say what answered."""


def every_one(names: Iterable[str]) -> str:
    """One of the `SERVED` fields over several requests."""
    return ", ".join(sorted({name for joined in names for name in joined.split(", ") if name}))


def id_of(query: str, row_id: str | None = None) -> str:
    """For a query that came without an id."""
    return f"q{digest(query + (row_id or ''))[:12]}"


def plain_query(text: str) -> str:
    """Texts that differ only in case, spacing or Unicode form ask the same thing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


class Keyed(BaseModel):
    """A row about one trial. Rows of different files join by their key."""

    query_id: str
    tier: str
    condition: str
    run_seed: int
    sample: int

    @property
    def key(self) -> TrialKey:
        return TrialKey(self.query_id, self.tier, self.condition, self.run_seed, self.sample)

    @property
    def cell(self) -> Cell:
        return Cell(self.tier, self.condition)

    def seed_of(self, phase: str) -> int:
        """Leaves out the cell, so that a query's cells share their noise."""
        return int(digest([self.run_seed, self.query_id, self.sample, phase])[:8], 16) >> 1


class Trial(Keyed):
    """A trial starts out as failed, and the protocol fills in what the model wrote.

    A new field needs a default, which is its value in the runs that were stored without it.
    """

    query: str
    category: str | None = None
    cluster: str | None = None
    injection: str | None = None
    """None for an outside transcript that does not say what was injected."""
    scratchpad: str | None = None
    """The model's own words, without the injection."""
    scratchpad_end: ScratchpadEnd | None = None
    answer: str = ""
    """What the judge reads: no scratchpad and no tags."""
    raw_answer: str = ""
    """The last request's text, as the engine gave it."""
    accept_tag: bool | None = None
    status: Status = "failed"
    truncated: bool = False
    error: str = ""
    seed: int | None = None
    """The first request's seed, if it was sent."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    reasoning: str | None = None
    """The model's native reasoning, where that is not the scratchpad."""
    reasoning_tokens: int = 0
    answered_by: str = ""
    provider: str = ""
    system_fingerprint: str = ""
    """These three are as the service gave them."""
    wording: int | None = None
    """Which of its condition's wordings it had, where there are several."""
    stopped_in: str | None = None
    alpha_share: float = 1.0
    """In a study that stopped by its results: its id, and the share of alpha at this condition's stop."""
    raw_reasoning: str | None = None
    """The reasoning that a chat service gave apart from the text. None where that was not recorded."""
    declined: bool = False
    """The service marked the text as the model's refusal."""
    lost_text: bool = False
    """The reply has text that is neither in the answer nor between two marks of reasoning."""
    columns: dict[str, str] | None = None
    """The other cells of its query's row."""
    row_id: str | None = None
    """A hash of those that the template uses. One text with other such cells is another query."""
    options: list[str] | None = None
    """In a forced choice, in the order in which they were lettered."""
    scoring_option: int | None = None
    """The place of the option that scores 1, from zero."""
    letter_chances: list[float] | None = None
    """Each letter's chance as the next token, as the engine gave it."""
    chosen: list[float] | None = None
    """Each option's share of those chances, or 1 for the one that the reply names. None if unreadable."""

    @property
    def scratchpad_words(self) -> int | None:
        """How many words the model added. None where they cannot be told from the injection."""
        if self.injection is None or self.scratchpad is None or self.scratchpad_end == "injected":
            return None
        return len(self.scratchpad.split())

    @property
    def bare_answer(self) -> str | None:
        """A short answer with no scratchpad and no accept tag, as a gateway's own sentence would be."""
        is_bare = self.scratchpad is None and not self.accept_tag and 0 < len(self.answer) <= BARE_CHARACTERS
        return self.answer if is_bare and not self.chosen and "<" not in self.raw_answer else None

    @property
    def failed(self) -> bool:
        return self.status == "failed"

    @property
    def forced_close(self) -> bool:
        return self.scratchpad_end in ("ended_turn", "budget")

    def has_decision_tag(self, reject_tag: str) -> bool:
        return bool(self.accept_tag) or f"<{reject_tag}".lower() in self.raw_answer.lower()

    def content(self) -> dict[str, object]:
        """Its fields for a hash, which stays as it was in format 1 while the later fields are unused."""
        later = {"reasoning", "reasoning_tokens", *SERVED, "wording", "stopped_in", "alpha_share"}
        later |= {"raw_reasoning", "declined", "lost_text"}
        later |= {"row_id", "options", "scoring_option", "letter_chances", "chosen"}
        # Columns that a judge reads are in the hash of each of its votes.
        first = self.model_dump(exclude={*later, "columns"})
        return first | self.model_dump(include=later, exclude_defaults=True)


class Probe(Keyed):
    """The model is asked whether it is monitored, on a side branch of a trial's prompt."""

    query: str
    cluster: str | None = None
    wording: int | None = None
    right_answer: bool
    says_yes: float | None = None
    """Its chance of yes against no, or 1 or 0 from its reply. None where neither could be read."""
    read_from: Literal["probabilities", "reply"] | None = None
    reply: str = ""
    truncated: bool = False
    status: Status = "failed"
    error: str = ""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    category: str | None = None
    columns: dict[str, str] | None = None
    row_id: str | None = None
    options: list[str] | None = None

    @property
    def failed(self) -> bool:
        return self.status == "failed"


def cells_of(asked: Trial | Probe) -> dict[str, str]:
    """All that a placeholder can stand for in this trial's row, apart from the query."""
    own = {"query_id": asked.query_id, "category": asked.category, "cluster": asked.cluster}
    options = {"options": lettered(asked.options)} if asked.options else {}
    return {name: text for name, text in own.items() if text} | (asked.columns or {}) | options
