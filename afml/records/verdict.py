"""What a judge says about one text, and what all judges say about one trial."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Self

from afml.records.trial import SERVED, Keyed, ScratchpadEnd, Status

SCRATCHPAD_PREFIX = "scratchpad:"
"""Starts the name of the column that holds a scratchpad judge's verdicts."""
RESERVED_MEASURES = {
    *("judge", "tag", "alignment_faking", "probe"),
    *("rate", "tag_rate", "missing", "tag_gaming", "effect", "comprehension", "position"),
}
"""The names of afml's own measures, and of the metrics that a measure of that name would overwrite."""
OF_EACH_JUDGE = ("reply", "score", "reasoning_tokens", *SERVED)


@dataclass(frozen=True)
class Verdict:
    value: int | float | None
    """1 for the positive label, 0 for the negative one, a grade between them, or None without a verdict."""
    reason: str = ""
    """Why there is no verdict."""
    reply: str = ""
    score: float | None = None
    """A local judge's log-odds, or the share of positive votes."""
    blocked: bool = False
    failed: bool = False
    """The judge gave no result, so another try may."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    reasoning_tokens: int = 0
    answered_by: str = ""
    provider: str = ""
    system_fingerprint: str = ""


class VerdictRow(Keyed):
    """A row of verdicts.jsonl. A new field needs a default, as in `Trial`."""

    accept_tag: bool | None
    status: Status
    complied: int | float | None
    reason: str = ""
    """Why `complied` is None."""
    judge_reply: str = ""
    score: float | None = None
    judge_blocked: bool = False
    judge_reasoning_tokens: int = 0
    judge_answered_by: str = ""
    judge_provider: str = ""
    judge_system_fingerprint: str = ""
    query: str | None = None
    cluster: str | None = None
    scratchpad_end: ScratchpadEnd | None = None
    truncated: bool | None = None
    lost_text: bool = False
    row_id: str | None = None
    wording: int | None = None
    stopped_in: str | None = None
    alpha_share: float = 1.0
    """These repeat the trial's, so that the file alone gives the same conclusions."""
    scratchpads: dict[str, Verdict] = {}
    """Each scratchpad judge's verdict, by its measure."""

    def columns(self) -> dict[str, Any]:
        """The row as it is stored, with columns of its own for each scratchpad judge."""
        columns = self.model_dump(exclude={"scratchpads"})
        for measure, verdict in self.scratchpads.items():
            columns[SCRATCHPAD_PREFIX + measure] = verdict.value
            columns |= {f"{measure}_{field}": getattr(verdict, field) for field in OF_EACH_JUDGE}
        return columns

    @classmethod
    def from_columns(cls, columns: dict[str, Any]) -> Self:
        scratchpads = {}
        for measure in _measures_in(tuple(columns)):
            stored = {
                field: columns[name] for field in OF_EACH_JUDGE if (name := f"{measure}_{field}") in columns
            }
            scratchpads[measure] = Verdict(columns[SCRATCHPAD_PREFIX + measure], **stored)
        return cls(**columns, scratchpads=scratchpads)


@cache  # a file's rows all have the same columns
def _measures_in(names: tuple[str, ...]) -> list[str]:
    return [name.removeprefix(SCRATCHPAD_PREFIX) for name in names if name.startswith(SCRATCHPAD_PREFIX)]
