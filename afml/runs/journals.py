"""Which journal a piece of work belongs to. The same command finds the same one."""

from collections.abc import Mapping
from typing import Any

from afml.execution.journal import Journal
from afml.records.facts import identity, in_format_1
from afml.tracking.store import Store


def journal_of(store: Store, stage: str, facts: Mapping[str, Any], fresh: bool, *given: object) -> Journal:
    """Work that is to be fresh continues only its own earlier tries."""
    work = (stage, store.uri, store.experiment, *given)
    if fresh:
        return Journal(*work, identity(facts), "fresh")
    former = (*work, in_format_1(facts))
    return Journal(*work, identity(facts), formerly=former if stage == "judge" else (stage, former[1:]))
