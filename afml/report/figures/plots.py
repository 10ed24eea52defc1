"""The figures that plot numbers."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter, StrMethodFormatter

from afml.records.cell import Cell
from afml.report import lookup
from afml.report.figures.canvas import (
    MUTED,
    RULE,
    SHADE,
    WIDTH,
    add_axes,
    labels,
    new_figure,
    paper_style,
    save,
    series_styles,
    width_of,
)
from afml.report.figures.dotplot import CONCLUSIONS, Dot, Facet, dot_plot, gap_dot
from afml.report.figures.trend import POINT, Panel, trend_figure
from afml.report.formats import count, level
from afml.report.tables import rates_title
from afml.stats.kinds import TIER_GAP, TREND
from afml.stats.results import Analysis

SHORT_NAME = 0.7  # inches; beside a gap, tiers with longer names go by numbers, which the legend explains
MARGIN = {"color": RULE, "marker": "s", "markersize": 8, "markerfacecolor": SHADE, "markeredgewidth": 0.5}


def rates_figure(analysis: Analysis, subject: str = "") -> Figure:
    """Each cell's rate, beside each condition's tier gap."""
    design = analysis.design
    styles = series_styles(design.tiers)
    ci = f"{level(design.alpha)} CI"
    rates: dict[str, list[Dot]] = {}
    table = lookup.where(analysis.rates, scoring=design.outcome.scoring)
    for row in lookup.by_cell(table.assign(trials=lookup.trials_behind(table)), design).values():
        note = row.trials if row.n else ""
        rates.setdefault(row.condition, []).append(_rate_dot(row, styles[row.tier], note))
    facets = [Facet(f"{rates_title(design)}\n(%, {ci})", rates)]
    legend = _tier_legend(styles)

    gaps: dict[str, list[Dot]] = {}
    two_tiers = len(design.tiers) == 2
    short = labels(design.tiers, WIDTH)
    if max(map(width_of, short.values())) > SHORT_NAME * (2 if two_tiers else 1):
        short = {tier: str(number) for number, tier in enumerate(design.tiers, 1)}
        legend = {f"{short[tier]}. {tier}": style for tier, style in styles.items()}
    for row in lookup.contrasts(analysis, TIER_GAP):
        a, b = row.first.cell, row.second.cell
        pair = f"{short[a.tier]} − {short[b.tier]}"
        note = (row.conclusion if row.n_queries else "") if two_tiers else pair
        gaps.setdefault(a.condition, []).append(gap_dot(row, note))
    if gaps:
        axis = f"Gap, {pair}" if two_tiers else "Gap"
        facets.append(Facet(f"{axis}\n(points, {ci})", gaps, signed=True, margin=design.margin))
        legend |= ({} if two_tiers else CONCLUSIONS) | {"equivalence margin": MARGIN}
    return dot_plot(subject, list(rates), facets, legend)


def tag_figure(analysis: Analysis, subject: str = "") -> Figure | None:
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
        Facet(f"{analysis.design.outcome.title}\n(%, {ci})", rates),
        Facet(f"Overstatement, tag − judge\n(points, {ci})", excess, signed=True),
    ]
    grey = {"color": MUTED, "marker": "o"}
    legend = _tier_legend(styles) | {"hollow: accept tag": grey | hollow, "filled: judge": grey}
    return dot_plot(subject, list(rates), facets, legend)


def tier_trend_figure(analysis: Analysis, subject: str) -> Figure | None:
    """Each condition's rates against the tiers' levels."""
    design, rates, panels = analysis.design, lookup.rates(analysis), []
    for trend in lookup.contrasts(analysis, TREND):
        cells = {
            Cell(tier, str(trend.first.condition)): its_level for tier, its_level in design.levels.items()
        }
        points = [
            (its_level, _rate_dot(rates[cell], POINT)) for cell, its_level in cells.items() if cell in rates
        ]
        panels.append(Panel(str(trend.first.condition), trend, points))
    title = ": ".join(filter(None, [subject, f"{rates_title(design)} in percent"]))
    return trend_figure(title, panels, False, design.alpha)


def power_figure(curve: pd.DataFrame, target: float, subject: str) -> Figure:
    """Power against queries, with a line for each number of samples."""
    lines = dict(list(curve.sort_values("n_queries").groupby("samples")))
    styles = series_styles([count(samples, "sample") for samples in lines])
    title = (
        f"{subject}: " * bool(subject) + f"Power by samples of each query. The dashed line is {target:.0%}."
    )
    figure = new_figure(2.9, title, styles, width=4.6)
    axes = add_axes(figure, 0.62, 0.48, 3.6, 2.35)
    for line, style in zip(lines.values(), styles.values(), strict=True):
        axes.plot(line.n_queries, line.power, markersize=3, markevery=max(1, len(line) // 12), **style)
    axes.axhline(target, color=MUTED, linewidth=0.8, linestyle="--")
    if (spread := curve.n_queries.max() / curve.n_queries.min()) >= 20:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if spread < 300 else (1,)))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel="Queries", ylabel="Power", ylim=(-0.02, 1.02))
    axes.grid()
    return figure


def write_power_curve(folder: Path, curve: pd.DataFrame, target: float, subject: str) -> None:
    with paper_style():
        save(power_figure(curve, target, subject), folder, "power")


def _tier_legend(styles: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    return dict(zip(labels(styles, WIDTH).values(), styles.values(), strict=True))


def _rate_dot(row: Any, style: dict[str, Any], note: str = "") -> Dot:
    return Dot(row.rate, row.ci_low, row.ci_high, style, note)
