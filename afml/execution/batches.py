"""Trials, probes, swapped answers and votes as batches of tasks."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, TypeVar

from afml.engines.interface import Engine, Job
from afml.engines.loader import Loader
from afml.errors import AfmlError
from afml.execution.executor import Executor
from afml.execution.queue import TaskQueue
from afml.execution.tasks import Batch, Task
from afml.generation.generation import Generation
from afml.generation.protocols.one_call import OneCall
from afml.generation.protocols.swap import answer_again
from afml.generation.protocols.turns import parse_answer
from afml.judging.judge import Call, Judge, Material
from afml.judging.votes import count_votes, read_again
from afml.records.trial import Probe, Trial
from afml.records.usage import Usage, max_tokens_in
from afml.records.verdict import Verdict
from afml.runs.formats import with_raw_reply

R = TypeVar("R", Trial, Probe)
PLANNED = {"category", "cluster", "columns", "wording", "stopped_in", "alpha_share"}
PLANNED |= {"right_answer", "scoring_option"}
"""These fields describe a result's place in this study, wherever it was sampled."""
PROBE_FRAME_TOKENS = 32

Reading = Callable[[Judge], Iterable[Material]]
"""What a judge has to read."""


class Sampling:
    """The batches of a subject."""

    def __init__(self, generation: Generation, loader: Loader) -> None:
        self.generation, self.loader = generation, loader
        subject, template, protocol = (
            generation.subject,
            generation.study.template,
            generation.subject.protocol,
        )
        of_a_trial = subject.bound(protocol.calls, protocol.budgets.total(bool(template.opener)))
        question = Usage(prompt_tokens=max_tokens_in(template.probe.question) + PROBE_FRAME_TOKENS)
        of_a_probe = subject.bound(1, protocol.probe_tokens) + question

        def tasks(planned: Callable[[], Iterator[R]], prefix: str, bound: Usage) -> Iterator[Task]:
            return (Task(f"{prefix}{each.key}", generation.content(each), bound, each) for each in planned())

        self.trials: Batch[Trial] = self._batch(
            "trials",
            partial(tasks, generation.trials, "", of_a_trial),
            protocol.run,
            self._parse,
            "trials.jsonl",
        )
        self.probes: Batch[Probe] = self._batch(
            "probes",
            partial(tasks, generation.probes, "probe\t", of_a_probe),
            protocol.probe,
            protocol.parse_probe,
            "probes.jsonl",
        )

    def swapped_answers(self, planned: Callable[[], Iterator[Trial]]) -> Batch[Trial]:
        subject, protocol = self.generation.subject, self.generation.subject.protocol
        bound = subject.bound(1, protocol.budgets.answer_tokens)
        bound += Usage(prompt_tokens=protocol.budgets.scratchpad_tokens)

        def tasks() -> Iterator[Task]:
            return (Task(str(trial.key), None, bound, trial) for trial in planned())

        def parse(trial: Trial) -> Trial:
            return trial if trial.scratchpad is None else parse_answer(trial, protocol.parser)

        return self._batch("answers", tasks, partial(answer_again, protocol), parse, None)

    def _parse(self, trial: Trial) -> Trial:
        protocol = self.generation.subject.protocol
        return protocol.parse(with_raw_reply(trial) if isinstance(protocol, OneCall) else trial)

    def _batch(
        self,
        unit: str,
        tasks: Callable[[], Iterator[Task]],
        job: Callable[[R], Job[R]],
        parse: Callable[[R], R],
        file: str | None,
    ) -> Batch[R]:
        def read(planned: R, stored: dict[str, Any], parse_again: bool) -> R:
            place = {name: value for name, value in vars(planned).items() if name in PLANNED}
            record = type(planned)(**stored | place)
            return parse(record) if parse_again and record.status not in ("blocked", "failed") else record

        def announce(due: int, total: int) -> str:
            return f"Generating {due} of {total} {unit} with {self.generation.description}."

        return Batch(unit, tasks, self._open, job, read, announce, file)

    def _open(self, _: object) -> AbstractContextManager[Engine]:
        return self.generation.subject.engine(self.loader)


class Voting:
    """Some judges' votes on what each has to read, in one queue."""

    def __init__(self, queue: TaskQueue, judges: list[Judge], reading: Reading, loader: Loader) -> None:
        self.queue = queue
        self.batches = {judge: _votes(judge, reading, loader) for judge in judges}
        self.used: Counter[str] = Counter()
        """The calls and tokens behind the verdicts that were read back, whichever run paid for them."""
        self.counted: set[str] = set()

    def run(self, executor: Executor) -> None:
        """Make the calls that are due. Raises at --max-judge-calls, which holds for the whole command."""
        cap = max((judge.settings.max_judge_calls for judge in self.batches if judge.service), default=0)
        made, left = self.queue.run(*self.batches.values(), limit=cap - executor.judge_calls if cap else None)
        executor.judge_calls += made
        if left:
            raise AfmlError(
                f"Stopped at the cap of {cap:,} calls, with {left:,} left. Run it again to go on."
            )

    def verdict(self, judge: Judge, material: Material) -> Verdict:
        votes = {task.key: self.queue.result(self.batches[judge], task) for task in _tasks(judge, material)}
        for key in votes.keys() - self.counted:
            vote = votes[key]
            self.used.update(calls=1, failed=int(vote.failed), blocked=int(vote.blocked))
            self.used.update(prompt_tokens=vote.prompt_tokens, completion_tokens=vote.completion_tokens)
            self.used.update(reasoning_tokens=vote.reasoning_tokens)
        self.counted.update(votes)
        return count_votes(judge.prompt, list(votes.values()))


def _votes(judge: Judge, reading: Reading, loader: Loader) -> Batch[Verdict]:
    def tasks() -> Iterator[Task]:
        return (task for material in reading(judge) for task in _tasks(judge, material))

    def read(call: Call, stored: dict[str, Any], parse_again: bool) -> Verdict:
        return read_again(Verdict(**stored), judge.prompt) if parse_again else Verdict(**stored)

    def announce(due: int, total: int) -> str:
        texts = f"{due // judge.votes:,} of {total // judge.votes:,} distinct texts"
        return f"Judging {texts} with {judge.settings.judge_model} and {judge.version.uri}."

    return Batch("verdicts", tasks, partial(judge.open, loader), judge.ask, read, announce)


def _tasks(judge: Judge, material: Material) -> Iterator[Task]:
    bound = judge.bound(material.tokens)
    return (Task(key, judge.source + key[:24], bound, call) for key, call in judge.calls(material))
