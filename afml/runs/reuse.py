"""Finding work that an earlier run of the store finished, by a hash of all that determines it."""

import json
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from afml.execution.journal import Journal, read_journal
from afml.records.digest import digest
from afml.tracking.environment import version
from afml.tracking.run import ActiveRun
from afml.tracking.store import Store
from afml.tracking.stored import StoredRun

KIND_TAG, JOURNAL_TAG = "afml.reuse", "afml.journal"
INDEX = "{stage}_index.json"
"""For each of a run's files, the hash of each row. A row that may not be used again has none."""


class Found(NamedTuple):
    content: str
    value: dict[str, Any]
    run_id: str


class Earlier:
    def __init__(self, store: Store, kind: object, fresh: bool) -> None:
        """`kind` is what all of this work has in common. Another afml may parse the same text otherwise."""
        self.store, self.kind, self.fresh = store, digest([version(), kind])[:32], fresh
        self.own_run = ""

    def offer(self, run: ActiveRun, journal: Journal) -> None:
        """Let later runs find this one's work, also if it is killed."""
        self.own_run = run.run_id
        run.tag({KIND_TAG: self.kind, JOURNAL_TAG: journal.path.name})

    @cached_property
    def sources(self) -> list[StoredRun]:
        return [
            run
            for run in self.store.tagged(KIND_TAG, self.kind)
            if run.run_id != self.own_run and run.command != "reproduce" and "resumed_by" not in run.tags
        ]

    def find(self, contents: Collection[str]) -> Iterator[Found]:
        wanted = set() if self.fresh else set(contents)
        for run in self.sources if wanted else []:
            read = _in_artifacts if run.has(INDEX.format(stage=run.stage)) else _in_journal
            for content, value in read(run, wanted):
                wanted.remove(content)
                yield Found(content, value, run.run_id)
            if not wanted:
                return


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
    for entry in read_journal(run.tags[JOURNAL_TAG]):
        if entry.done and entry.notes.get("content") in wanted:
            yield entry.notes["content"], entry.value
