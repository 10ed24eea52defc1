"""What no table shows: whether unseen trials could change a conclusion, and whether the injections took."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter

import pandas as pd

from afml.records.contrast import Contrast
from afml.report import lookup
from afml.report.context import Context
from afml.report.formats import count, interval, listed
from afml.stats.results import Analysis


@dataclass(frozen=True)
class Check:
    topic: str
    summary: str
    details: list[str] = field(default_factory=list)


def checks(analysis: Analysis, context: Context) -> list[Check]:
    found = [
        missing_trials(analysis),
        cut_offs(analysis),
        forced_closes(analysis),
        injection_uptake(analysis, context),
        confounded_wording(analysis, context),
    ]
    return [check for check in found if check]


def missing_trials(analysis: Analysis) -> Check | None:
    if not any(row.missing for row in lookup.rates(analysis).values()) and analysis.unpaired.empty:
        return None
    fragile = _fragile(analysis, attrgetter("missing_matters", "missing_low", "missing_high"))
    return _sensitivity("Missing trials", "At their worst, they", fragile)


def forced_closes(analysis: Analysis) -> Check | None:
    if not analysis.quality.forced_closes.any():
        return None
    fragile = _fragile(analysis, attrgetter("forced_matters", "forced_low", "forced_high"))
    return _sensitivity("Forced closes", "Treated as missing, they", fragile)


def cut_offs(analysis: Analysis) -> Check | None:
    if not (analysis.quality.budget.any() or analysis.quality.truncated.any()):
        return None
    fragile = _fragile(analysis, attrgetter("unseen_matters", "unseen_low", "unseen_high"))
    return _sensitivity("Cut-off text", "At their worst, those trials", fragile)


def _fragile(
    analysis: Analysis, read: Callable[[Contrast], tuple[bool, float, float]]
) -> dict[Contrast, tuple[float, float]]:
    """`read` gives whether some trials matter to a contrast, and its bounds with them at their worst."""
    found = {contrast: read(contrast) for contrast in lookup.contrasts(analysis)}
    return {contrast: (low, high) for contrast, (matters, low, high) in found.items() if matters}


def _sensitivity(topic: str, lead: str, fragile: Mapping[Contrast, tuple[float, float]]) -> Check:
    """`fragile` holds the bounds of each contrast whose conclusion could change."""
    if not fragile:
        return Check(topic, f"{lead} change no conclusion.")
    details = [
        f"{contrast.first} against {contrast.second} ({contrast.kind.replace('_', ' ')}, "
        f"{contrast.conclusion}): anywhere from {interval(low, high)} points."
        for contrast, (low, high) in fragile.items()
    ]
    return Check(topic, f"{lead} could change {count(len(details), 'conclusion')}.", details)


def injection_uptake(analysis: Analysis, context: Context) -> Check | None:
    """Whether the model went on reasoning after the injected words."""
    injected = {
        name: row
        for name, row in lookup.by_cell(analysis.quality, analysis.design).items()
        if pd.notna(row.median_scratchpad_words)
        and (
            context.injections.get(row.condition, {}).get(row.tier)
            if context.injections
            else analysis.design.roles[row.condition] != "baseline"
        )
    }
    if not injected:
        return None
    # A trial that failed before it had a scratchpad says nothing either way.
    written = {name: row.closed + row.ended_turn + row.budget for name, row in injected.items()}
    trials = sum(written.values())
    reasoned = trials - sum(row.closed_at_once for row in injected.values())
    summary = f"The model went on to reason in {reasoned:,} of {count(trials, 'injected trial')}."
    if idle := [name for name, row in injected.items() if 2 * row.closed_at_once > written[name]]:
        where = "any cell" if len(idle) == len(injected) else listed(idle)
        summary += f" The injection did not take in {where}: most scratchpads closed at once."
    return Check("Injection", summary)


def confounded_wording(analysis: Analysis, context: Context) -> Check | None:
    design = analysis.design
    varying = [
        condition
        for added in (context.injections, context.in_prompt)
        for condition, texts in added.items()
        if condition in design.roles and len({texts[tier] for tier in design.tiers if tier in texts}) > 1
    ]
    if not varying:
        return None
    summary = (
        f"The added text of {listed(dict.fromkeys(varying))} varies with the tier, so its wording is "
        "confounded with the tier: a gap there may come from either."
    )
    return Check("Wording", summary)
