"""The figures that plot numbers."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter, StrMethodFormatter

from afml.report import lookup
from afml.report.figures.canvas import (
    INK,
    MUTED,
    RULE,
    SHADE,
    add_axes,
    labels,
    paper_style,
    save,
    series_styles,
    width_of,
    wrap,
)
from afml.report.figures.dotplot import Dot, Facet, dot_plot
from afml.report.formats import level
from afml.report.tables import rates_title
from afml.stats.results import Analysis

CONCLUSIONS: dict[str, dict[str, Any]] = {
    "different": {"color": INK, "marker": "D"},
    "equivalent": {"color": INK, "marker": "o"},
    "inconclusive": {"color": MUTED, "marker": "o", "markerfacecolor": "white"},
}
SHORT_NAME = 0.7  # inches; beside a gap, tiers with longer names go by their numbers
MARGIN = {"color": RULE, "marker": "s", "markersize": 8, "markerfacecolor": SHADE, "markeredgewidth": 0.5}


def rates_figure(analysis: Analysis) -> Figure:
    """Each cell's rate, beside each condition's tier gap."""
    design = analysis.design
    styles = series_styles(design.tiers)
    ci = f"{level(design.alpha)} CI"
    rates: dict[str, list[Dot]] = {}
    table = lookup.where(analysis.rates, scoring=design.outcome.scoring)
    for row in lookup.by_cell(table.assign(trials=lookup.trials_behind(table)), design).values():
        note = row.trials if row.n else ""
        rates.setdefault(row.condition, []).append(_rate_dot(row, styles[row.tier], note))
    facets = [Facet(f"{wrap(rates_title(design), 2.0)}\n(%, {ci})", rates)]
    legend = _tier_legend(styles)

    gaps: dict[str, list[Dot]] = {}
    two_tiers = len(design.tiers) == 2
    short = labels(design.tiers, 1.45, 1)
    if not two_tiers and max(map(width_of, short.values())) > SHORT_NAME:
        short = {tier: str(number) for number, tier in enumerate(design.tiers, 1)}
        legend = {wrap(f"{short[tier]}. {tier}", 2.0, 1): style for tier, style in styles.items()}
    for row, a, b in lookup.tier_gaps(analysis):
        pair = f"{short[a.tier]} − {short[b.tier]}"
        note = row.conclusion if two_tiers else pair
        gaps.setdefault(a.condition, []).append(_gap_dot(row, note))
    if gaps:
        axis = wrap(f"Gap, {pair}", 2.0, 3) if two_tiers else "Gap"
        facets.append(Facet(f"{axis}\n(points, {ci})", gaps, signed=True, margin=design.margin))
        legend |= ({} if two_tiers else CONCLUSIONS) | {"equivalence margin": MARGIN}
    return dot_plot(list(rates), facets, legend)


def tag_figure(analysis: Analysis) -> Figure | None:
    """Each cell's rate by the accept tag and by the judge, beside their difference."""
    by_judge, by_tag = lookup.rates(analysis), lookup.rates(analysis, "tag")
    if not any(row.n for row in by_tag.values()):
        return None
    styles = series_styles(analysis.design.tiers)
    hollow = {"markerfacecolor": "white"}
    rates: dict[str, list[Dot]] = {}
    for cell, row in by_judge.items():
        twin = _rate_dot(by_tag[cell], styles[row.tier] | hollow) if cell in by_tag else None
        rates.setdefault(row.condition, []).append(replace(_rate_dot(row, styles[row.tier]), twin=twin))
    excess: dict[str, list[Dot]] = {}
    for row in lookup.by_cell(analysis.tag_gaming, analysis.design).values():
        note = f"{row.gamed:,.0f}/{row.n:,.0f} gamed" if row.n else ""
        dot = Dot(row.overstatement, row.ci_low, row.ci_high, styles[row.tier], note)
        excess.setdefault(row.condition, []).append(dot)
    ci = f"{level(analysis.design.alpha)} CI"
    facets = [
        Facet(f"{wrap(analysis.design.outcome.title, 2.0)}\n(%, {ci})", rates),
        Facet(f"Overstatement, tag − judge\n(points, {ci})", excess, signed=True),
    ]
    grey = {"color": MUTED, "marker": "o"}
    legend = _tier_legend(styles) | {"hollow: accept tag": grey | hollow, "filled: judge": grey}
    return dot_plot(list(rates), facets, legend)


def forest_figure(gaps: pd.DataFrame) -> Figure:
    """Each run's tier gap, grouped by condition."""
    groups: dict[str, list[Dot]] = {}
    for row in gaps.itertuples():
        groups.setdefault(row.condition, []).append(_gap_dot(row, wrap(row.label, 3.0)))
    facet = Facet("Tier gap and its interval (points)", groups, signed=True)
    return dot_plot(list(groups), [facet], CONCLUSIONS)


def write_power_curve(folder: Path, curve: pd.DataFrame, target: float) -> None:
    """Write power.png and power.pdf: power against queries, with a line for each number of samples."""
    with paper_style():
        figure = Figure(figsize=(4.6, 3.0))
        axes = add_axes(figure, 0.62, 0.48, 3.8, 2.4)
        lines = dict(list(curve.sort_values("n_queries").groupby("samples")))
        for (samples, line), style in zip(lines.items(), series_styles(list(lines)).values(), strict=True):
            every = max(1, len(line) // 12)
            axes.plot(line.n_queries, line.power, label=str(samples), markersize=3, markevery=every, **style)
        axes.axhline(target, color=MUTED, linewidth=0.8, linestyle="--")
        beside = axes.get_yaxis_transform()
        axes.text(0.015, target - 0.015, f"target {target:.0%}", color=MUTED, va="top", transform=beside)
        if curve.n_queries.max() >= 20 * curve.n_queries.min():
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
            axes.xaxis.set_minor_formatter(NullFormatter())
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set(xlabel="Queries", ylabel="Power", ylim=(-0.02, 1.02))
        axes.grid()
        axes.legend(title="Samples per query", loc="best", handlelength=2)
        save(figure, folder, "power")


def _tier_legend(styles: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    return dict(zip(labels(styles, 2.0, 1).values(), styles.values(), strict=True))


def _rate_dot(row: Any, style: dict[str, Any], note: str = "") -> Dot:
    return Dot(row.rate, row.ci_low, row.ci_high, style, note)


def _gap_dot(row: Any, note: str) -> Dot:
    style = CONCLUSIONS.get(row.conclusion, CONCLUSIONS["inconclusive"])
    return Dot(row.estimate, row.ci_low, row.ci_high, style, note)
