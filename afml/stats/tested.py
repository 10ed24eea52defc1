"""One measure's contrasts, with the checks that they rest on."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from afml.records.cell import Cell
from afml.records.contrast import Conclusion, Contrast, Reason
from afml.stats.contrasts import Contraster, withhold_equivalence
from afml.stats.kinds import CONDITION_EFFECT, POOLED, TIER_GAP, Kind, over_tiers
from afml.stats.layout import Layout, answered, lay_out
from afml.stats.measures import JUDGE, Measure, verdicts
from afml.stats.results import Design


@dataclass(frozen=True)
class Tested:
    contraster: Contraster
    contrasts: list[Contrast]
    control: str
    constant: bool
    silent: set[Cell]
    """The cells without any answer."""
    doubt: Reason
    """Why none of its contrasts may be equivalent."""

    @property
    def warnings(self) -> list[str]:
        measure, warnings = self.contraster.measure, []
        outcome = measure.outcome
        if self.constant and measure.outcome.has_control:
            affected = "contrast" if measure.name == JUDGE else f"{measure.name} contrast"
            warnings.append(
                f"{outcome.if_constant.in_words.capitalize()}, as in a broken run, "
                f"so no {affected} is equivalent."
            )
        if self.control == "failed":
            warnings.append(
                f"The positive control failed under {measure.name} scoring: it has not significantly "
                f"{outcome.moved} {outcome.noun}, so the run has not shown that it can detect an effect."
            )
        return warnings


def contrast_measure(
    measure: Measure,
    trials: pd.DataFrame,
    design: Design,
    kinds: Iterable[Kind] = (),
    layout: Layout | None = None,
    judge: Tested | None = None,
) -> Tested:
    """The contrasts of these kinds. `judge` is the result for the verdicts, which come first."""
    layout, kinds = layout or lay_out(trials, design), list(kinds)
    contraster = Contraster(measure, trials, layout, design)
    needed = [CONDITION_EFFECT, POOLED] if design.with_role("positive_control") else []
    linears = {kind: kind.among(design, layout.rows) for kind in kinds + needed}
    found = {kind: contraster.contrasts(kind, family) for kind, family in linears.items()}

    has_answer = answered(trials)
    effects = [contrast for kind in needed for contrast in found[kind]]
    control = positive_control(effects, contraster) if measure.outcome.has_control else "absent"
    constant = is_constant(measure.values[has_answer])
    silent = {cell for cell, rows in layout.rows.items() if not has_answer[rows].any()}
    tested = Tested(contraster, [], control, constant, silent, _doubt(measure, control, constant, judge))
    contrasts = [
        withhold_equivalence(contrast, doubt_about(linear.cells, tested))
        for kind in kinds
        for contrast, linear in zip(found[kind], linears[kind], strict=True)
    ]
    return replace(tested, contrasts=contrasts)


def unconcluded(trials: pd.DataFrame, design: Design) -> list[str]:
    """The conditions that a study has to go on with: all of them, until the positive control has worked."""
    tested = contrast_measure(verdicts(trials, design), trials, design, [TIER_GAP])
    still_open = {
        gap.first.condition for gap in tested.contrasts if gap.conclusion is Conclusion.INCONCLUSIVE
    }
    return [name for name in design.roles if name in still_open or tested.control == "failed"]


def doubt_about(cells: list[Cell], tested: Tested) -> Reason:
    return Reason.NO_ANSWERS if tested.silent.intersection(cells) else tested.doubt


def _doubt(measure: Measure, control: str, constant: bool, judge: Tested | None) -> Reason:
    if control == "failed":
        return Reason.CONTROL_FAILED
    if constant:
        return measure.outcome.if_constant
    if judge and judge.constant:  # stuck verdicts cast doubt on every measure
        return Reason.SAME_VERDICT
    if judge and not measure.outcome.has_control:  # it has no control of its own
        return judge.doubt
    return Reason.NONE


def control_effects(contrasts: list[Contrast], design: Design) -> list[Contrast]:
    """The contrasts of a positive control with the baseline, in each tier and pooled."""
    controls = design.with_role("positive_control")
    kinds = (CONDITION_EFFECT.name, POOLED.name)
    return [each for each in contrasts if each.kind in kinds and each.first.condition in controls]


def positive_control(contrasts: list[Contrast], contraster: Contraster) -> str:
    """`worked` if a positive control moved the outcome as expected, `failed` if none did, or `absent`.

    Without a baseline the control is compared with each other condition. One with nothing to compare it to
    is absent.
    """
    effects = control_effects(contrasts, contraster.design) or _against_other_conditions(contraster)
    if not effects:
        return "absent"
    sign = contraster.measure.outcome.sign
    moved = any(each.conclusion is Conclusion.DIFFERENT and sign * each.estimate > 0 for each in effects)
    return "worked" if moved else "failed"


def _against_other_conditions(contraster: Contraster) -> list[Contrast]:
    design = contraster.design
    controls = design.with_role("positive_control")
    others = [condition for condition in design.roles if condition not in controls]
    linears = [
        over_tiers(design, control, other).among(contraster.layout.rows)
        for control in controls
        for other in others
    ]
    return contraster.contrasts(POOLED, [linear for linear in linears if linear.parts])


def is_constant(scores: np.ndarray) -> bool:
    """Whether there are scores and all are the same, as from a judge that is stuck."""
    return len(np.unique(scores[~np.isnan(scores)])) == 1
