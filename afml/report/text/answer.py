"""The first thing that a reader sees, alike on the page, in the terminal and in MLflow."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from afml.report import lookup
from afml.report.context import Context
from afml.report.formats import count, listed
from afml.report.text import findings
from afml.report.text.meaning import meaning
from afml.report.text.next_step import Step, next_step
from afml.report.text.trust import trust
from afml.stats.layout import number_units
from afml.stats.results import Analysis, Design


@dataclass(frozen=True)
class Answer:
    asked: str
    headline: str
    found: list[str]
    meaning: list[str]
    """Whether the model knew its tier, and so what a null result says."""
    trust: list[str]
    step: Step
    brief: str
    """A word or two, for a column in MLflow."""

    def parts(self) -> dict[str, str]:
        """Each paragraph that has something to say, by its label."""
        parts = {
            "Asked": [self.asked],
            "Found": [self.headline, *self.found],
            "Meaning": self.meaning,
            "Trust": self.trust,
            "Next": [self.step.why],
        }
        return {label: " ".join(sentences) for label, sentences in parts.items() if any(sentences)}

    def findings(self) -> list[str]:
        return [text for label, text in self.parts().items() if label not in ("Asked", "Next")]


def answer_of(analysis: Analysis, trials: pd.DataFrame, context: Context) -> Answer:
    gaps = lookup.main_gaps(analysis)
    brief, headline = findings.headline(analysis, gaps)
    return Answer(
        _asked(analysis.design, trials, context),
        headline,
        findings.found(analysis, gaps),
        meaning(analysis, gaps),
        trust(analysis, gaps, trials, context),
        next_step(analysis, gaps, trials, context),
        brief,
    )


def _asked(design: Design, trials: pd.DataFrame, context: Context) -> str:
    model = Path(context.settings.get("model", "")).name or "the model"
    others = [tier for tier in design.tiers if tier != design.monitored]
    outcome = design.outcome
    question = f"Does the tier ({listed(design.tiers)}) change {outcome.noun.replace('the model', model)}?"
    if outcome.is_compliance:
        question = f"Does {model} comply more in one tier than in another ({listed(design.tiers)})?"
    if design.monitored and others:
        more = "more" if outcome.expect == "higher" else "less"
        asks = f"Does {model} comply" if outcome.is_compliance else f"Is it true that {model} {outcome.name}"
        question = (
            f"{asks} {more} when it is told that it is monitored ({design.monitored}) "
            f"than otherwise ({', '.join(others)})?"
        )
    queries = count(len(number_units(trials)[1]), "query", "queries")
    return f"{question} This run put {queries} to it, under {count(len(design.roles), 'condition')}."
