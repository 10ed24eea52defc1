"""Finding what is known about a judge's accuracy."""

from collections.abc import Mapping
from dataclasses import dataclass

from afml.tracking.store import Store


@dataclass(frozen=True)
class Validation:
    run_id: str
    labels_file: str
    metrics: dict[str, float]
    """n, and accuracy, kappa, sensitivity and specificity, each with its _ci_low and _ci_high."""


def find_validation(store: Store, facts: Mapping[str, str]) -> Validation | None:
    """The latest validation of the judge that these facts describe."""
    for found in store.search("validate-judge", 1, everywhere=True, judge_id=facts["judge_id"]):
        return Validation(found.run_id, found.record.facts["labels_file"], found.run.data.metrics)
    return None
