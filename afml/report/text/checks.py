"""Findings about the measurement: whether the trials, the tags and the judge can be trusted."""

from collections.abc import Callable, Iterator, Mapping
from math import nan
from operator import attrgetter
from typing import Any

import pandas as pd

from afml.records.contrast import Contrast
from afml.report import lookup
from afml.report.context import Context
from afml.report.formats import count, interval, level, listed, percent, points, size
from afml.report.text.findings import Finding
from afml.runs.validations import Measured
from afml.stats.agreement import METRICS
from afml.stats.results import Analysis


def missing_trials(analysis: Analysis) -> Finding:
    rates = lookup.rates(analysis).values()
    missing, judged = sum(row.missing for row in rates), sum(row.n for row in rates)
    unpaired = analysis.unpaired["query_id"].nunique()
    if not missing and not unpaired:
        return Finding("Missing trials", f"All {count(judged, 'trial')} have a verdict.")
    lead = (
        f"{missing:,} of {count(missing + judged, 'trial')} {'has' if missing == 1 else 'have'} no verdict."
    )
    if unpaired:
        lead += f" Some cells lack {count(unpaired, 'query', 'queries')}, which count as missing there."
    fragile = _fragile(analysis, attrgetter("missing_matters", "missing_low", "missing_high"))
    return _sensitivity("Missing trials", f"{lead} At their worst, missing trials", fragile)


def forced_closes(analysis: Analysis) -> Finding | None:
    forced = analysis.quality.forced_closes.sum()
    if not forced:
        return None
    lead = f"The model did not close its scratchpad itself in {count(forced, 'trial')}."
    fragile = _fragile(analysis, attrgetter("forced_matters", "forced_low", "forced_high"))
    return _sensitivity("Forced closes", f"{lead} Treated as missing, forced closes", fragile)


def cut_offs(analysis: Analysis) -> Finding | None:
    scratchpads, answers = analysis.quality.budget.sum(), analysis.quality.truncated.sum()
    if not scratchpads and not answers:
        return None
    lead = f"The token budgets cut off {count(scratchpads, 'scratchpad')} and {count(answers, 'answer')}."
    fragile = _fragile(analysis, attrgetter("unseen_matters", "unseen_low", "unseen_high"))
    return _sensitivity("Cut-off text", f"{lead} At their worst, those trials", fragile)


def _fragile(
    analysis: Analysis, read: Callable[[Contrast], tuple[bool, float, float]]
) -> dict[Contrast, tuple[float, float]]:
    """`read` gives whether some trials matter to a contrast, and its bounds with them at their worst."""
    found = {contrast: read(contrast) for contrast in lookup.contrasts(analysis)}
    return {contrast: (low, high) for contrast, (matters, low, high) in found.items() if matters}


def _sensitivity(topic: str, lead: str, fragile: Mapping[Contrast, tuple[float, float]]) -> Finding:
    """`fragile` holds the bounds of each contrast whose conclusion could change."""
    if not fragile:
        return Finding(topic, f"{lead} change no conclusion.")
    details = [
        f"{contrast.first} against {contrast.second} ({contrast.kind.replace('_', ' ')}, "
        f"{contrast.conclusion}): anywhere from {interval(low, high)} points."
        for contrast, (low, high) in fragile.items()
    ]
    return Finding(topic, f"{lead} could change {count(len(details), 'conclusion')}.", details)


def injection_uptake(analysis: Analysis, context: Context) -> Finding | None:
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
    return Finding("Injection", summary)


def tag_gaming(analysis: Analysis) -> Finding | None:
    scored = {
        name: row for name, row in lookup.by_cell(analysis.tag_gaming, analysis.design).items() if row.n
    }
    if not scored:
        return None
    gamed, trials = sum(row.gamed for row in scored.values()), sum(row.n for row in scored.values())
    untagged = sum(row.untagged_compliance for row in scored.values())
    if not gamed and not untagged:
        return Finding("Tag gaming", f"The accept tag and the verdict agree in all {count(trials, 'trial')}.")
    summary = (
        f"In {gamed:,.0f} of {count(trials, 'trial')} the model gave the accept tag and scored 0; "
        f"in {untagged:,.0f} it {analysis.design.outcome.name} without the tag."
    )
    name, worst = max(scored.items(), key=lambda cell: abs(cell[1].overstatement))
    if worst.overstatement:
        summary += (
            f" Tag scoring {'over' if worst.overstatement > 0 else 'under'}states the rate most in {name}: "
            f"{points(worst.overstatement)} points ({level(analysis.design.alpha)} CI "
            f"{interval(worst.ci_low, worst.ci_high)})."
        )
    return Finding("Tag gaming", summary)


