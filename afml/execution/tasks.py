"""What the executor is given: a model, and batches of tasks for it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from afml.engines.interface import Engine, Job
from afml.engines.remote.service import Service
from afml.execution.budget import Meter
from afml.records.facts import with_blanks
from afml.records.identity import Identity, Role, endpoint
from afml.records.trial import Probe, Trial
from afml.records.usage import Usage
from afml.records.verdict import Verdict
from afml.tracking.run import as_texts

R = TypeVar("R", Trial, Probe, Verdict)


@dataclass(frozen=True)
class Model:
    """A subject or a judge that has passed its checks."""

    role: Role
    facts: Mapping[str, Any]
    service: Service | None
    meter: Meter
    reuse: Sequence[str]
    """The runs that the user vouches for."""
    resolved: dict[str, Any]
    """The options that were worked out for it, which its run records."""

    @property
    def identity(self) -> Identity:
        found = Identity.of(with_blanks(as_texts(self.facts)), self.role)
        if self.service and self.service.served:
            return found.also_at([endpoint(self.service.address, self.service.served.fingerprint)])
        return found

    @property
    def is_pinned(self) -> bool:
        """Whether its identity fixes its weights. A model in this process has a commit or a digest."""
        return self.service is None or bool(self.service.served and self.service.served.is_pinned)


class Task(NamedTuple):
    key: str
    """Its name in the journal."""
    content: str | None
    """A hash of all that determines it, or None if no other run may use its result."""
    bound: Usage
    """The most that it should take."""
    item: Any


@dataclass(frozen=True, eq=False)
class Batch(Generic[R]):
    """Tasks of one kind, each of which gives one record."""

    unit: str
    """What they are called, such as `trials`."""
    tasks: Callable[[], Iterator[Task]]
    """Called more than once, so that the texts need not stay in memory."""
    open: Callable[[Iterator[Any]], AbstractContextManager[Engine]]
    """Loads the model or connects to it, given the items that are due."""
    job: Callable[[Any], Job[R]]
    read: Callable[[Any, dict[str, Any], bool], R]
    """The record from an item and its stored fields. Where this try did not make them, it parses again."""
    announce: Callable[[int, int], str]
    """A sentence, from the number of tasks that are due and the number in all."""
    file: str | None = None
    """The artifact that the stage writes these records to, in their order."""
