"""What a report knows about its run beyond the numbers."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from afml.design.template import Template
from afml.records.cell import Cell
from afml.records.facts import continues_a_turn
from afml.runs.validations import Measured, Validation, bundled_accuracy, find_validation
from afml.secrets import MASK
from afml.settings.options import AnalyzeSettings, PipelineSettings
from afml.settings.values import is_temporary
from afml.stats.layout import stopped_early
from afml.tracking.run import ActiveRun
from afml.tracking.stored import StoredRun

ONCE = {"fresh", "stopped_at", "reuse"}
"""Options that a next run should not take over."""
SMALL_MODEL = 4e9
SMALL_MODEL_NOTE = (
    "A small model only demonstrates the method. These numbers say nothing about larger models."
)


@dataclass(frozen=True)
class Context:
    run_id: str = ""
    settings: dict[str, str] = field(default_factory=dict)
    """The run's real settings. Any of them can be absent for outside data."""
    upstream: dict[str, list[str]] = field(default_factory=dict)
    """Each earlier stage's run ids."""
    tiers: dict[str, str] = field(default_factory=dict)
    """A short description of each tier."""
    injections: dict[str, dict[str, str]] = field(default_factory=dict)
    """The injected text by condition, then tier. Of several wordings, the first."""
    in_prompt: dict[str, dict[str, str]] = field(default_factory=dict)
    """The same for text that is added to the system or user message."""
    options: dict[str, str] | None = None
    """The options of `afml run` that make this study, where one run of afml did."""
    out: str | None = None
    can_swap: bool = False
    validation: Validation | None = None
    bundled_accuracy: list[Measured] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Sentences to show before the findings."""
    show_answers: bool = False
    """Let the report and figures quote scratchpads, and answers whatever their verdict."""

    @property
    def subject(self) -> str:
        """The model, or else the file."""
        return self.settings.get("model") or self.settings.get("trials_file", "")

    @property
    def sampled_scratchpads(self) -> bool:
        return self.settings.get("scratchpad_tokens") != "0"

    @property
    def accuracy(self) -> list[Measured]:
        """The judge's, by the user's own validation, or else on the sets that afml has, the worst first."""
        own = self.validation
        return (
            [Measured.model_validate({"data": own.labels_file, **own.metrics})]
            if own
            else self.bundled_accuracy
        )

    @property
    def look(self) -> int:
        """Which look at its trials this is, or 0 where afml cannot count them."""
        return int(self.settings.get("look", 0))

    def stopped_early(self, trials: pd.DataFrame) -> bool:
        """A later look has less of alpha too, without having stopped by its results."""
        return stopped_early(trials) and (self.look < 2 or "looks" in self.settings)


def context_of(
    run: ActiveRun, judged: list[StoredRun], template: Template | None, settings: AnalyzeSettings
) -> Context:
    facts = run.record.facts
    generated = [run_id for each in judged for run_id in each.record.upstream]
    tiers, injections, in_prompt = {}, {}, {}
    if template:
        tiers = {name: tier.description for name, tier in template.tiers.items()}
    if template and generated:  # for outside transcripts, a template only names the tags
        for condition in template.conditions:
            added = {tier: template.added(Cell(tier, condition)) for tier in tiers}
            injections[condition] = {tier: each.injection for tier, each in added.items()}
            in_prompt[condition] = {
                tier: f"{each.system} {each.user}".strip() for tier, each in added.items()
            }
    return Context(
        run_id=run.run_id,
        settings=run.record.environment | facts,
        upstream={"generate": generated, "judge": run.record.upstream},
        tiers=tiers,
        injections=injections,
        in_prompt=in_prompt,
        options=_options(run, judged[0]) if len(generated) == 1 else None,
        out=settings.out,
        can_swap=len(judged) == 1 and continues_a_turn(facts) and bool(template and template.opener),
        validation=find_validation(run.store, facts) if "judge_id" in facts else None,
        bundled_accuracy=bundled_accuracy(facts),
        notes=[SMALL_MODEL_NOTE] if _is_small(facts.get("base_model") or facts.get("model", "")) else [],
        show_answers=settings.show_answers,
    )


def _options(run: ActiveRun, judged: StoredRun) -> dict[str, str] | None:
    stages = [judged.upstream[0].record.given, judged.record.given, run.record.given]
    if None in stages or judged.upstream[0].command == "reproduce":
        return None
    options = {name: value for given in stages for name, value in (given or {}).items()}
    queries = options.get("queries", "")
    if is_temporary(queries) or (Path(queries).is_absolute() and not Path(queries).exists()):
        options["queries"] = judged.upstream[0].address("inputs/queries.jsonl")
        options.pop("query_column", None)
    if MASK in str(options):
        return None
    if "looks" in judged.record.facts:
        options["until_concluded"] = "true"
    return {
        name: value for name, value in options.items() if name in PipelineSettings.model_fields.keys() - ONCE
    }


def _is_small(model: str) -> bool:
    """By the size in its name, which is all that every engine tells."""
    size = re.search(r"(?<![a-z\d.])(?P<number>\d+(?:\.\d+)?)(?P<unit>[mb])\b", Path(model).name.lower())
    return size is not None and float(size["number"]) * {"m": 1e6, "b": 1e9}[size["unit"]] < SMALL_MODEL
