"""Estimates with intervals, one to a row. Unlike bars, dots show a rate of zero, and rows fit long names."""

from dataclasses import dataclass
from math import ceil, isnan
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from afml.report.figures.canvas import (
    INK,
    MUTED,
    RULE,
    SHADE,
    TALLEST,
    WIDTH,
    add_axes,
    height_of,
    labels,
    width_of,
)

ROW, PADDING, BELOW = 0.16, 0.16, 0.29  # inches
TIGHTEST = 0.75
"""Rows are squeezed this far to fit a page, and no further, or their text would overlap."""


@dataclass(frozen=True)
class Dot:
    """A rate or a difference of rates, as a share. NaN is drawn as the word "missing"."""

    estimate: float
    low: float
    high: float
    style: dict[str, Any]
    note: str = ""
    twin: "Dot | None" = None
    """Another estimate of the same thing, drawn just above it."""


@dataclass(frozen=True)
class Facet:
    axis: str
    groups: dict[str, list[Dot]]
    signed: bool = False
    margin: float = 0.0
    """Half the width of a shaded band around zero."""


def dot_plot(groups: list[str], facets: list[Facet], legend: dict[str, dict[str, Any]]) -> Figure:
    """Facets side by side, with one band of rows for each group."""
    names = list(labels(groups, 1.45).values())
    heights = [
        PADDING + max(height_of(text), *(_height(facet.groups.get(group, [])) for facet in facets))
        for group, text in zip(groups, names, strict=True)
    ]
    squeeze = max(TIGHTEST, min(1.0, (TALLEST - 1.2) / sum(heights)))
    heights = [squeeze * each for each in heights]
    middles = {group: sum(heights[:i]) + heights[i] / 2 for i, group in enumerate(groups)}
    height, below = sum(heights), BELOW + max(height_of(facet.axis) for facet in facets)
    legend_rows = ceil(sum(width_of(name) + 0.35 for name in legend) / (WIDTH - 0.8))
    figure = Figure(figsize=(WIDTH, 0.14 + 0.19 * legend_rows + height + below))
    handles = [Line2D([], [], linestyle="", **style) for style in legend.values()]
    figure.legend(handles, list(legend), ncols=ceil(len(legend) / legend_rows), loc="upper center")

    left = max(map(width_of, names)) + 0.2
    for middle, text in zip(middles.values(), names, strict=True):
        where = (left - 0.12, below + height - middle)
        figure.text(*where, text, ha="right", va="center", transform=figure.dpi_scale_trans)

    gutters = [_gutter(facet) for facet in facets]
    width = (WIDTH - left - sum(gutters) + 0.12) / len(facets)
    for facet, gutter in zip(facets, gutters, strict=True):
        axes = add_axes(figure, left, below, width, height)
        axes.set(ylim=(height, 0), yticks=[], xlabel=facet.axis)
        _frame(axes, facet)
        for i in range(1, len(groups)):
            axes.axhline(sum(heights[:i]), color=RULE, linewidth=0.5)
        for (group, middle), band in zip(middles.items(), heights, strict=True):
            dots = facet.groups.get(group, [])
            for row, dot in enumerate(dots):
                _draw(axes, dot, middle + (band - PADDING) * ((row + 0.5) / len(dots) - 0.5))
        left += width + gutter
    return figure


def _height(dots: list[Dot]) -> float:
    return len(dots) * max(
        [ROW * (1.4 if any(dot.twin for dot in dots) else 1), *(height_of(dot.note) + 0.015 for dot in dots)]
    )


def _gutter(facet: Facet) -> float:
    notes = [dot.note for dots in facet.groups.values() for dot in dots]
    return 0.32 + max(map(width_of, notes), default=0.0)


def _frame(axes: Axes, facet: Facet) -> None:
    dots = [dot for dots in facet.groups.values() for dot in dots]
    ends = [100 * x for dot in dots for x in (dot.estimate, dot.low, dot.high) if not isnan(x)]
    # A floor on the range keeps noise around zero from filling the facet.
    if facet.signed:
        reach = max(5.0, 120 * facet.margin)
        low, high = min([-reach, *ends]), max([reach, *ends])
        axes.axvline(0, color=INK, linewidth=0.6, zorder=1.8)
    else:
        low, high = 0.0, max([10.0, *ends])
    if facet.margin:
        axes.axvspan(-100 * facet.margin, 100 * facet.margin, color=SHADE, linewidth=0, zorder=0)
    slack = 0.04 * (high - low)
    axes.set_xlim(low - slack, high + slack)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")


def _draw(axes: Axes, dot: Dot, y: float) -> None:
    beside = axes.get_yaxis_transform()
    if dot.twin:
        _draw(axes, dot.twin, y - ROW / 4.5)
        y += ROW / 4.5
    if isnan(dot.estimate):
        axes.text(0.04, y, "missing", color=dot.style["color"], va="center", transform=beside)
    else:
        xs = [100 * dot.low, 100 * dot.high, float("nan"), 100 * dot.estimate]
        axes.add_line(Line2D(xs, [y] * 4, markevery=[3], zorder=3, **dot.style))
    if dot.note:
        axes.text(
            1 + 0.08 * axes.figure.dpi / axes.bbox.width,
            y,
            dot.note,
            color=MUTED,
            va="center",
            transform=beside,
        )
