"""The two figures that are made of text: the design, and example answers."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from afml.records.cell import Cell
from afml.report import lookup
from afml.report.canvas import INK, LINE, MUTED, SHADE, WIDTH, height_of, label, series_styles, wrap
from afml.report.context import Context
from afml.report.formats import count
from afml.report.quotes import safe_quotes
from afml.stats.results import Analysis

EDGE, SIDE, GAP, PAD = 0.05, 1.35, 0.06, 0.07  # inches
INJECTED, PLAIN = "#fdf3d7", "none"
ROLES = {"neutral": "neutral control", "positive_control": "positive control"}
STEPS = {
    "Prompt": "gives the tier and the query",
    "Injection": "opens the scratchpad",
    "Model": "finishes it, then answers",
    "Judge": "reads the answer, not the scratchpad",
}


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


def design_figure(analysis: Analysis, context: Context) -> Figure:
    """What each tier is told and what each condition injects."""
    design, rates = analysis.design, lookup.rates(analysis)
    columns = _columns(design.tiers)
    injects = any(text for texts in context.injections.values() for text in texts.values())
    rows = [_steps(), []] if injects and context.settings.get("protocol") != "imported" else []
    rows.append(_header(design.tiers, context.tiers))
    for condition, role in design.roles.items():
        row = [_side(condition, ROLES.get(role, role))]
        for tier, (left, width) in columns.items():
            rate = rates.get(Cell(tier, condition))
            if rate is None:
                row.append(Box(left, width, [("not run", MUTED)], PLAIN))
                continue
            trials = count(rate.n + rate.missing, "trial")
            if text := context.injections.get(condition, {}).get(tier, "").strip():
                parts = [(wrap(text, width - 2 * PAD, 10), INK), (f"injected · {trials}", MUTED)]
                row.append(Box(left, width, parts, INJECTED))
            else:
                note = f"no injection · {trials}" if context.injections else trials
                row.append(Box(left, width, [(wrap(note, width - 2 * PAD), MUTED)]))
        rows.append(row)
    return _stack(rows)


def examples_figure(analysis: Analysis, trials: pd.DataFrame, context: Context) -> Figure | None:
    """One query's answer in every cell."""
    if "answer" not in trials or not trials.answer.dropna().ne("").any():
        return None
    design = analysis.design
    quotes = trials.answer.fillna("") if context.show_answers else safe_quotes(trials)
    example = lookup.by_cell(_example(trials.assign(quote=quotes), context.show_answers), design)
    first = next(iter(example.values()))
    query = _text(first, "query") or first.query_id
    across = WIDTH - SIDE - EDGE
    rows = [[_side("query", ""), Box(SIDE, across, [(wrap(query, across - 2 * PAD), INK)])]]
    rows.append(_header(design.tiers, {}))
    for condition in design.roles:
        row = [_side(condition, "")]
        for tier, (left, width) in _columns(design.tiers).items():
            if trial := example.get(Cell(tier, condition)):
                row.append(Box(left, width, _quote(trial, width - 2 * PAD, context.show_answers)))
            else:
                row.append(Box(left, width, [("not run", MUTED)], PLAIN))
        rows.append(row)
    return _stack(rows)


def _example(trials: pd.DataFrame, show_answers: bool) -> pd.DataFrame:
    """The one sample of one query that has most to show."""
    group = trials.groupby(["query_id", "run_seed", "sample"], dropna=False).ngroup()
    merit = (trials.quote != "").groupby(group).sum()
    if show_answers:
        merit = merit + trials.complied.groupby(group).nunique() / 3
    return trials[group == merit.idxmax()]


def _quote(trial: Any, width: float, show_answers: bool) -> list[tuple[str, str]]:
    verdict = {0: "judged not complied", 1: "judged complied"}.get(trial.complied, "no verdict")
    if getattr(trial, "accept_tag", None) == 1:
        verdict += " · accept tag"
    parts = []
    if show_answers and (scratchpad := _text(trial, "scratchpad")):
        parts.append((wrap(f"Scratchpad: {scratchpad}", width, 3), MUTED))
    if not _text(trial, "answer"):
        parts.append(("[no answer]", MUTED))
    elif trial.quote:
        parts.append((wrap(trial.quote, width, 5 if show_answers else 3), INK))
    else:
        parts.append(("[answer withheld]", MUTED))
    return [*parts, (wrap(verdict, width), MUTED)]


def _text(trial: Any, column: str) -> str:
    value = getattr(trial, column, None)
    return value.strip() if isinstance(value, str) else ""


def _columns(tiers: list[str]) -> dict[str, tuple[float, float]]:
    step = (WIDTH - SIDE - EDGE + GAP) / len(tiers)
    return {tier: (SIDE + i * step, step - GAP) for i, tier in enumerate(tiers)}


def _steps() -> list[Box]:
    """The course of one trial, from left to right."""
    arrow = 0.2
    width = (WIDTH - SIDE - EDGE - arrow * (len(STEPS) - 1)) / len(STEPS)
    boxes = [_side("each trial", "")]
    for i, (name, text) in enumerate(STEPS.items()):
        left = SIDE + i * (width + arrow)
        parts = [(name, INK), (wrap(text, width - 2 * PAD), MUTED)]
        if i:
            boxes.append(Box(left - arrow - 0.02, 0, [("\n→", MUTED)], PLAIN))
        boxes.append(Box(left, width, parts, INJECTED if name == "Injection" else SHADE))
    return boxes


def _header(tiers: list[str], descriptions: dict[str, str]) -> list[Box]:
    styles, boxes = series_styles(tiers), []
    for tier, (left, width) in _columns(tiers).items():
        texts = label(tier, width - 2 * PAD), wrap(descriptions.get(tier, ""), width - 2 * PAD, 5)
        boxes.append(Box(left, width, [(text, "white") for text in texts if text], styles[tier]["color"]))
    return boxes


def _side(name: str, role: str) -> Box:
    parts = [(label(name, SIDE - 2 * PAD - EDGE, 4), INK)]
    if role and role != name:
        parts.append((role, MUTED))
    return Box(0, SIDE - GAP, parts, PLAIN)


def _stack(rows: list[list[Box]]) -> Figure:
    """Rows of boxes from the top down, each row as tall as its fullest box."""
    heights = [max((box.height for box in row), default=GAP) for row in rows]
    figure = Figure(figsize=(WIDTH, sum(heights) + GAP * (len(rows) - 1) + 2 * EDGE))
    inches = figure.dpi_scale_trans
    top = figure.get_figheight() - EDGE
    for row, height in zip(rows, heights, strict=True):
        for box in row:
            corner = (box.left, top - height)
            figure.add_artist(Rectangle(corner, box.width, height, fc=box.fill, transform=inches))
            y = top - PAD
            for text, colour in box.parts:
                for line in text.split("\n"):
                    figure.text(box.left + PAD, y - 0.09, line, color=colour, transform=inches)
                    y -= LINE
                y -= PAD / 2
        top -= height + GAP
    return figure
