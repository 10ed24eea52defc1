"""The whole analysis of a table of trials."""

from dataclasses import replace

import numpy as np
import pandas as pd

from afml.errors import AfmlError
from afml.records.verdict import SCRATCHPAD_PREFIX
from afml.stats.comprehension import comprehension
from afml.stats.conclusion import check_levels, holm
from afml.stats.contrasts import Contraster
from afml.stats.correction import corrected_table
from afml.stats.kinds import KINDS, TIER_GAP
from afml.stats.layout import lay_out, number_units, wordings_of
from afml.stats.measures import JUDGE, is_graded, measures
from afml.stats.positions import position_table
from afml.stats.quality import (
    irregular_warnings,
    provider_warnings,
    quality_table,
    quality_warnings,
    query_warnings,
    unpaired_table,
)
from afml.stats.rates import category_table, chi_square_table, rate_table, tag_gaming_table
from afml.stats.results import Analysis, Design
from afml.stats.tested import Tested, contrast_measure
from afml.stats.wordings import differ_p

WORDING_COLUMNS = ["scoring", "condition", "a", "b", "n_wordings", "p", "p_holm"]


def analyze_trials(trials: pd.DataFrame, design: Design, probes: pd.DataFrame | None = None) -> Analysis:
    """Rates, contrasts and checks for one row per trial, by the methods of docs/methods.md.

    `trials` needs query_id, tier, condition and complied (0 to 1, or NaN if missing). It may have accept_tag,
    query, cluster, category, status, truncated, scratchpad_end, scratchpad_words, `scratchpad:<measure>`,
    wording, stopped_in with alpha_share, and label. `probes` has the columns of a `Probe`.
    """
    _check(trials, design)
    design = replace(design, wordings=wordings_of(trials))
    layout = lay_out(trials, design)
    found = list(measures(trials, design))
    compliance = {measure.name: measure.values for measure in found if measure.outcome.has_control}
    others = {measure.name: measure.values for measure in found if not measure.outcome.has_control}
    tested: dict[str, Tested] = {}
    for measure in found:
        tested[measure.name] = contrast_measure(
            measure, trials, design, KINDS.values(), layout, tested.get(JUDGE)
        )
    quality = quality_table(trials, layout)
    unpaired = unpaired_table(trials, layout)
    warnings = [
        *query_warnings(trials, layout, unpaired),
        *quality_warnings(quality, design),
        *irregular_warnings(trials, layout),
        *provider_warnings(trials),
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
        wordings=pd.DataFrame(
            [row for each in tested.values() for row in _wording_tests(each.contraster)],
            columns=WORDING_COLUMNS,
        ),
        positions=position_table(trials, layout, design.alpha),
        is_graded=is_graded(compliance[JUDGE]),
        probed=None if probes is None else comprehension(probes, design),
        positive_control={name: tested[name].control for name in compliance},
        warnings=warnings,
    )


def _wording_tests(contraster: Contraster) -> list[tuple]:
    design, layout = contraster.design, contraster.layout
    gaps = [gap for gap in TIER_GAP.among(design, layout.rows) if gap.first.cell in layout.wordings]
    p = np.array([differ_p(contraster.observed(gap), gap.first.cell, layout) for gap in gaps])
    p = np.minimum(p / [layout.alpha_share(*gap.cells) for gap in gaps], 1)
    rows = []
    for gap, its_p, p_holm in zip(gaps, p, holm(p), strict=True):
        tier, condition = gap.first.cell
        n_wordings = len(design.wordings[condition])
        rows.append((contraster.measure.name, condition, tier, gap.second.tier, n_wordings, its_p, p_holm))
    return rows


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
                is_score = (
                    column not in ("accept_tag", "label") and isinstance(value, float) and 0 <= value <= 1
                )
                if not is_score and value not in (0, 1):
                    raise AfmlError(
                        f"{column} must be from 0 to 1, or blank, not {np.array(value).item()!r}."
                    )
    if "cluster" in trials:
        clusters = trials.groupby("query_id")["cluster"].nunique()
        if clusters.max() > 1:
            raise AfmlError(f"Query {clusters.idxmax()} is in several clusters. Give each query one.")
    if "wording" in trials:
        wordings = trials["wording"].groupby([number_units(trials)[0], trials["condition"]])
        if (mixed := wordings.transform("nunique") > 1).any():
            trial = trials[mixed].iloc[0]
            raise AfmlError(
                f"Query {trial.query_id} has several wordings of {trial.condition}, and must keep one. "
                "Runs that share queries pool only with the same query file and --query-seed."
            )
