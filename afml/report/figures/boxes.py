"""Figures that are made of text: rows of boxes, with a column for each tier."""

from collections.abc import Callable
from dataclasses import dataclass

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from afml.report.figures.canvas import (
    EDGE,
    INK,
    LINE,
    MUTED,
    SHADE,
    TALLEST,
    WIDTH,
    heading_height,
    height_of,
    labels,
    new_figure,
    series_styles,
    text_at,
    wrap,
)
from afml.stats.results import Design

SIDE, GAP, PAD = 1.35, 0.06, 0.07  # inches
PLAIN = "none"


@dataclass(frozen=True)
class Box:
    left: float
    width: float
    parts: list[tuple[str, str]]
    """Wrapped text and its colour, from the top down."""
    fill: str = SHADE

    @property
    def height(self) -> float:
        return sum(height_of(text) + PAD / 2 for text, _ in self.parts) + 1.2 * PAD


def fitting(rows: Callable[[int], list[list[Box]]], most_lines: int, title: str) -> Figure:
    """The rows with as many lines of text in each box as fit on a page."""
    for lines in range(most_lines, 1, -1):
        if _height(found := rows(lines)) <= TALLEST - heading_height(title, {}):
            return _stack(found, title)
    return _stack(rows(1), title)


def columns(tiers: list[str]) -> dict[str, tuple[float, float]]:
    step = (WIDTH - SIDE - EDGE + GAP) / len(tiers)
    return {tier: (SIDE + i * step, step - GAP) for i, tier in enumerate(tiers)}


def header(tiers: list[str], descriptions: dict[str, str]) -> list[Box]:
    styles, boxes, places = series_styles(tiers), [], columns(tiers)
    names = labels(tiers, places[tiers[0]][1] - 2 * PAD)
    for tier, (left, width) in places.items():
        texts = names[tier], wrap(descriptions.get(tier, ""), width - 2 * PAD, 5)
        boxes.append(Box(left, width, [(text, "white") for text in texts if text], styles[tier]["color"]))
    return boxes


def side_names(design: Design) -> dict[str, str]:
    return labels(design.roles, SIDE - 2 * PAD - EDGE)


def side(name: str, role: str) -> Box:
    return Box(0, SIDE - GAP, [(name, INK), *([(role, MUTED)] if role else [])], PLAIN)


def _heights(rows: list[list[Box]]) -> list[float]:
    return [max((box.height for box in row), default=GAP) for row in rows]


def _height(rows: list[list[Box]]) -> float:
    return sum(_heights(rows)) + GAP * (len(rows) - 1) + 2 * EDGE


def _stack(rows: list[list[Box]], title: str) -> Figure:
    """Rows of boxes from the top down, each row as tall as its fullest box."""
    figure = new_figure(_height(rows), title, {})
    inches = figure.dpi_scale_trans
    top = _height(rows) - EDGE
    for row, height in zip(rows, _heights(rows), strict=True):
        for box in row:
            corner = (box.left, top - height)
            figure.add_artist(Rectangle(corner, box.width, height, fc=box.fill, transform=inches))
            y = top - PAD
            for text, colour in box.parts:
                for line in text.split("\n"):
                    text_at(figure, box.left + PAD, y - 0.09, line, color=colour)
                    y -= LINE
                y -= PAD / 2
        top -= height + GAP
    return figure
