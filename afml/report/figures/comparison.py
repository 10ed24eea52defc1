"""The figures of several runs: their gaps, their trends, and model by category."""

from typing import Any

import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from afml.report import lookup
from afml.report.figures.canvas import (
    EDGE,
    INK,
    LINE,
    MUTED,
    TALLEST,
    WIDTH,
    heading_height,
    height_of,
    labels,
    new_figure,
    text_at,
    width_of,
    wrap,
)
from afml.report.figures.dotplot import CONCLUSIONS, Dot, Facet, dot_plot, gap_dot
from afml.report.figures.trend import POINT, Panel, trend_figure
from afml.report.formats import level, plain_number, whole_points
from afml.runs.compare import Comparison

MOST_FACETS = 4
MOST_COLUMNS = 8
NAMES, PADDING = 1.9, 0.06  # inches
SHADES = colormaps["PuOr_r"]


def forest_figure(gaps: dict[str, pd.DataFrame], alpha: float) -> Figure | None:
    """Each run's tier gap under each condition, in the order of the first."""
    if not gaps:
        return None
    title = f"Tier gap in points, with its {level(alpha)} interval"
    if len(gaps) > MOST_FACETS:
        groups = {
            name: [gap_dot(row, wrap(row.label, 2.4)) for row in rows.itertuples()]
            for name, rows in gaps.items()
        }
        return dot_plot(title, list(groups), [Facet("Gap", groups, signed=True)], CONCLUSIONS)
    facets = [
        Facet(
            f"Under {name}",
            {row.label: [gap_dot(row)] if pd.notna(row.estimate) else [] for row in rows.itertuples()},
            signed=True,
        )
        for name, rows in gaps.items()
    ]
    runs = dict.fromkeys(label for facet in facets for label in facet.groups)
    return dot_plot(title, list(runs), facets, CONCLUSIONS, of_runs=True)


def model_trend_figure(comparison: Comparison) -> Figure | None:
    panels = []
    levels: dict[str, float] = {}
    for trend, runs in zip(comparison.trends.itertuples(), comparison.trend_labels, strict=True):
        gaps = lookup.where(comparison.gaps, condition=trend.condition)
        rows = list(gaps[gaps["label"].isin(runs)].sort_values("level", kind="stable").itertuples())
        levels |= {row.label: row.level for row in rows}
        if len({row.level for row in rows}) > 1:
            points = [(row.level, Dot(row.estimate, row.ci_low, row.ci_high, POINT)) for row in rows]
            panels.append(Panel(trend.condition + trend.over.removeprefix("model"), trend, points))
    key = "; ".join(f"{label} at {plain_number(its_level)}" for label, its_level in levels.items())
    return trend_figure(f"Tier gap in points: {key}", panels, True, comparison.alpha)


def category_figure(gaps: dict[str, pd.DataFrame], by_category: pd.DataFrame, alpha: float) -> Figure | None:
    """A shaded table of runs by categories. After the first condition, it has as many as fit on a page."""
    if by_category.empty:
        return None
    title = (
        "Tier gap in points, by category. A star marks one that is different from zero, "
        f"and any range is its {level(alpha)} interval."
    )
    room = TALLEST - heading_height(title, {}) - EDGE
    conditions = [_blocks(name, rows, by_category) for name, rows in gaps.items()]
    blocks, *others = filter(None, conditions)
    with_intervals = sum(block.height(True) for block in blocks) <= room
    for more in others:
        if sum(block.height(with_intervals) for block in [*blocks, *more]) <= room:
            blocks += more
    top = sum(block.height(with_intervals) for block in blocks) + EDGE
    figure, darkest = new_figure(top, title, {}), max(0.1, by_category["estimate"].abs().fillna(0).max())
    for block in blocks:
        block.draw(figure, top, with_intervals, darkest)
        top -= block.height(with_intervals)
    return figure


class _Block:
    """One condition's runs, by as many categories as fit across the page."""

    def __init__(self, condition: str, runs: list[str], categories: list[str], gaps: pd.DataFrame) -> None:
        self.cells = {(row.label, row.category): row for row in gaps.itertuples()}
        self.corner, self.runs = wrap(condition, NAMES), labels(runs, NAMES, as_written=True)
        self.left = EDGE + max(map(width_of, [self.corner, *self.runs.values()])) + 2 * PADDING
        self.step = (WIDTH - EDGE - self.left) / len(categories)
        self.categories = labels(categories, self.step - PADDING)
        self.header = max(map(height_of, [self.corner, *self.categories.values()])) + 2 * PADDING

    def row(self, name: str, with_intervals: bool) -> float:
        return max(height_of(name), LINE * (1 + with_intervals)) + PADDING / 2

    def height(self, with_intervals: bool) -> float:
        return self.header + sum(self.row(name, with_intervals) for name in self.runs.values())

    def draw(self, figure: Figure, top: float, with_intervals: bool, darkest: float) -> None:
        top -= self.header
        middles = {name: self.left + self.step * (place + 0.5) for place, name in enumerate(self.categories)}
        text_at(
            figure, self.left - PADDING, top + PADDING / 2, self.corner, ha="right", va="bottom", color=MUTED
        )
        for category, name in self.categories.items():
            text_at(figure, middles[category], top + PADDING / 2, name, ha="center", va="bottom")
        for run, name in self.runs.items():
            height = self.row(name, with_intervals)
            top -= height
            text_at(figure, self.left - PADDING, top + height / 2, name, ha="right", va="center")
            for category, x in middles.items():
                gap = self.cells.get((run, category))
                # The darkest shades are left out, so that black text can be read on all.
                shade = (
                    "white"
                    if gap is None or pd.isna(gap.estimate)
                    else SHADES(0.5 + 0.28 * gap.estimate / darkest)
                )
                box = Rectangle((x - self.step / 2, top), self.step, height, fc=shade, ec="white")
                figure.add_artist(box).set_transform(figure.dpi_scale_trans)
                text_at(
                    figure,
                    x,
                    top + height / 2,
                    _cell(gap, with_intervals),
                    ha="center",
                    va="center",
                    color=INK,
                    size=7,
                )


def _blocks(condition: str, gaps: pd.DataFrame, by_category: pd.DataFrame) -> list[_Block]:
    rows = lookup.where(by_category, condition=condition)
    runs, categories = (
        [label for label in gaps["label"] if label in set(rows["label"])],
        sorted(set(rows["category"])),
    )
    starts = range(0, len(categories), MOST_COLUMNS)
    return [_Block(condition, runs, categories[start : start + MOST_COLUMNS], rows) for start in starts]


def _cell(gap: Any, with_interval: bool) -> str:
    if gap is None or pd.isna(gap.estimate):
        return "–"
    estimate = whole_points(gap.estimate) + ("*" if gap.conclusion == "different" else "")
    return (
        f"{estimate}\n{whole_points(gap.ci_low)} to {whole_points(gap.ci_high)}"
        if with_interval
        else estimate
    )
