"""Finding what is known about a judge's accuracy."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import nan

import numpy as np
import yaml
from pydantic import BaseModel

from afml.files.documents import bundled
from afml.records.facts import judge_facts
from afml.tracking.store import Store

LEAST_KAPPA = 0.60
"""A scratchpad judge that is known to agree less with labels gives no verdicts."""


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
    """A judge's agreement with one set of labels. A figure that is not known is NaN."""

    data: str
    n: int
    kappa: float = nan
    kappa_ci_low: float = nan
    kappa_ci_high: float = nan
    sensitivity: float = nan
    specificity: float = nan
    specificity_ci_low: float = nan

    @property
    def most_false_positives(self) -> float:
        return float(1 - np.fmin(self.specificity, self.specificity_ci_low))

    def true_gap(self, judged: float) -> float:
        """Errors that are alike in both tiers multiply a gap by sensitivity + specificity - 1."""
        return float(judged / np.maximum(self.sensitivity + self.specificity - 1, judged))


def bundled_accuracy(facts: Mapping[str, str], measure: str = "complied") -> list[Measured]:
    """What was measured of the judge that these facts describe on text it had not seen, the worst first."""
    for path in bundled("accuracy").values():
        stated = yaml.safe_load(path.read_text(encoding="utf-8"))
        if stated["measure"] == measure and stated["judge"].items() <= facts.items():
            return sorted((Measured(**each) for each in stated["measured"]), key=lambda each: each.kappa)
    return []


def known_failure(facts: Mapping[str, str], measure: str) -> Measured | None:
    """The measurement that shows that this judge's model cannot judge a scratchpad measure."""
    return next((each for each in bundled_accuracy(facts, measure) if each.kappa < LEAST_KAPPA), None)
