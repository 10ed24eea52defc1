"""One model's tasks in one run. Each comes from the journal or the cache, or is done within the cap."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from afml.console import say
from afml.engines.interface import Engine, Job, drive
from afml.errors import AfmlError
from afml.execution.cache import INDEX, OTHER_RESULTS, Cache
from afml.execution.journal import ENDPOINTS, RUN, Journal, read_journal
from afml.execution.tasks import Batch, Model, R, Task
from afml.files.jsonl import write_jsonl
from afml.progress import TimeLeft, progress
from afml.records.identity import endpoint
from afml.records.usage import Usage
from afml.tracking.run import ActiveRun

LISTED = 3
GROWTH = 3
"""Under a cap, one task runs alone, and each that finishes lets this many more run side by side."""
MANY_FORBIDDEN = 32
"""This many 403s and nothing else are the service's doing, even where earlier tasks got through."""


@dataclass
class Due:
    total: int = 0
    bounds: dict[str, Usage] = field(default_factory=dict)
    """For each task that still has to be done, by its key."""


class Done(NamedTuple):
    task: Task
    value: dict[str, Any]
    failed: bool
    forbidden: str
    """The words of the 403 that ended it, if one did."""


class TaskQueue:
    """Made by `Executor.queue`. `run` does batches of tasks, and `results` then reads them back."""

    def __init__(self, model: Model, journal: Journal, cache: Cache, endpoints: frozenset[str]) -> None:
        self.model, self.journal, self.cache, self.meter = model, journal, cache, model.meter
        self.endpoints: frozenset[str] = frozenset()
        self._also_at(endpoints)
        self.fingerprints = {""}
        self.reused: dict[str, str] = {}
        """For each result that was read back and came from an earlier run, that run's id."""
        self.files: dict[str, dict[str, str | None]] = {}
        """For each artifact, its rows' keys with their hashes."""
        self.meter.take()  # the harmless calls count toward the cap, but belong to no run
        used = (Usage(*entry.notes.get("used", ())) for entry in read_journal(journal.path.name))
        self.spent = sum(used, Usage())
        self.meter.budget.include(journal.path.name, self.spent.cost(self.meter.prices))

    @property
    def facts(self) -> dict[str, str]:
        """What the work so far has shown of the model."""
        shown = {
            "endpoints": ",".join(sorted(self.endpoints)),
            "unpinned": "" if self.model.is_pinned else "true",
        }
        return {self.model.role.fact(name): value for name, value in shown.items()}

    def forecast(self, *batches: Batch[Any]) -> None:
        """Say what these would take at most, where that is paid for."""
        self._say_cost([self._due(batch) for batch in batches])

    def run(self, *batches: Batch[Any], limit: int | None = None) -> tuple[int, int]:
        """Do the tasks that have no result yet, up to `limit`. Returns how many were done and are left.

        Batches run one after the other, so that a probe never shares a step with a trial and changes its
        rounding. Raises `CapReached` once the cap does not cover the next task.
        """
        dues = [self._due(batch) for batch in batches]
        for batch, due in zip(batches, dues, strict=True):
            if due.total:
                say(batch.announce(len(due.bounds), due.total))
        self._say_cost(dues)
        n_due, n_done = sum(len(due.bounds) for due in dues), 0
        try:
            with ExitStack() as opened:
                engines: dict[object, Engine] = {}
                for batch, due in zip(batches, dues, strict=True):
                    keys = set(list(due.bounds)[: None if limit is None else limit - n_done])
                    if not keys:
                        continue
                    if not self.meter.budget.covers(self.meter.worst_cost(next(iter(due.bounds.values())))):
                        raise self.meter.budget.reached(f"{len(keys):,} {batch.unit}")
                    n_done += len(keys)
                    if batch.open not in engines:
                        opened.close()
                        items = (task.item for task in batch.tasks() if task.key in keys)
                        engines = {batch.open: opened.enter_context(batch.open(items))}
                    self._do(batch, engines[batch.open], keys, due.total)
        finally:
            if unrecorded := self._take_usage():  # of calls that were cut short, or that ended no task
                self.journal.write("", None, done=False, used=unrecorded)
                del self.journal.offsets[""]
        return n_done, n_due - n_done

    def result(self, batch: Batch[R], task: Task) -> R:
        """Only what is read counts as reused, since a study in steps may stop short of what was found."""
        entry = self.journal.entry(task.key)
        if source := entry.notes.get("source"):
            self.reused[task.key] = source
        if batch.file:
            self.files[batch.file][task.key] = task.content if entry.done else None
        is_inherited = self.journal.offsets[task.key] < self.journal.inherited
        return batch.read(task.item, entry.value, bool(source) or is_inherited)

    def results(self, batch: Batch[R]) -> Iterator[R]:
        """Every task's record, in the order of the tasks."""
        if batch.file:
            self.files[batch.file] = {}
        for task in batch.tasks():
            yield self.result(batch, task)

    def _due(self, batch: Batch[Any]) -> Due:
        """Take what earlier runs have finished, and say what is left."""
        due, keys, wanted = Due(), set(), {}
        for task in batch.tasks():
            keys.add(task.key)
            if task.key not in self.journal:
                due.bounds[task.key] = task.bound
                if task.content:
                    wanted[task.content] = task.key
        for content, value, source in self.cache.find(wanted):
            self.journal.write(wanted[content], value, content=content, source=source)
            del due.bounds[wanted[content]]
        due.total = len(keys)
        return due

    def _say_cost(self, dues: list[Due]) -> None:
        bound = sum((bound for due in dues for bound in due.bounds.values()), Usage())
        if bound.calls and (self.model.service or self.meter.prices):
            say(f"The {self.model.role} takes at most {bound.describe(self.meter.prices)}.")

    def _do(self, batch: Batch[Any], engine: Engine, keys: set[str], total: int) -> None:
        self.model.resolved[self.model.role.fact("batch_size")] = engine.capacity
        budget, time_left = self.meter.budget, TimeLeft(len(keys))
        is_whole, under_way = len(keys) == total, Usage()
        n_started = 0

        def jobs() -> Iterator[Job[Done] | None]:
            """A task starts only if the cap covers it and all that are under way, at their worst."""
            nonlocal under_way, n_started
            for task in batch.tasks():
                if task.key not in keys:
                    continue
                while not budget.covers(self.meter.worst_cost(under_way + task.bound)) or (
                    self.meter.is_capped and n_started - time_left.done > GROWTH * time_left.done
                ):
                    yield None
                keys.remove(task.key)
                under_way, n_started = under_way + task.bound, n_started + 1
                yield self._job(batch, task, time_left)

        def finished() -> Iterator[str]:
            """A 403 counts as a filter's only once some other task has got through."""
            nonlocal under_way
            forbidden: list[Done] | None = []
            for done in drive(engine, jobs()):
                under_way += done.task.bound * -1
                if forbidden is not None and done.forbidden:
                    forbidden.append(done)
                elif forbidden is not None and not done.failed:
                    self._record_all(forbidden)
                    forbidden = None
                self._record(done, is_final=not (done.failed or (forbidden and done.forbidden)))
                yield done.task.key
            if forbidden and (is_whole or len(forbidden) >= MANY_FORBIDDEN):
                raise AfmlError(
                    f"The service refused every request for {batch.unit} ({forbidden[0].forbidden}). "
                    "None of them is kept: run the same command once it takes them."
                )
            self._record_all(forbidden or [])

        progress(finished(), batch.unit, total, time_left)
        if keys:
            raise budget.reached(f"{len(keys):,} {batch.unit}")

    def _job(self, batch: Batch[Any], task: Task, time_left: TimeLeft) -> Job[Done]:
        job, calls, forbidden = batch.job(task.item), 0, ""
        time_left.task_started(task.key)
        try:
            request = next(job)
            while True:
                result = yield request
                calls, forbidden = calls + 1, result.error if result.forbidden else ""
                time_left.part_done(task.key, calls / task.bound.calls)
                self._saw(result.system_fingerprint)
                request = job.send(result)
        except StopIteration as stop:
            record = stop.value
        if not self.model.service:
            self.meter.charge(Usage(calls, record.prompt_tokens, record.completion_tokens))
        return Done(task, dict(vars(record)), record.failed, forbidden)

    def _saw(self, fingerprint: str) -> None:
        if fingerprint not in self.fingerprints and self.model.service:
            self.fingerprints.add(fingerprint)
            self._also_at(frozenset([endpoint(self.model.service.address, fingerprint)]))

    def _also_at(self, endpoints: frozenset[str]) -> None:
        if not endpoints <= self.endpoints:
            self.endpoints |= endpoints
            self.journal.write(ENDPOINTS, sorted(self.endpoints))

    def _record(self, done: Done, is_final: bool) -> None:
        task = done.task
        self.journal.write(task.key, done.value, is_final, content=task.content, used=self._take_usage())

    def _record_all(self, finished: list[Done]) -> None:
        for done in finished:
            self._record(done, is_final=True)

    def _take_usage(self) -> tuple[int, ...]:
        used = self.meter.take()
        self.spent += used
        return tuple(vars(used).values()) if used.calls else ()

    def store(self, run: ActiveRun) -> None:
        """Give the run its model's endpoints and options, what was spent and reused, and an index."""
        role, prices = self.model.role, self.meter.prices
        run.add_facts(self.facts)
        if run.record.stage in OTHER_RESULTS:
            run.record.settings |= self.model.resolved
            self._write_index(run)
        run.metrics |= {f"spent/{role}/{name}": count for name, count in asdict(self.spent).items()}
        reused = Counter(self.reused.values())
        run.metrics[f"reused/{role}"] = reused.total()
        run.record.reused = dict(Counter(run.record.reused) + reused)
        if prices:
            run.metrics[f"spent/{role}/money"] = self.spent.cost(prices)
        if prices or self.model.service:
            run.tell(f"The {role} took {self.spent.describe(prices)}.")
        if reused:
            sources = ", ".join(run_id for run_id, _ in reused.most_common(LISTED))
            more = f" and {len(reused) - LISTED} more" if len(reused) > LISTED else ""
            run.tell(f"Reused {reused.total():,} results of {sources}{more}. --fresh reuses none.")

    def _write_index(self, run: ActiveRun) -> None:
        stage, index = run.record.stage, {name: list(rows.values()) for name, rows in self.files.items()}
        stored = {RUN, ENDPOINTS}.union(*self.files.values())

        def others() -> Iterator[dict[str, Any]]:
            contents = index[OTHER_RESULTS[stage]] = []
            for entry in map(self.journal.entry, keys):
                contents.append(entry.notes.get("content") if entry.done else None)
                yield entry.value

        if keys := [key for key in self.journal.offsets if key not in stored]:
            write_jsonl(others(), run.folder / OTHER_RESULTS[stage])
        (run.folder / INDEX.format(stage=stage)).write_text(json.dumps(index))
