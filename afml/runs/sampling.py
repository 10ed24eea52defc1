"""Getting a subject's trials and probes: the ones that are due are run, and all are read back."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from typing import NamedTuple, TypeVar

from afml.console import say
from afml.engines.interface import Engine, Job, drive
from afml.engines.loader import Loader
from afml.execution.journal import Journal
from afml.generation.generation import Generation
from afml.progress import TimeLeft, progress
from afml.records.trial import Probe, Trial
from afml.records.usage import Usage, most_tokens, of_a_call
from afml.runs.purse import Purse
from afml.runs.reuse import Earlier
from afml.runs.worklist import Done, Task, Worklist
from afml.tracking.store import Store

R = TypeVar("R", Trial, Probe)
PLANNED = {"category", "cluster", "wording", "stopped_in", "alpha_share", "right_answer"}
"""These fields describe a result's place in this study, wherever it was sampled."""
PROBE_FRAME_TOKENS = 32


class Batch(NamedTuple):
    """One kind of work for the subject."""

    unit: str
    tasks: Callable[[], Iterator[Task]]
    job: Callable[..., Job[Trial] | Job[Probe]]


class Sampling:
    def __init__(
        self, generation: Generation, store: Store, journal: Journal, purse: Purse, loader: Loader
    ) -> None:
        self.generation, self.loader = generation, loader
        settings, subject, template = generation.settings, generation.subject, generation.study.template
        earlier = Earlier(store, generation.sampler, settings.fresh)
        self.work = Worklist("subject", journal, earlier, purse, settings.prices)

        protocol = subject.protocol
        of_a_trial = subject.most(protocol.calls, protocol.budgets.total(bool(template.opener)))
        question = Usage(prompt_tokens=most_tokens(template.probe.question) + PROBE_FRAME_TOKENS)
        of_a_probe = subject.most(1, protocol.probe_tokens) + question
        self.trials = Batch("trials", partial(self._tasks, generation.trials, "", of_a_trial), protocol.run)
        self.probes = Batch(
            "probes", partial(self._tasks, generation.probes, "probe\t", of_a_probe), protocol.probe
        )

    def _tasks(self, planned: Callable[[], Iterator[R]], prefix: str, most: Usage) -> Iterator[Task]:
        return (Task(f"{prefix}{each.key}", self.generation.content(each), most, each) for each in planned())

    def forecast(self, *batches: Batch) -> None:
        """Say what these would take at most, where that is paid for."""
        if self.generation.subject.service or self.work.prices:
            most = sum((self.work.due(batch.tasks()).usage for batch in batches), Usage())
            say(f"The subject takes at most {most.describe(self.work.prices)}.")

    def finish(self, *batches: Batch) -> None:
        """One after the other, so that a probe never shares a batch with a trial and changes its rounding."""
        with ExitStack() as opened:

            @cache
            def engine() -> Engine:
                subject = self.generation.subject
                found = opened.enter_context(subject.engine(self.loader))
                subject.resolved["batch_size"] = found.capacity
                return found

            for batch in batches:
                due = self.work.due(batch.tasks())
                if due.total:
                    say(
                        f"Generating {len(due)} of {due.total} {batch.unit} "
                        f"with {self.generation.description}."
                    )
                if due:
                    time_left = TimeLeft(len(due), lambda: self.loader.seconds)
                    work = self.work.do(
                        batch.tasks(), due, partial(_run, engine, batch, time_left), batch.unit
                    )
                    progress(work, batch.unit, due.total, time_left)

    def results(self, batch: Batch, kind: type[R], file: str | None = None) -> Iterator[R]:
        """In the study's order. With a `file`, they are that artifact's rows, which later runs may reuse."""
        for task in batch.tasks():
            value = self.work.value_for(file, task) if file else self.work.read(task.key).value
            yield kind(**value | task.item.model_dump(include=PLANNED))


def _run(
    engine: Callable[[], Engine], batch: Batch, time_left: TimeLeft, tasks: Iterator[Task]
) -> Iterator[Done]:
    def counted(task: Task) -> Job[Done]:
        job, used = batch.job(task.item), Usage()
        time_left.task_started(task.key)
        try:
            request = next(job)
            while True:
                result = yield request
                used += of_a_call(result.prompt_tokens, result.completion_tokens, result.reasoning_tokens)
                time_left.part_done(task.key, used.calls / task.most.calls)
                request = job.send(result)
        except StopIteration as finished:
            return Done(task.key, finished.value.model_dump(), used, finished.value.status == "failed")

    return drive(engine(), map(counted, tasks))
