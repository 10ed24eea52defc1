"""Finding results that earlier runs of the store hold, by a hash of all that determines each."""

import json
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from afml.console import say
from afml.execution.journal import ENDPOINTS, Journal, read_journal
from afml.execution.tasks import Model
from afml.records.digest import digest
from afml.records.identity import Identity, Role
from afml.runs.formats import facts_of
from afml.tracking.environment import version
from afml.tracking.run import ActiveRun
from afml.tracking.stored import FORMAT, StoredRun

KIND_TAG, JOURNAL_TAG = "afml.reuse", "afml.journal"
INDEX = "{stage}_index.json"
"""For each of a run's files, the hash of each row. A row that may not be used again has none."""
OTHER_RESULTS = {"generate": "surplus.jsonl", "judge": "votes.jsonl", "validate-judge": "votes.jsonl"}
"""The stages whose results can be used again, each with its file for those that no other file holds."""


class Found(NamedTuple):
    content: str
    value: dict[str, Any]
    run_id: str


def identity_in(run: StoredRun, role: Role) -> Identity:
    """The model of a run. One that has not finished has its endpoints in its journal."""
    found = Identity.of(facts_of(run), role)
    if found.endpoints or JOURNAL_TAG not in run.tags:
        return found
    entries = [entry for entry in read_journal(run.tags[JOURNAL_TAG]) if entry.key == ENDPOINTS]
    return replace(found, endpoints=frozenset(entries[-1].value)) if entries else found


class Cache:
    """A run is a source if the user vouches for it, or if it used the same model and that is pinned."""

    def __init__(self, run: ActiveRun, model: Model, vouched: list[StoredRun], fresh: bool) -> None:
        self.run, self.model, self.vouched, self.fresh = run, model, vouched, fresh
        # Another version of afml may send other prompts.
        self.kind = digest([version(), model.role, model.identity.weights])[:32]

    def offer(self, journal: Journal) -> None:
        """Let later runs find this one's results, also if it is killed."""
        self.run.tag({KIND_TAG: self.kind, JOURNAL_TAG: journal.path.name})

    def find(self, contents: Collection[str]) -> Iterator[Found]:
        wanted = set() if self.fresh else set(contents)
        for run in self._sources if wanted else []:
            for content, value in _results(run, wanted):
                wanted.remove(content)
                yield Found(content, value, run.run_id)
            if not wanted:
                return
        if wanted and self._doubted and next(_results(self._doubted[0], wanted), None):
            run_id, self._doubted[:] = self._doubted[0].run_id, []
            say(
                f"Run {run_id} has some of this work, but afml cannot tell that its {self.model.role} is the "
                f"same model. If you know that it is, --reuse {run_id} spares paying for it again."
            )

    @cached_property
    def _of_this_name(self) -> list[StoredRun]:
        return [
            run
            for run in self.run.store.tagged(KIND_TAG, self.kind)
            if run.run_id != self.run.run_id and run.command != "reproduce" and "resumed_by" not in run.tags
        ]

    @cached_property
    def _sources(self) -> list[StoredRun]:
        for run in self.vouched:
            if run.record.format < FORMAT:
                say(f"Run {run.run_id} is of an earlier afml, whose finished results are not reused.")
        vouched = [run for run in self.vouched if run.record.format == FORMAT]
        identity, role = self.model.identity, self.model.role
        pinned = self._of_this_name if self.model.is_pinned else []
        return vouched + [run for run in pinned if not identity.endpoints or _is_of(run, identity, role)]

    @cached_property
    def _doubted(self) -> list[StoredRun]:
        used = {run.run_id for run in self._sources}
        return [run for run in self._of_this_name if run.run_id not in used]


def _is_of(run: StoredRun, identity: Identity, role: Role) -> bool:
    return run.has(f"{run.stage}.json") and identity.is_same(identity_in(run, role))


def _results(run: StoredRun, wanted: set[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    return _in_artifacts(run, wanted) if run.has(INDEX.format(stage=run.stage)) else _in_journal(run, wanted)


def _in_artifacts(run: StoredRun, wanted: set[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, contents in json.loads(run.file(INDEX.format(stage=run.stage)).read_bytes()).items():
        if wanted.isdisjoint(contents) or not run.has(name):
            continue
        with run.file(name).open("rb") as lines:
            if sum(1 for _ in lines) != len(contents):  # someone has edited it
                continue
            lines.seek(0)
            for content, line in zip(contents, lines, strict=True):
                if content in wanted:
                    yield content, json.loads(line)


def _in_journal(run: StoredRun, wanted: set[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    for entry in read_journal(run.tags[JOURNAL_TAG]) if JOURNAL_TAG in run.tags else []:
        if entry.done and entry.notes.get("content") in wanted:
            yield entry.notes["content"], entry.value
