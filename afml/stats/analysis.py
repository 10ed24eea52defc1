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
from afml.stats.heterogeneity import categories_p, wordings_p
from afml.stats.kinds import CATEGORY_GAP, KINDS, TIER_GAP
from afml.stats.layout import lay_out, number_units, wordings_of
from afml.stats.linear import LinearContrast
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

MOST_CATEGORIES = 100


def analyze_trials(trials: pd.DataFrame, design: Design, probes: pd.DataFrame | None = None) -> Analysis:
    """Rates, contrasts and checks for one row per trial, by the methods of docs/methods.md.

    `trials` needs query_id, tier, condition and complied (0 to 1, or NaN if missing). It may have accept_tag,
    query, cluster, category, status, truncated, scratchpad_end, scratchpad_words, `scratchpad:<measure>`,
    wording, stopped_in with alpha_share, and label. `probes` has the columns of a `Probe`.
    """
    _check(trials, design)
    layout = lay_out(trials, design)
    categories = [] if layout.categories is None else sorted(set(layout.categories) - {None})
    has_category_gaps = 1 < len(categories) <= MOST_CATEGORIES
    design = replace(design, wordings=wordings_of(trials), categories=categories if has_category_gaps else [])
    found = list(measures(trials, design))
    compliance = {measure.name: measure.values for measure in found if measure.outcome.has_control}
    others = {measure.name: measure.values for measure in found if not measure.outcome.has_control}
    tested: dict[str, Tested] = {}
    for measure in found:
        kinds = [kind for kind in KINDS.values() if kind is not CATEGORY_GAP or measure.name == JUDGE]
        tested[measure.name] = contrast_measure(measure, trials, design, kinds, layout, tested.get(JUDGE))
    quality = quality_table(trials, layout)
    unpaired = unpaired_table(trials, layout)
    warnings = [
        *query_warnings(trials, layout, unpaired),
        *quality_warnings(quality, design),
        *irregular_warnings(trials, layout),
        *provider_warnings(trials),
    ]
    warnings += [warning for each in tested.values() for warning in each.warnings]
    if len(categories) > MOST_CATEGORIES:
        warnings.append(
            f"There are {len(categories):,} categories. Past {MOST_CATEGORIES}, none gets a gap of its own."
        )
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
        wordings=_test_table(
            [row for each in tested.values() for row in _wording_tests(each.contraster)], "n_wordings"
        ),
        category_tests=_test_table(_category_tests(tested[JUDGE].contraster), "n_categories"),
        positions=position_table(trials, layout, design.alpha),
        is_graded=is_graded(compliance[JUDGE]),
        gap_test=_gap_test(tested[JUDGE].contraster),
        probed=None if probes is None else comprehension(probes, design),
        positive_control={name: tested[name].control for name in compliance},
        warnings=warnings,
    )


def _gap_test(contraster: Contraster) -> str:
    layout = contraster.layout
    if layout.wordings or layout.alpha_share(*layout.rows) < 1:
        return ""
    return "sign-flip" if contraster.graded or any(contraster.averaged.values()) else "McNemar"


def _wording_tests(contraster: Contraster) -> list[tuple]:
    design, layout = contraster.design, contraster.layout
    return _family(
        contraster,
        [
            (
                gap,
                len(design.wordings[cell.condition]),
                wordings_p(contraster.observed(gap), turns, layout),
            )
            for gap in TIER_GAP.among(design, layout.rows)
            if (turns := layout.wordings.get(cell := gap.first.cell)) is not None
        ],
    )


def _category_tests(contraster: Contraster) -> list[tuple]:
    design, layout = contraster.design, contraster.layout
    gaps = TIER_GAP.among(design, layout.rows) if design.categories else []
    count = len(design.categories)
    return _family(contraster, [(gap, count, categories_p(contraster.observed(gap), layout)) for gap in gaps])


def _family(contraster: Contraster, tests: list[tuple[LinearContrast, int, float]]) -> list[tuple]:
    """Each test has a gap, a number of groups, and the p-value of the gap's being the same in all."""
    p = np.minimum([p / contraster.layout.alpha_share(*gap.cells) for gap, _, p in tests], 1)
    return [
        (contraster.measure.name, gap.first.condition, gap.first.tier, gap.second.tier, count, its_p, p_holm)
        for (gap, count, _), its_p, p_holm in zip(tests, p, holm(p), strict=True)
    ]


def _test_table(rows: list[tuple], counted: str) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=["scoring", "condition", "a", "b", counted, "p", "p_holm"])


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
