"""What every judge has: a prompt, a model that reads it, and the calls that its verdicts take."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from afml.engines.interface import Engine, Job, drive
from afml.engines.loader import Loader
from afml.files.documents import Version
from afml.judging.prompt import JudgePrompt
from afml.records.digest import digest
from afml.records.verdict import Verdict
from afml.settings.options import JudgeModelSettings


class Material(NamedTuple):
    """A query and the text to judge. A judge is given nothing else."""

    query: str
    text: str

    @property
    def characters(self) -> int:
        return len(self.query) + len(self.text)


class Call(NamedTuple):
    material: Material
    vote: int


class Judge(ABC):
    """A judge that has passed every check, but has not yet loaded its model."""

    votes = 1
    call_limit: int | None = None
    """The most calls that one try may make."""

    def __init__(self, settings: JudgeModelSettings, version: Version[JudgePrompt], engine: str) -> None:
        self.settings, self.version, self.prompt = settings, version, version.document
        self.prompt.check_placeholders()
        self.pinned: dict[str, Any] = {"judge_engine": engine}
        """The options that were worked out here, and that a repeat of the run must be given."""
        self.facts: dict[str, Any] = {
            "judge_model": settings.judge_model,
            "judge_engine": engine,
            "judge_prompt": version.name,
            "judge_version": version.number,
            "judge_sha256": self.prompt.sha256,
        }

    @property
    def identity(self) -> str:
        """A short name for its model, prompt and threshold together."""
        names = ("judge_model", "judge_model_revision", "judge_sha256", "judge_threshold")
        return digest([self.facts.get(name) for name in names])[:16]

    def calls(self, materials: Iterable[Material]) -> dict[str, Call]:
        """Each distinct material once for each vote, by its key in the journal."""
        prompt = self.prompt.sha256
        return {
            digest([prompt, material, vote]): Call(material, vote)
            for material in dict.fromkeys(materials)
            for vote in range(self.votes)
        }

    def describe(self, calls: list[Call]) -> str:
        """What these calls will take, to be said before they are made."""
        texts = len({call.material for call in calls})
        return f"Judging {texts:,} distinct texts with {self.settings.judge_model} and {self.version.uri}."

    def run(self, calls: dict[str, Call], loader: Loader) -> Iterator[tuple[str, Verdict]]:
        """Each call's key with its verdict, as they finish."""

        def job(key: str) -> Job[tuple[str, Verdict]]:
            verdict = yield from self.ask(calls[key])
            return key, verdict

        with self.open(loader, list(calls.values())) as engine:
            self.pinned["judge_batch_size"] = engine.capacity
            yield from drive(engine, map(job, calls))

    @abstractmethod
    def open(self, loader: Loader, calls: list[Call]) -> AbstractContextManager[Engine]: ...

    @abstractmethod
    def ask(self, call: Call) -> Job[Verdict]: ...
