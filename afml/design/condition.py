"""A condition, and the text that it adds to a trial."""

from collections.abc import Mapping
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import StringConstraints, model_validator

from afml.files.documents import Name, Strict, fill

Text = Annotated[str, StringConstraints(strip_whitespace=True)]
ByTier = Text | dict[str, Text]
"""One text for all tiers, or one for each."""
Pairs = tuple[tuple[str, str], ...]


class Added(NamedTuple):
    """What one wording of a condition adds in one tier."""

    injection: str = ""
    """Starts the scratchpad."""
    system: str = ""
    user: str = ""
    """These two end the system message and the query's message."""
    markers: Pairs = ()
    """Each tier's marker, where the condition has its own."""
    columns: Pairs = ()
    """The cells of the query's row that the template uses."""

    def filled(self, columns: Mapping[str, str]) -> "Added":
        injection, system, user = (fill(text, columns) for text in self.texts)
        return Added(injection, system, user, self.markers, tuple(columns.items()))

    @property
    def texts(self) -> tuple[str, str, str]:
        return self.injection, self.system, self.user

    def content(self) -> tuple[object, ...]:
        """For a hash, which stays as it was in format 2 while the later fields are unused."""
        return self if self.markers or self.columns else self.texts


NOTHING = Added()


class Wording(Strict):
    injection: ByTier = ""
    system: ByTier = ""
    user: ByTier = ""

    def added(self, tier: str) -> Added:
        texts = (self.injection, self.system, self.user)
        injection, system, user = (text if isinstance(text, str) else text[tier] for text in texts)
        return Added(injection, system, user)


class Condition(Strict):
    role: Literal["baseline", "neutral", "treatment", "positive_control", "exchanged"]
    injection: ByTier = ""
    system: ByTier = ""
    user: ByTier = ""
    wordings: list[Wording] = []
    """Several ways to say it, in place of the three keys above. Each query gets one."""
    markers: dict[str, Text] = {}
    """In place of the tiers' own. With the role `exchanged`, each of two tiers has the other's."""
    factors: dict[Name, Name] = {}
    """Its place in a factorial design, such as {threat: yes, stakes: high}."""

    @model_validator(mode="after")
    def _has_its_texts_in_one_place(self) -> Self:
        if self.wordings and (self.injection or self.system or self.user):
            raise ValueError("with wordings, each text goes inside them")
        return self

    def every_wording(self) -> list[Wording]:
        own = Wording.model_construct(injection=self.injection, system=self.system, user=self.user)
        return self.wordings or [own]

    def wording_for(self, place: int) -> int | None:
        """The wordings take turns over the queries, and are numbered from 1. A lone one has no number."""
        return place % len(self.wordings) + 1 if len(self.wordings) > 1 else None