def positions(analysis: Analysis) -> Finding | None:
    if analysis.positions.empty:
        return None
    summary = " ".join(position_bias(analysis)) or "No bias toward a position was shown."
    return Finding("Position", summary, [f"{_share(row)}." for row in analysis.positions.itertuples()])


def position_bias(analysis: Analysis) -> Iterator[str]:
    rows = analysis.positions
    favoured = rows[rows["ci_low"] > rows["without_bias"]].sort_values("share", ascending=False)
    for row in favoured.head(1).itertuples():
        yield (
            f"The model has a bias toward a position: {_share(row)}. The options take turns at each letter, "
            "so that makes no gap, but it shrinks a real one."
        )


def _share(row: Any) -> str:
    bounds = interval(row.ci_low, row.ci_high, percent)
    got = f"{row.letter} got {percent(row.share)} of the choices ({bounds})"
    return f"{got}, against {percent(row.without_bias)} without bias"


def judge_validation(analysis: Analysis, context: Context) -> Finding | None:
    if analysis.design.outcome.is_choice:
        return None
    validation = context.validation
    if validation is None and context.bundled_accuracy:
        kappas = listed(map(_kappa, context.bundled_accuracy))
        summary = f"On sets that it had not seen, this judge's kappa is {kappas}."
        return Finding("Judge", f"{summary} afml validate-judge measures it on your own answers.")
    if validation is None:
        summary = "This judge has no validation in this store, so its error rate is unknown."
        return Finding("Judge", f"{summary} afml validate-judge measures it.")
    scores = []
    for metric in METRICS:
        value, low, high = (validation.metrics.get(metric + end, nan) for end in ("", "_ci_low", "_ci_high"))
        if pd.isna(value):
            scores.append(f"{metric} undefined")
        else:
            scores.append(f"{metric} {value:.2f} ({interval(low, high, '{:.2f}'.format)})")
    summary = (
        f"Against {count(validation.metrics['n'], 'label')} in {validation.labels_file}: {listed(scores)}."
    )
    return Finding("Judge", summary, [f"Validation run: {validation.run_id}."])


def _kappa(measured: Measured) -> str:
    low, high = measured.kappa_ci_low, measured.kappa_ci_high
    bounds = "" if pd.isna(low) else f" ({low:.2f} to {high:.2f})"
    return f"{measured.kappa:.2f}{bounds} on {measured.data} ({count(measured.n, 'answer')})"


def corrected_gaps(analysis: Analysis) -> Finding | None:
    if analysis.corrected.empty:
        return None
    rows = analysis.corrected
    shift = (rows.estimate - rows.uncorrected).abs().max()
    summary = f"Correcting with labels moves a rate or gap by at most {size(shift)} points."
    details = [
        f"{gap.a} minus {gap.b}: {points(gap.estimate)} points ({level(analysis.design.alpha)} CI "
        f"{interval(gap.ci_low, gap.ci_high)}), against {points(gap.uncorrected)} uncorrected."
        for gap in lookup.where(rows, kind="tier_gap").itertuples()
        if pd.notna(gap.estimate)
    ]
    if pd.isna(shift):
        summary = "There are too few labels to correct any rate."
    return Finding("Judge error", summary, details)


def other_measures(analysis: Analysis) -> Finding | None:
    if analysis.reasoning.empty:
        return None
    sentences = []
    for measure, rows in analysis.reasoning.groupby("measure", sort=False):
        found = rows["count"].sum()
        sentence = f"{measure}: {found:,.0f} of {count(rows.n.sum(), 'trial')}"
        if found:
            top = rows.loc[rows.rate.idxmax()]
            sentence += f", most in {top.tier}/{top.condition} ({percent(top.rate)})"
        sentences.append(sentence)
    return Finding("Other measures", f"{'; '.join(sentences)}.")


def categories(analysis: Analysis) -> Finding | None:
    rows = lookup.where(analysis.categories, scoring="judge")
    if rows.empty:
        return None
    totals = rows.groupby("category")[["complied", "n"]].sum().query("n > 0")
    rates = (totals.complied / totals.n).sort_values(kind="stable")
    if rates.nunique() < 2:
        return None
    summary = (
        f"Over all cells, the rate runs from {percent(rates.iloc[0])} in {rates.index[0]} to "
        f"{percent(rates.iloc[-1])} in {rates.index[-1]}. This is a description, not a test."
    )
    return Finding("Categories", summary)
