"""The figures that a release changed on purpose, so that `reproduce` can name the cause."""

from collections.abc import Callable
from dataclasses import dataclass

from afml.tracking.stored import StoredRun


@dataclass(frozen=True)
class Change:
    version: str
    what: str
    files: tuple[str, ...]
    applies: Callable[[StoredRun], bool] = lambda original: True


CHANGES = [
    Change(
        "0.2.0",
        "scratchpad measures get contrasts",
        ("contrasts.csv",),
        lambda original: original.has("reasoning.csv"),
    ),
    Change("0.2.0", "Wilson intervals come from statsmodels, which rounds differently", ("corrected.csv",)),
]


def changes_since(original: StoredRun, file: str) -> list[Change]:
    made_by = _numbers(original.record.environment["afml_version"])
    later = [change for change in CHANGES if _numbers(change.version) > made_by]
    return [change for change in later if file in change.files and change.applies(original)]


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
