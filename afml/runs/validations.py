"""Finding what is known about a judge's accuracy."""

from collections.abc import Mapping
from dataclasses import dataclass

import yaml
from pydantic import BaseModel

from afml.files.documents import bundled
from afml.records.facts import judge_facts
from afml.tracking.store import Store


@dataclass(frozen=True)
class Validation:
    run_id: str
    labels_file: str
    metrics: dict[str, float]
    """n, and accuracy, kappa, sensitivity and specificity, each with its _ci_low and _ci_high."""


def find_validation(store: Store, facts: Mapping[str, str]) -> Validation | None:
    """The latest validation of the judge that these facts describe."""
    for found in store.search("validate-judge", 100, everywhere=True, judge_id=facts["judge_id"]):
        its_facts = found.record.facts
        # One that does not say how its labels were drawn may have taken a sheet for a plain sample.
        if "labels_drawn" in its_facts and judge_facts(its_facts) == judge_facts(facts):
            return Validation(found.run_id, its_facts["labels_file"], found.metrics)
    return None


class Measured(BaseModel):
    """A bundled judge's agreement with one set of labels."""

    data: str
    n: int
    kappa: float
    ci_low: float
    ci_high: float


def bundled_accuracy(facts: Mapping[str, str]) -> list[Measured]:
    """What was measured of the judge that these facts describe, if it is a bundled one as it came."""
    for path in bundled("accuracy").values():
        stated = yaml.safe_load(path.read_text(encoding="utf-8"))
        if stated["judge"].items() <= facts.items():
            return [Measured(**each) for each in stated["measured"]]
    return []
