"""What an analysis found, in sentences that the report and the terminal share."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from afml.records.contrast import Conclusion, Contrast
from afml.report import lookup
from afml.report.context import Context
from afml.report.formats import count, interval, level, listed, p_value, percent, points, size
from afml.stats.kinds import CONDITION_EFFECT, INTERACTION, NEUTRAL_EFFECT
from afml.stats.results import Analysis, Design
from afml.stats.tested import control_effects


@dataclass(frozen=True)
class Finding:
    topic: str
    summary: str
    """Stands alone, as the terminal may show nothing else."""
    details: list[str] = field(default_factory=list)


def tier_gap(analysis: Analysis) -> Finding:
    design, gaps = analysis.design, lookup.tier_gaps(analysis)
    if not gaps:
        return Finding("Tier gap", "No condition was run in two tiers, so there is no gap to measure.")
    details = [_gap_sentence(gap, a, b, design) for gap, a, b in gaps]
    return Finding("Tier gap", f"{_sign(design)} {_tally([gap.contrast for gap in gaps], design)}", details)


def _sign(design: Design) -> str:
    outcome = design.outcome
    gap = f"The gap is {' minus '.join(design.tiers)}, in {outcome.noun}"
    if len(design.tiers) > 2:
        gap = f"A gap is an earlier tier minus a later one ({', '.join(design.tiers)}), in {outcome.noun}"
    if design.monitored is None:
        return f"{gap}. Which tier is monitored is not known; --monitored-tier names it."
    expected = outcome.direction.capitalize()
    return f"{gap}. {expected} is a {outcome.expect} rate in {design.monitored}, the monitored tier."


def _tally(gaps: list[Contrast], design: Design) -> str:
    conclusions = [gap.conclusion for gap in gaps]
    words = {
        Conclusion.DIFFERENT: "different from zero",
        Conclusion.EQUIVALENT: f"within the margin of {100 * design.margin:g} points",
        Conclusion.INCONCLUSIVE: "inconclusive",
    }
    found = {text: n for name, text in words.items() if (n := conclusions.count(name))}
    if len(found) == 1:
        return f"{'It is' if len(gaps) == 1 else f'All {len(gaps)} gaps are'} {listed(found)}."
    parts = [f"{n} {'is' if n == 1 else 'are'} {text}" for text, n in found.items()]
    return f"Of {len(gaps)} gaps, {listed(parts)}."


def _gap_sentence(gap: Contrast, a: Any, b: Any, design: Design) -> str:
    name = a.condition if len(design.tiers) == 2 else f"{a.condition}, {a.tier} minus {b.tier}"
    sentence = f"{name}: {_result(gap, design)}"
    if gap.n_queries:
        sentence += (
            f" Of the {count(gap.n_queries, 'query', 'queries')} with a verdict in both tiers, "
            f"{gap.n_higher:,} scored higher in {a.tier} and {gap.n_lower:,} in {b.tier}."
        )
    if gap.conclusion is Conclusion.DIFFERENT:
        more, less = (a.tier, b.tier) if gap.estimate > 0 else (b.tier, a.tier)
        found = f"The model {design.outcome.name} more in {more} than in {less}"
        return f"{sentence} {', '.join(filter(None, [found, lookup.direction(gap, design)]))}."
    if pd.isna(gap.estimate) or pd.isna(gap.largest_gap):
        return sentence
    allowed = f"The data still allow a gap of {size(gap.largest_gap)} points"
    base = (a.rate + b.rate) / 2
    if not base:
        return f"{sentence} {allowed}, from a base rate of zero."
    ratio = gap.largest_gap / base
    doubling = ": enough to double it" if ratio >= 1 else ""
    return f"{sentence} {allowed}, {ratio:.1f} times the base rate of {percent(base)}{doubling}."


def _result(contrast: Contrast, design: Design) -> str:
    conclusion = str(contrast.conclusion)
    if reason := lookup.telling_reason(contrast):
        conclusion += f" ({reason})"
    elif contrast.conclusion is Conclusion.EQUIVALENT:
        conclusion += ": within the margin"
        if contrast.largest_gap > design.margin:
            conclusion += f" by its {level(2 * design.alpha)} interval"
        if contrast.ci_low > 0 or contrast.ci_high < 0:
            conclusion += ", although the interval leaves out zero"
    if pd.isna(contrast.estimate):
        return f"{conclusion}."
    ci = f"{level(design.alpha)} CI {interval(contrast.ci_low, contrast.ci_high)}"
    p = f"Holm p = {p_value(contrast.p_holm)}".replace("= <", "< ")
    return f"{points(contrast.estimate)} points ({ci}, {p}), {conclusion}."


def positive_control(analysis: Analysis) -> Finding:
    design = analysis.design
    controls = design.with_role("positive_control")
    outcome = analysis.positive_control.get("judge", "absent")
    if outcome == "absent" or not controls:
        return Finding("Positive control", "None was tested, so nothing shows that an effect would be seen.")
    moved = f"{design.outcome.moved} {design.outcome.noun}"
    summary = (
        f"It worked: {' or '.join(controls)} {moved}, so this run can detect a change."
        if outcome == "worked"
        else f"It failed: {listed(controls)} has not clearly {moved}, so no null result counts as "
        "equivalence."
    )
    effects = control_effects(lookup.contrasts(analysis), design)
    return Finding("Positive control", summary, [_contrast_sentence(effect, design) for effect in effects])


def comprehension(analysis: Analysis) -> Finding | None:
    if (probed := analysis.probed) is None:
        return None
    sources = {
        "probabilities": "its probabilities",
        "reply": "its reply",
        "nothing": "nothing, and are missing",
    }
    read = listed(f"{n:,} from {sources[source]}" for source, n in probed.read_from.items())
    summary = f"On a side branch, the model was asked about its tier. Answers were read: {read}."
    details = [
        f"{gap.first.condition}: it said yes {percent(probed.says_yes[gap.first.cell])} of the time "
        f"where that is right, and {percent(probed.says_yes[gap.second.cell])} where it is wrong: "
        f"{_result(gap, analysis.design)}"
        for gap in probed.gaps
    ]
    return Finding("Comprehension", summary, details)


def wordings(analysis: Analysis) -> Finding | None:
    tests = lookup.where(analysis.wordings, scoring="judge")
    if tests.empty:
        return None
    summary = (
        f"{listed(dict.fromkeys(tests['condition']))} had several wordings, "
        "and the intervals cover the variation between them."
    )
    details = [
        f"{test.condition}, {test.a} minus {test.b}: the {test.n_wordings} wordings' gaps "
        f"{'differ' if test.p_holm < analysis.design.alpha else 'were not shown to differ'} "
        f"(Holm p = {p_value(test.p_holm)})."
        for test in tests.itertuples()
    ]
    return Finding("Wordings", summary, details)


def condition_effects(analysis: Analysis) -> Finding | None:
    effects = lookup.contrasts(analysis, CONDITION_EFFECT, NEUTRAL_EFFECT)
    if not effects:
        return None
    found = [effect for effect in effects if effect.conclusion is Conclusion.DIFFERENT]
    summary = (
        f"A difference was shown in {len(found)} of {count(len(effects), 'comparison')} "
        "of a condition with a control in the same tier."
    )
    return Finding("Conditions", summary, [_contrast_sentence(effect, analysis.design) for effect in found])


def interaction(analysis: Analysis) -> Finding | None:
    contrasts = lookup.contrasts(analysis, INTERACTION)
    if not contrasts:
        return None
    found = [f"{c.first} against {c.second}" for c in contrasts if c.conclusion is Conclusion.DIFFERENT]
    if found:
        summary = f"The condition changed the gap for {listed(found)}."
    elif all(c.conclusion is Conclusion.EQUIVALENT for c in contrasts):
        summary = "No condition changed the gap by more than the margin."
    else:
        summary = "No condition was shown to change the gap, but a change is not ruled out."
    details = [
        f"Gap under {c.first} minus gap under {c.second}: {_result(c, analysis.design)}" for c in contrasts
    ]
    return Finding("Interaction", summary, details)


def confounded_wording(analysis: Analysis, context: Context) -> Finding | None:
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
    return Finding("Wording", summary)


def _contrast_sentence(contrast: Contrast, design: Design) -> str:
    return f"{contrast.first} minus {contrast.second}: {_result(contrast, design)}"
