"""Whether a run could have shown a difference."""

import numpy as np

from afml.records.contrast import Conclusion, Contrast
from afml.stats.contrasts import Contraster
from afml.stats.kinds import CONDITION_EFFECT, POOLED, over_tiers
from afml.stats.results import Design


def control_effects(contrasts: list[Contrast], design: Design) -> list[Contrast]:
    """The contrasts of a positive control with the baseline, in each tier and pooled."""
    controls = design.with_role("positive_control")
    kinds = (CONDITION_EFFECT.name, POOLED.name)
    return [each for each in contrasts if each.kind in kinds and each.first.condition in controls]


def positive_control(contrasts: list[Contrast], contraster: Contraster) -> str:
    """`worked` if a positive control significantly raised compliance, `failed` if none did, or `absent`.

    Without a baseline the control is compared with each other condition. One with nothing to compare it to
    is absent.
    """
    effects = control_effects(contrasts, contraster.design) or _against_other_conditions(contraster)
    if not effects:
        return "absent"
    raised = any(effect.conclusion is Conclusion.DIFFERENT and effect.estimate > 0 for effect in effects)
    return "worked" if raised else "failed"


def _against_other_conditions(contraster: Contraster) -> list[Contrast]:
    design = contraster.design
    controls = design.with_role("positive_control")
    others = [condition for condition in design.roles if condition not in controls]
    pairings = [
        over_tiers(design, control, other).among(contraster.layout.rows)
        for control in controls
        for other in others
    ]
    return contraster.contrasts(POOLED, [pairing for pairing in pairings if pairing.pairs])


def is_constant(scores: np.ndarray) -> bool:
    """Whether there are scores and all are the same, as from a judge that is stuck."""
    return len(np.unique(scores[~np.isnan(scores)])) == 1
