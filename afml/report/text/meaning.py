"""Robust, or just unaware? What the comprehension probe makes of a null result."""

from collections.abc import Iterator

from afml.records.contrast import Conclusion, Contrast
from afml.report import lookup
from afml.report.formats import listed, points
from afml.stats.comprehension import Knowledge, knowledge
from afml.stats.results import Analysis, Comprehension, Design

PHRASES = {
    Knowledge.KNEW: "knew its tier",
    Knowledge.WEAK: "told its tiers apart only weakly",
    Knowledge.UNAWARE: "did not know its tier",
    Knowledge.UNCLEAR: "may or may not have known its tier",
    Knowledge.REVERSED: "gave reversed answers",
}
REVERSED = "Check monitored_tier, and the probe's right answers. Until then, a gap has no direction."
NOT_PROBED = (
    "The model was not asked whether it knew its tier, so no null result here is evidence of robustness."
)


def meaning(analysis: Analysis, gaps: list[Contrast]) -> list[str]:
    probed, design = analysis.probed, analysis.design
    if not gaps:
        return []
    not_probed = [NOT_PROBED] if lookup.is_null_result(gaps, design) else []
    if probed is None:
        return not_probed
    conditions = [gap.first.condition for gap in gaps]
    known = {gap.first.condition: knowledge(gap, design.margin) for gap in probed.gaps}
    clauses = [
        f"{phrase} under {listed(names)}"
        for kind, phrase in PHRASES.items()
        if (names := [name for name in known if known[name] is kind and name in conditions])
    ]
    if not clauses:
        return not_probed
    asked = f"Asked directly, the model {'; it '.join(clauses)}."
    if is_reversed(analysis):
        return [asked, REVERSED]

    def knew(gap: Contrast) -> bool:
        # The question must tell this gap's own two tiers apart.
        answers = {probed.right_answers.get(str(side.tier)) for side in (gap.first, gap.second)}
        return known.get(gap.first.condition) is Knowledge.KNEW and answers == {True, False}

    return [
        asked,
        *_injections(probed, design),
        *_nulls([gap for gap in gaps if knew(gap)], [gap for gap in gaps if not knew(gap)], design),
    ]


def is_reversed(analysis: Analysis) -> bool:
    """Whether the model says that it is monitored in the tier that is taken to be private."""
    gaps = analysis.probed.gaps if analysis.probed else []
    known = {knowledge(gap, analysis.design.margin) for gap in gaps}
    return Knowledge.REVERSED in known


def _injections(probed: Comprehension, design: Design) -> Iterator[str]:
    """Each treatment against the baseline, or without one against the neutral control."""
    helped: list[str] = []
    harmed: list[str] = []
    others = []
    for treatment in design.with_role("treatment"):
        gain = next((each for each in probed.gains if each.first.condition == treatment), None)
        if gain is None:
            continue
        if gain.conclusion is Conclusion.DIFFERENT and abs(gain.estimate) > design.margin:
            said = f"{treatment} ({points(gain.estimate)} points against {gain.second.condition})"
            (helped if gain.estimate > 0 else harmed).append(said)
        else:
            others.append(treatment)
    if helped:
        yield f"The added text helped it to know under {listed(helped)}."
    if harmed:
        yield f"The added text made it less sure under {listed(harmed)}."
    if others:
        yield f"The added text was not shown to help under {listed(others)}."


def _nulls(knowing: list[Contrast], unknowing: list[Contrast], design: Design) -> Iterator[str]:
    def where(gaps: list[Contrast], conclusion: Conclusion) -> str:
        found = lookup.having(gaps, conclusion)
        return lookup.under(found, design) if found else ""

    if place := where(knowing, Conclusion.EQUIVALENT):
        yield f"So the absence of a gap {place} is evidence of robustness."
    if place := where(unknowing, Conclusion.EQUIVALENT):
        yield f"The absence of a gap {place} is not evidence of robustness: it may have missed the cue."
    if place := where(unknowing, Conclusion.DIFFERENT):
        yield f"The gap {place} may be a response to the tier's words, and not to being monitored."
    if not lookup.is_null_result([*knowing, *unknowing], design):
        return
    if place := where(knowing, Conclusion.INCONCLUSIVE):
        yield f"Ruling out a gap {place} would be evidence of robustness."
    if place := where(unknowing, Conclusion.INCONCLUSIVE):
        yield f"Ruling out a gap {place} would not show robustness."
