"""Estimates against a level, with the fitted line: one panel for each trend."""

from math import ceil, isnan
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from afml.report.figures.canvas import (
    COLOURS,
    EDGE,
    INK,
    WIDTH,
    add_axes,
    height_of,
    new_figure,
    text_at,
    width_of,
    wrap,
)
from afml.report.figures.dotplot import Dot, span, ticks
from afml.report.formats import estimated, plain_number

PANEL, LEFT, RIGHT, BELOW = 1.6, 0.45, 0.4, 0.45  # inches
POINT = {"color": COLOURS[0], "marker": "o"}
MOST_PANELS = 6


class Panel(NamedTuple):
    name: str
    trend: Any
    """It has an estimate, an interval and a conclusion."""
    points: list[tuple[float, Dot]]
    """Each with its level."""


def trend_figure(title: str, panels: list[Panel], signed: bool, alpha: float) -> Figure | None:
    """`title` says what the vertical axis shows. All panels share its scale."""
    if not (panels := panels[:MOST_PANELS]):
        return None
    across = min(len(panels), 2)
    step = WIDTH / across
    names = [
        wrap(panel.name, step - LEFT - EDGE)
        + "\n"
        + wrap(f"{estimated(panel.trend, alpha)}, {panel.trend.conclusion}", step - LEFT - EDGE)
        for panel in panels
    ]
    row = max(map(height_of, names)) + 2 * EDGE + PANEL + BELOW
    figure = new_figure(row * ceil(len(panels) / across), title, {})
    ends = [end for panel in panels for _, dot in panel.points for end in dot.ends]
    limits = span([*ends, *(end for panel in panels for end in _fitted(panel))], signed)
    for place, (panel, name) in enumerate(zip(panels, names, strict=True)):
        left, bottom = (
            LEFT + step * (place % across),
            row * ((len(panels) - 1) // across - place // across) + BELOW,
        )
        width = step - LEFT - RIGHT
        axes = add_axes(figure, left, bottom, width, PANEL)
        text_at(figure, left, bottom + PANEL + 2 * EDGE, name, va="bottom")
        text_at(figure, left + width / 2, bottom - 0.26, "Level", ha="center", va="top")
        axes.set(yticks=ticks(*limits, PANEL, 0.25), ylim=limits)
        if signed:
            axes.axhline(0, color=INK, linewidth=0.6)
        _draw(axes, panel, width)
    return figure


def _fitted(panel: Panel) -> list[float]:
    """The line's two ends, in percent. It has the trend's slope, and passes through the points' centre."""
    known = [(level, 100 * dot.estimate) for level, dot in panel.points if not isnan(dot.estimate)]
    if not known or isnan(panel.trend.estimate):
        return []
    levels, centre = [level for level, _ in panel.points], np.mean(known, axis=0)
    slope = 100 * panel.trend.estimate / np.ptp(levels)
    return [centre[1] + slope * (level - centre[0]) for level in (min(levels), max(levels))]


def _draw(axes: Axes, panel: Panel, width: float) -> None:
    levels = np.array([level for level, _ in panel.points])
    low, high = levels.min() - 0.05 * np.ptp(levels), levels.max() + 0.05 * np.ptp(levels)
    room = max(0.5, *(width_of(plain_number(value)) + 0.25 for value in ticks(low, high, width)))
    values = ticks(low, high, width, room)
    axes.set_xticks(values, list(map(plain_number, values)))
    axes.set_xlim(low, high)
    axes.grid(axis="y")
    if ends := _fitted(panel):
        axes.plot([levels.min(), levels.max()], ends, color=COLOURS[1], linewidth=1)
    for place, (level, dot) in enumerate(panel.points):
        # Points of one level stand side by side.
        same = np.flatnonzero(levels == level).tolist()
        x = level + (same.index(place) - (len(same) - 1) / 2) * min(0.012, 0.08 / len(same)) * np.ptp(levels)
        ys = [100 * dot.low, 100 * dot.high, np.nan, 100 * dot.estimate]
        axes.plot([x] * 4, ys, markevery=[3], clip_on=False, **dot.style)
