"""Estimates with intervals, one to a row. Unlike bars, dots show a rate of zero, and rows fit long names."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import isnan
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from afml.report.figures.canvas import (
    EDGE,
    INK,
    LINE,
    MUTED,
    RULE,
    SHADE,
    TALLEST,
    WIDTH,
    add_axes,
    heading_height,
    height_of,
    labels,
    new_figure,
    text_at,
    width_of,
    wrap,
)

ROW, PADDING, TICKS, GUTTER, NAMES = 0.16, 0.16, 0.26, 0.3, 1.6  # inches
TIGHT_ROW, TIGHT_PADDING = 0.125, 0.04
"""Rows are squeezed this far to fit a page, and no further, or their text would overlap."""
TICK_ROOM = 0.42
CONCLUSIONS: dict[str, dict[str, Any]] = {
    "different": {"color": INK, "marker": "D"},
    "equivalent": {"color": INK, "marker": "o"},
    "inconclusive": {"color": MUTED, "marker": "o", "markerfacecolor": "white"},
}


@dataclass(frozen=True)
class Dot:
    """A rate or a difference of rates, as a share. One that is NaN is not drawn, and its note says so."""

    estimate: float
    low: float
    high: float
    style: dict[str, Any]
    note: str = ""
    twin: "Dot | None" = None
    """Another estimate of the same thing, drawn just above it."""

    @property
    def aside(self) -> str:
        return "\n".join(filter(None, [self.note, "missing"])) if isnan(self.estimate) else self.note

    @property
    def ends(self) -> list[float]:
        """All that is drawn of it, in percent."""
        own = [100 * x for x in (self.estimate, self.low, self.high) if not isnan(x)]
        return own + (self.twin.ends if self.twin else [])


@dataclass(frozen=True)
class Facet:
    axis: str
    groups: dict[str, list[Dot]]
    signed: bool = False
    margin: float = 0.0
    """Half the width of a shaded band around zero."""

    @property
    def dots(self) -> list[Dot]:
        return [dot for dots in self.groups.values() for dot in dots]


def gap_dot(row: Any, note: str = "") -> Dot:
    return Dot(row.estimate, row.ci_low, row.ci_high, CONCLUSIONS[row.conclusion], note)


def dot_plot(
    title: str,
    groups: list[str],
    facets: list[Facet],
    legend: dict[str, dict[str, Any]],
    of_runs: bool = False,
) -> Figure:
    """Facets side by side, with one band of rows for each group.

    With `of_runs`, the groups' names stay as they are written, and all facets have one scale.
    """
    names = list(labels(groups, NAMES * (1.4 if of_runs else 1), of_runs).values())
    left = max(map(width_of, names)) + 0.2
    gutters = [GUTTER + max((width_of(dot.aside) for dot in facet.dots), default=0) for facet in facets]
    width = (WIDTH - left - sum(gutters) + EDGE) / len(facets)
    axis_names = ["\n".join(wrap(line, width + 0.2) for line in facet.axis.split("\n")) for facet in facets]
    below = TICKS + EDGE + max(map(height_of, axis_names))
    heights = _heights(names, groups, facets, TALLEST - below - heading_height(title, legend) - 0.001)
    tops = np.cumsum([0, *heights])
    figure = new_figure(tops[-1] + below, title, legend)
    for name, top, band in zip(names, tops, heights, strict=False):
        text_at(figure, left - 0.12, below + tops[-1] - top - band / 2, name, ha="right", va="center")

    for facet, gutter, axis_name in zip(facets, gutters, axis_names, strict=True):
        axes = add_axes(figure, left, below, width, tops[-1])
        axes.set(ylim=(tops[-1], 0), yticks=[])
        text_at(figure, left + width / 2, below - TICKS, axis_name, ha="center", va="top")
        _frame(axes, facet, [dot for each in (facets if of_runs else [facet]) for dot in each.dots], width)
        axes.hlines(tops[1:-1], *axes.get_xlim(), color=RULE, linewidth=0.5)
        for group, top, band in zip(groups, tops, heights, strict=False):
            dots = facet.groups.get(group, [])
            inner = max(band - PADDING, len(dots) * _row(dots, TIGHT_ROW))
            for row, dot in enumerate(dots):
                _draw(axes, dot, top + band / 2 + inner * ((row + 0.5) / len(dots) - 0.5))
        left += width + gutter
    return figure


def _heights(names: list[str], groups: list[str], facets: list[Facet], room: float) -> np.ndarray:
    """Each band's. They give up their spare room where that helps them to fit."""

    def with_rows_of(row: float, padding: float) -> np.ndarray:
        rows = [[facet.groups.get(group, []) for facet in facets] for group in groups]
        needed = [max(len(dots) * _row(dots, row) for dots in its) for its in rows]
        return padding + np.maximum(needed, list(map(height_of, names)))

    usual, tight = with_rows_of(ROW, PADDING), with_rows_of(TIGHT_ROW, TIGHT_PADDING)
    return tight + (usual - tight) * np.clip((room - tight.sum()) / (usual - tight).sum(), 0, 1)


def _row(dots: list[Dot], least: float) -> float:
    twins = 1.4 if any(dot.twin for dot in dots) else 1
    return max([least * twins, *(height_of(dot.aside) - LINE + least for dot in dots)])


def span(ends: Iterable[float], signed: bool, margin: float = 0.0) -> tuple[float, float]:
    """An axis that holds all of these. A floor on its range keeps noise around zero from filling it."""
    reach = max(5.0, 120 * margin)
    ends = [*ends, *((-reach, reach) if signed else (0.0, 10.0))]
    slack = 0.05 * (max(ends) - min(ends))
    return min(ends) - slack, max(ends) + slack


def ticks(low: float, high: float, inches: float, room: float = TICK_ROOM) -> list[float]:
    """Round values within an axis, each with this much room for its label."""
    found = MaxNLocator(max(1, int(inches / room)), steps=[1, 2, 5, 10], min_n_ticks=2).tick_values(low, high)
    return [value for value in found if low <= value <= high]


def _frame(axes: Axes, facet: Facet, dots: list[Dot], width: float) -> None:
    limits = span((end for dot in dots for end in dot.ends), facet.signed, facet.margin)
    if facet.signed:
        axes.axvline(0, color=INK, linewidth=0.6, zorder=1.8)
    if facet.margin:
        axes.axvspan(-100 * facet.margin, 100 * facet.margin, color=SHADE, linewidth=0, zorder=0)
    axes.set(xticks=ticks(*limits, width), xlim=limits)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")


def _draw(axes: Axes, dot: Dot, y: float) -> None:
    if dot.aside:
        x = 1 + 0.08 * axes.figure.dpi / axes.bbox.width
        axes.text(x, y, dot.aside, color=MUTED, va="center", transform=axes.get_yaxis_transform())
    for each, shift in [(dot.twin, -ROW / 4.5), (dot, ROW / 4.5)] if dot.twin else [(dot, 0)]:
        if not isnan(each.estimate):
            xs = [100 * each.low, 100 * each.high, float("nan"), 100 * each.estimate]
            axes.add_line(Line2D(xs, [y + shift] * 4, markevery=[3], zorder=3, clip_on=False, **each.style))
