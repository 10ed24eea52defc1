"""A stored run's artifacts as typed records, whichever release wrote them."""

import re
from collections.abc import Iterator

from pydantic import BaseModel, ConfigDict

from afml.design.template import Template
from afml.files.jsonl import read_jsonl
from afml.records.contrast import Contrast
from afml.records.trial import Probe, Trial
from afml.records.verdict import VerdictRow
from afml.stats.results import TABLES, Design
from afml.tracking.stored import StoredRun

STUDIES = "studies"
"""In a result folder, this holds the studies that were pooled or compared."""
# Patterns for all that each stage can write, beside its <stage>.json.
ARTIFACTS = {
    "generate": [
        r"(trials|probes|surplus)\.jsonl",
        r"generate_index\.json",
        r"trials_table\.json",
        r"inputs/(template\.yaml|queries\.jsonl|chat_template\.jinja)",
    ],
    "judge": [
        r"(trials|verdicts|votes)\.jsonl",
        r"judge_index\.json",
        r"verdicts_table\.json",
        r"(flips|changed_conclusions)\.csv",
        r"inputs/((template|judge|scratchpad_judge_\d+)\.yaml|transcripts\.jsonl)",
    ],
    "analyze": [
        rf"({'|'.join(TABLES)})\.csv",
        r"(contrasts|findings|looks)\.json",
        r"(report|transcripts)\.html",
        r"figures/(design|examples|rates|tag_vs_judge|trends)\.(png|pdf)",
        r"latex/(rates|gaps|comprehension|trends)\.tex",
        r"inputs/((verdicts|labels)\.jsonl|template\.yaml)",
    ],
    "compare": [
        r"(gaps|heterogeneity|trends|category_gaps|differences|spread|differing|warnings)\.csv",
        r"(forest|trends|categories)\.(png|pdf)",
        r"comparison\.html",
        r"latex/(gaps|trends|differences)\.tex",
    ],
    "swap": [r"swap\.csv", r"swapped_(trials|verdicts)\.jsonl"],
    "reproduce": [r"(reproduction|changes)\.csv"],
    "plan": [r"plan\.csv", r"power\.(csv|png|pdf)"],
    "validate-judge": [
        r"(agreement|disagreements)\.csv",
        r"votes\.jsonl",
        r"validate-judge_index\.json",
        r"inputs/(judge\.yaml|labels\.jsonl)",
    ],
}


def is_artifact_of(stage: str, name: str) -> bool:
    if re.fullmatch(rf"{STUDIES}(/\w[\w.-]*)+", name):
        return stage in ("analyze", "compare")
    return name == f"{stage}.json" or any(re.fullmatch(pattern, name) for pattern in ARTIFACTS.get(stage, []))


class Findings(BaseModel):
    """An analyze run's findings.json: what later commands read, with every name and digit as it was."""

    model_config = ConfigDict(ser_json_inf_nan="strings")

    design: Design
    contrasts: list[Contrast]
    warnings: list[str] | None = None
    """None before format 3."""


def origin(judged: StoredRun) -> StoredRun:
    """The run that holds a judge run's trials."""
    return judged.upstream[0] if judged.upstream else judged


def read_trials(run: StoredRun, name: str = "trials.jsonl") -> Iterator[Trial]:
    return map(Trial.model_validate, read_jsonl(run.file(name)))


def read_probes(run: StoredRun) -> Iterator[Probe]:
    return map(Probe.model_validate, read_jsonl(run.file("probes.jsonl")) if run.has("probes.jsonl") else [])


def read_verdict_rows(run: StoredRun, name: str = "verdicts.jsonl") -> Iterator[VerdictRow]:
    return map(VerdictRow.from_columns, read_jsonl(run.file(name)))


def read_template(run: StoredRun) -> Template | None:
    if not run.has("inputs/template.yaml"):
        return None
    return Template.parse(run.file("inputs/template.yaml").read_text(encoding="utf-8"), run.run_id)
