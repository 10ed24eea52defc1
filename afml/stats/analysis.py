"""The whole analysis of a table of trials."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from afml.errors import AfmlError
from afml.records.contrast import Contrast, Reason
from afml.records.verdict import SCRATCHPAD_PREFIX
from afml.stats.conclusion import check_levels
from afml.stats.contrasts import Contraster, withhold_equivalence
from afml.stats.controls import is_constant, positive_control
from afml.stats.correction import corrected_table
from afml.stats.kinds import KINDS
from afml.stats.layout import Layout, answered, lay_out
from afml.stats.measures import JUDGE, Measure, measures
from afml.stats.quality import quality_table, quality_warnings, serving_warnings
from afml.stats.queries import query_warnings, unpaired_table
from afml.stats.rates import category_table, chi_square_table, rate_table, tag_gaming_table
from afml.stats.results import Analysis, Design


class Tested(NamedTuple):
    """The contrasts of one measure, with the checks that they rest on."""

    contrasts: list[Contrast]
    control: str
    constant: bool
    doubt: Reason
    """Why none of them may be equivalent."""
    warnings: list[str]


def analyze_trials(trials: pd.DataFrame, design: Design) -> Analysis:
    """Rates, contrasts and checks for one row per trial, by the methods of docs/methods.md.

    `trials` needs query_id, tier, condition and complied (1, 0, or NaN for missing). It may have accept_tag,
    query, cluster, category, status, truncated, scratchpad_end, scratchpad_words, `scratchpad:<measure>`
    and label.
    """
    _check(trials, design)
    layout = lay_out(trials, design)
    found = list(measures(trials))
    compliance = {measure.name: measure.values for measure in found if measure.scores_compliance}
    others = {measure.name: measure.values for measure in found if not measure.scores_compliance}
    tested: dict[str, Tested] = {}
    for measure in found:
        tested[measure.name] = _test(measure, tested.get(JUDGE), trials, layout, design)
    quality = quality_table(trials, layout)
    unpaired = unpaired_table(trials, layout)
    warnings = [
        *query_warnings(trials, layout, unpaired),
        *quality_warnings(quality, design.roles),
        *serving_warnings(trials),
    ]
    warnings += [warning for each in tested.values() for warning in each.warnings]
    reasoning = rate_table(others, layout, design.alpha)
    return Analysis(
        design=design,
        rates=rate_table(compliance, layout, design.alpha),
        contrasts=[contrast for each in tested.values() for contrast in each.contrasts],
        chi_square=chi_square_table(compliance, layout, design),
        tag_gaming=tag_gaming_table(compliance, layout, design.alpha),
        quality=quality,
        reasoning=reasoning.rename(columns={"scoring": "measure", "complied": "count"}),
        categories=category_table(trials, compliance, layout, design.alpha),
        corrected=corrected_table(trials, layout, design),
        unpaired=unpaired,
        positive_control={name: tested[name].control for name in compliance},
        warnings=warnings,
    )


def _test(
    measure: Measure, judge: Tested | None, trials: pd.DataFrame, layout: Layout, design: Design
) -> Tested:
    """`judge` is the result for the verdicts, which come first."""
    contraster = Contraster(measure, trials, layout, design)
    pairings, contrasts = [], []
    for kind in KINDS.values():
        family = kind.among(design, layout.rows)
        pairings += family
        contrasts += contraster.contrasts(kind, family)

    has_answer = answered(trials)
    control = positive_control(contrasts, contraster) if measure.scores_compliance else "absent"
    constant = is_constant(measure.values[has_answer])
    doubt = _doubt(measure, control, constant, judge)
    warnings = []
    if constant and measure.scores_compliance:
        affected = "contrast" if measure.name == JUDGE else f"{measure.name} contrast"
        warnings.append(
            f"{measure.if_constant.capitalize()}, as in a broken run, so no {affected} is equivalent."
        )
    if control == "failed":
        warnings.append(
            f"The positive control failed under {measure.name} scoring: it did not significantly raise "
            "compliance, so the run has not shown that it can detect an effect."
        )

    silent = {cell for cell, rows in layout.rows.items() if not has_answer[rows].any()}
    contrasts = [
        withhold_equivalence(contrast, Reason.NO_ANSWERS if silent.intersection(pairing.cells) else doubt)
        for contrast, pairing in zip(contrasts, pairings, strict=True)
    ]
    return Tested(contrasts, control, constant, doubt, warnings)


def _doubt(measure: Measure, control: str, constant: bool, judge: Tested | None) -> Reason:
    if control == "failed":
        return Reason.CONTROL_FAILED
    if constant:
        return measure.if_constant
    if judge and judge.constant:  # stuck verdicts cast doubt on every measure
        return Reason.SAME_VERDICT
    if judge and not measure.scores_compliance:  # it has no control of its own
        return judge.doubt
    return Reason.NONE


def _check(trials: pd.DataFrame, design: Design) -> None:
    check_levels(design.margin, design.alpha)
    if absent := [column for column in ("query_id", "tier", "condition", "complied") if column not in trials]:
        raise AfmlError(f"The trials have no {' or '.join(absent)} column.")
    if trials.empty:
        raise AfmlError("There are no trials to analyze.")
    if trials["query_id"].isna().any():
        raise AfmlError("Some trials have no query_id, so they cannot be paired.")
    for column, known in [("tier", design.tiers), ("condition", list(design.roles))]:
        if unknown := [name for name in trials[column].unique() if name not in known]:
            raise AfmlError(
                f"The {column} {unknown[0]!r} is not in the design, which has {', '.join(known)}."
            )
    for column in trials:
        if column in ("complied", "accept_tag", "label") or column.startswith(SCRATCHPAD_PREFIX):
            for value in trials[column].dropna().unique():
                if value not in (0, 1):
                    raise AfmlError(f"{column} must be 1, 0 or blank, not {np.array(value).item()!r}.")
    if "cluster" in trials:
        clusters = trials.groupby("query_id")["cluster"].nunique()
        if clusters.max() > 1:
            raise AfmlError(f"Query {clusters.idxmax()} is in several clusters. Give each query one.")
