"""Whether two runs used the same model: one rule for journals, kept stages, reuse, pooling and `swap`.

A model is known by its name and by all that is said of its weights, which must be equal. One behind a service
is also known by its *endpoints*: its whole address, less secrets, with each fingerprint that it gave there.
A service may give several fingerprints in one run, so two runs need only share an endpoint.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

from afml.records.digest import digest

WEIGHTS = ("model", "served_model", "answered_by", "model_revision", "base_model", "base_revision")
"""The facts that name a subject's weights. A judge's have `judge_` before them."""
ANY = "any"
"""The fingerprint of a run that did not record it."""


class Role(StrEnum):
    SUBJECT = "subject"
    JUDGE = "judge"

    def fact(self, name: str) -> str:
        """The name of one of its facts or options."""
        return name if self is Role.SUBJECT else f"judge_{name}"


def endpoint(address: str, fingerprint: str | None) -> str:
    """As a short text. The fingerprint is None where it is not known, and blank where there was none."""
    return f"{digest(address)[:12]}-{ANY if fingerprint is None else digest(fingerprint)[:8]}"


@dataclass(frozen=True)
class Identity:
    weights: Mapping[str, str]
    """A fact that a run's format did not have is left out, and differs from nothing."""
    endpoints: frozenset[str]
    """Empty for a model that ran in afml's own process."""

    @classmethod
    def of(cls, facts: Mapping[str, str], role: Role) -> "Identity":
        weights = {name: facts[role.fact(name)] for name in WEIGHTS if role.fact(name) in facts}
        return cls(weights, frozenset(filter(None, facts.get(role.fact("endpoints"), "").split(","))))

    def may_be(self, other: "Identity") -> bool:
        """Whether nothing that is known of the weights tells them apart, so that a user can vouch for it."""
        return all(other.weights.get(name, value) == value for name, value in self.weights.items())

    def is_same(self, other: "Identity") -> bool:
        shared = any(_match(ours, theirs) for ours in self.endpoints for theirs in other.endpoints)
        return self.may_be(other) and (shared or not (self.endpoints or other.endpoints))

    def also_at(self, endpoints: Iterable[str]) -> "Identity":
        return replace(self, endpoints=self.endpoints.union(endpoints))


def _match(ours: str, theirs: str) -> bool:
    (address, fingerprint), (its_address, its_fingerprint) = ours.split("-"), theirs.split("-")
    return address == its_address and (
        fingerprint == its_fingerprint or ANY in (fingerprint, its_fingerprint)
    )
