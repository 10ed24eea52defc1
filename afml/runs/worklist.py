"""Work that is paid for once: it comes from the journal, from an earlier run, or is done and journalled."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain
from typing import Any, NamedTuple

from afml.execution.journal import Entry, Journal, read_journal
from afml.files.jsonl import write_jsonl
from afml.records.usage import Usage
from afml.runs.purse import Purse
from afml.runs.reuse import INDEX, Earlier
from afml.tracking.run import ActiveRun

LISTED = 3


class Task(NamedTuple):
    key: str
    """Its name in the journal."""
    content: str | None
    """A hash of all that determines it, or None where that is not known."""
    most: Usage
    item: Any


class Done(NamedTuple):
    key: str
    value: dict[str, Any]
    used: Usage
    failed: bool


@dataclass
class Due:
    total: int = 0
    most: dict[str, Usage] = field(default_factory=dict)
    """For each task that still has to be done, by its key."""

    def __len__(self) -> int:
        return len(self.most)

    @property
    def usage(self) -> Usage:
        return sum(self.most.values(), Usage())


class Worklist:
    def __init__(
        self, role: str, journal: Journal, earlier: Earlier, purse: Purse, prices: Sequence[float]
    ) -> None:
        """`role` is subject or judge."""
        self.role, self.journal, self.earlier, self.purse, self.prices = role, journal, earlier, purse, prices
        self.spent = Usage()
        self.reused: dict[str, str] = {}
        """For each result that was read back and came from an earlier run, that run's id."""
        self.index: dict[str, list[str | None]] = {}
        self.stored = {"run"}

    def begin(self, run: ActiveRun | None) -> None:
        """Make the journal this run's, if there is one yet, and count what its earlier tries spent."""
        if run:
            run.take_over(self.journal)
            self.earlier.offer(run, self.journal)
        self.purse.spent -= self.spent.cost(self.prices)
        self.spent = Usage()
        for entry in read_journal(self.journal.path.name):
            self._spend(Usage(*entry.notes.get("used", ())))

    def due(self, tasks: Iterable[Task]) -> Due:
        """Take what earlier runs have finished, and say what is left."""
        due, keys, wanted = Due(), set(), {}
        for task in tasks:
            keys.add(task.key)
            if task.key not in self.journal:
                due.most[task.key] = task.most
                if task.content:
                    wanted[task.content] = task.key
        for content, value, source in self.earlier.find(wanted):
            self.journal.write(wanted[content], value, content=content, source=source)
            del due.most[wanted[content]]
        due.total = len(keys)
        return due

    def do(
        self, tasks: Iterable[Task], due: Due, run: Callable[[Iterator[Task]], Iterator[Done]], unit: str
    ) -> Iterator[str]:
        """Yields finished keys. A task starts only if the cap covers it and all under way at their most."""
        waiting: Iterator[Task] = (task for task in tasks if due.most.pop(task.key, None) is not None)
        started: dict[str, Task] = {}
        held_back: list[Task] = []
        reserved = 0.0

        def affordable(candidates: Iterator[Task]) -> Iterator[Task]:
            nonlocal reserved
            for task in candidates:
                if not self.purse.covers(reserved + task.most.cost(self.prices)):
                    held_back.append(task)
                    return
                started[task.key] = task
                reserved += task.most.cost(self.prices)
                yield task

        # Tasks seldom take their most, so each round leaves room for another.
        while first := held_back.pop() if held_back else next(waiting, None):
            reserved = 0.0
            if not self.purse.covers(first.most.cost(self.prices)):
                raise self.purse.reached(f"{len(due) + 1:,} {unit}")
            for done in run(affordable(chain([first], waiting))):
                task = started.pop(done.key)
                reserved -= task.most.cost(self.prices)
                self._record(task, done)
                yield done.key

    def _record(self, task: Task, done: Done) -> None:
        # A service that does not count its tokens must not slip past the cap.
        uncounted = self.prices and done.used.calls and not done.used.prompt_tokens and not done.failed
        used = task.most if uncounted else done.used
        self.journal.write(
            task.key, done.value, not done.failed, content=task.content, used=list(vars(used).values())
        )
        self._spend(used)

    def _spend(self, used: Usage) -> None:
        self.spent += used
        self.purse.spent += used.cost(self.prices)

    def read(self, key: str) -> Entry:
        """Only what is read counts as reused, since a study in steps may stop short of what was found."""
        entry = self.journal.entry(key)
        if source := entry.notes.get("source"):
            self.reused[key] = source
        return entry

    def value_for(self, file: str, task: Task) -> dict[str, Any]:
        """A task's result, for the next row of this file of the run."""
        entry = self.read(task.key)
        self.index.setdefault(file, []).append(task.content if entry.done else None)
        self.stored.add(task.key)
        return entry.value

    def store(self, run: ActiveRun, rest: str) -> None:
        """Keep every other result in the file `rest`, and index them all for later runs."""
        if keys := [key for key in self.journal.offsets if key not in self.stored]:
            write_jsonl(self._rows(keys, self.index.setdefault(rest, [])), run.folder / rest)
        (run.folder / INDEX.format(stage=run.record.stage)).write_text(json.dumps(self.index))

    def _rows(self, keys: list[str], contents: list[str | None]) -> Iterator[dict[str, Any]]:
        for entry in map(self.journal.entry, keys):
            contents.append(entry.notes.get("content") if entry.done else None)
            yield entry.value

    def account(self, run: ActiveRun, is_service: bool) -> None:
        """Log and print what was spent, and what was reused."""
        run.metrics |= {f"spent/{self.role}/{name}": count for name, count in asdict(self.spent).items()}
        reused = Counter(self.reused.values())
        run.metrics[f"reused/{self.role}"] = reused.total()
        run.record.reused = dict(Counter(run.record.reused) + reused)
        if self.prices:
            run.metrics[f"spent/{self.role}/money"] = self.spent.cost(self.prices)
        if self.prices or is_service:
            run.tell(f"The {self.role} took {self.spent.describe(self.prices)}.")
        if reused:
            sources = ", ".join(run_id for run_id, _ in reused.most_common(LISTED))
            more = f" and {len(reused) - LISTED} more" if len(reused) > LISTED else ""
            run.tell(f"Reused {reused.total():,} results of {sources}{more}. --fresh reuses none.")
