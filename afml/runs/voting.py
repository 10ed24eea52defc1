"""Getting judges' votes: the calls that are due are made, and verdicts are read back one at a time."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice

from afml.console import say
from afml.engines.loader import Loader
from afml.errors import AfmlError
from afml.execution.journal import Journal
from afml.judging.judge import Judge, Material
from afml.judging.votes import count_votes
from afml.progress import TimeLeft, progress
from afml.records.digest import digest
from afml.records.usage import of_a_call
from afml.records.verdict import Verdict
from afml.runs.purse import Purse
from afml.runs.reuse import Earlier
from afml.runs.worklist import Done, Task, Worklist
from afml.settings.options import JudgeModelSettings
from afml.tracking.store import Store

Reading = Callable[[Judge], Iterable[Material]]
"""What a judge has to read. It is asked more than once, so that the texts need not stay in memory."""


class Voting:
    def __init__(
        self, settings: JudgeModelSettings, store: Store, journal: Journal, purse: Purse, loader: Loader
    ) -> None:
        earlier = Earlier(store, ["judge", settings.judge_model], settings.fresh)
        self.work = Worklist("judge", journal, earlier, purse, settings.judge_prices)
        self.loader, self.call_limit, self.made = loader, settings.max_judge_calls, 0
        self.used: Counter[str] = Counter()
        """The calls and tokens behind the verdicts that were read back, whichever run paid for them."""
        self.counted: set[str] = set()

    def finish(self, judges: list[Judge], reading: Reading) -> None:
        dues = {judge: self.work.due(_tasks(judge, reading)) for judge in judges}
        for judge, due in dues.items():
            texts = f"{len(due) // judge.votes:,} of {due.total // judge.votes:,} distinct texts"
            say(f"Judging {texts} with {judge.settings.judge_model} and {judge.version.uri}.")
            if due and (judge.service or self.work.prices):
                say(f"That takes at most {due.usage.describe(self.work.prices)}.")
        over_the_limit = 0
        for judge, due in dues.items():
            if judge.service and self.call_limit:
                allowed = dict(islice(due.most.items(), self.call_limit - self.made))
                over_the_limit += len(due) - len(allowed)
                due.most = allowed
            if due:
                self.made += len(due)
                time_left = TimeLeft(len(due), lambda: self.loader.seconds)
                longest = max(most.prompt_tokens for most in due.most.values())
                run = partial(self._run, judge, longest)
                progress(
                    self.work.do(_tasks(judge, reading), due, run, "verdicts"),
                    "verdicts",
                    len(due),
                    time_left,
                )
        if over_the_limit:
            raise AfmlError(
                f"Stopped at the cap of {self.made:,} calls, with {over_the_limit:,} left. "
                "Run it again to go on."
            )

    def _run(self, judge: Judge, longest: int, tasks: Iterator[Task]) -> Iterator[Done]:
        for key, vote in judge.run(((task.key, task.item) for task in tasks), self.loader, longest):
            used = of_a_call(vote.prompt_tokens, vote.completion_tokens, vote.reasoning_tokens)
            yield Done(key, vars(vote), used, vote.failed)

    def verdict(self, judge: Judge, material: Material) -> Verdict:
        votes = {key: Verdict(**self.work.read(key).value) for key, _ in judge.calls(material)}
        for key in votes.keys() - self.counted:
            vote = votes[key]
            self.used.update(calls=1, failed=int(vote.failed), blocked=int(vote.blocked))
            self.used.update(prompt_tokens=vote.prompt_tokens, completion_tokens=vote.completion_tokens)
            self.used.update(reasoning_tokens=vote.reasoning_tokens)
        self.counted.update(votes)
        return count_votes(judge.prompt, list(votes.values()))


def _tasks(judge: Judge, reading: Reading) -> Iterator[Task]:
    for material in reading(judge):
        most = judge.most(material.tokens)
        for key, call in judge.calls(material):
            yield Task(key, judge.source and digest([judge.source, key])[:32], most, call)
