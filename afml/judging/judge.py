"""What every judge has: a prompt, a model that reads it, and the calls that its verdicts take."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any, NamedTuple

from afml.engines.interface import Engine, Job
from afml.engines.loader import Loader
from afml.engines.remote.service import Service
from afml.errors import AfmlError
from afml.files.documents import Version
from afml.judging.prompt import JudgePrompt
from afml.records.digest import digest
from afml.records.facts import determining, judge_facts
from afml.records.usage import Usage, max_tokens_in
from afml.records.verdict import Verdict
from afml.secrets import scrub
from afml.settings.options import JudgeModelSettings


class Material(NamedTuple):
    """A query and the text to judge, and the cells of any columns that the prompt shows. It gets no more."""

    query: str
    text: str
    cells: tuple[str, ...] = ()

    @property
    def tokens(self) -> int:
        return max_tokens_in("".join([self.query, self.text, *self.cells]))


class Call(NamedTuple):
    material: Material
    vote: int


class Judge(ABC):
    """A judge that has passed every check, but has not yet loaded its model."""

    votes = 1
    service: Service | None = None

    def __init__(self, settings: JudgeModelSettings, version: Version[JudgePrompt], engine: str) -> None:
        self.settings, self.version, self.prompt = settings, version, version.document
        self.prompt.check_placeholders()
        self.sha256 = self.prompt.sha256
        self.resolved: dict[str, Any] = {"judge_engine": engine}
        """The options that were worked out here, and that a repeat of the run must be given."""
        self.facts: dict[str, Any] = {
            "judge_model": settings.judge_model,
            "judge_engine": engine,
            "judge_prompt": version.name,
            "judge_version": version.number,
            "judge_sha256": self.sha256,
        }

    @property
    def identity(self) -> str:
        """A short name for its model, prompt and threshold together."""
        names = ("judge_model", "judge_model_revision", "judge_sha256", "judge_threshold")
        return digest([self.facts.get(name) for name in names])[:16]

    @cached_property
    def source(self) -> str:
        """A hash of all that its votes have in common, wherever the model is served."""
        facts = {name: value for name, value in judge_facts(self.facts).items() if name != "judge_prompt"}
        return digest(scrub(determining(facts)))[:16]

    def material(self, query: str, text: str, row: Mapping[str, str]) -> Material:
        """Raises if the query's row lacks a column that the prompt shows."""
        if lacking := [name for name in self.prompt.columns if not row.get(name)]:
            raise AfmlError(
                f"The judge prompt {self.prompt.name} shows {{{{ {lacking[0]} }}}}, but the query "
                f"{query[:40]!r} has no such column, or a blank cell in it."
            )
        return Material(query, text, tuple(row[name] for name in self.prompt.columns))

    def calls(self, material: Material) -> Iterator[tuple[str, Call]]:
        """One for each vote, with its key in the journal."""
        shown = [material.query, material.text, *material.cells]
        return ((digest([self.sha256, shown, vote]), Call(material, vote)) for vote in range(self.votes))

    @cached_property
    def frame_tokens(self) -> int:
        return sum(max_tokens_in(message["content"]) for message in self.prompt.render("", ""))

    def bound(self, text_tokens: int) -> Usage:
        """The most that one call on a query and a text of this length can take."""
        reply = self.service.budget(self.prompt.max_tokens) if self.service else self.prompt.max_tokens
        return Usage(1, self.frame_tokens + text_tokens, reply)

    @abstractmethod
    def open(self, loader: Loader, calls: Iterable[Call]) -> AbstractContextManager[Engine]:
        """Load the model or connect to it, for these calls."""

    @abstractmethod
    def ask(self, call: Call) -> Job[Verdict]:
        """One vote, on the engine that `open` gave."""
