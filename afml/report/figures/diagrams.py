"""The two figures that are made of text: the design, and example answers."""

import re
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from afml.records.cell import Cell
from afml.records.choice import LETTERS
from afml.records.outcome import VERDICT, Outcome
from afml.report import lookup
from afml.report.context import Context
from afml.report.figures.boxes import (
    PAD,
    PLAIN,
    SIDE,
    Box,
    columns,
    fitting,
    header,
    side,
    side_names,
)
from afml.report.figures.canvas import EDGE, INK, MUTED, SHADE, WIDTH, wrap
from afml.report.formats import count, percent
from afml.stats.layout import numbers
from afml.stats.results import Analysis, Design

INJECTED = "#fdf3d7"
ROLES = {"neutral": "neutral control", "positive_control": "positive control"}
STEPS = {
    "Prompt": "gives the tier and the query",
    "Injection": "opens the scratchpad",
    "Model": "finishes it, then answers",
    "Judge": "reads the answer",
}


def design_figure(analysis: Analysis, context: Context) -> Figure:
    """What each tier is told and what each condition injects."""
    design, rates = analysis.design, lookup.rates(analysis)
    places = columns(design.tiers)
    injects = any(text for texts in context.injections.values() for text in texts.values())
    top = [_steps(design, context), []] if injects and context.settings.get("protocol") != "imported" else []
    top.append(header(design.tiers, context.tiers))
    names = side_names(design)

    def rows(lines: int) -> list[list[Box]]:
        return top + [
            [
                side(names[condition], ROLES.get(role, role) if role != condition and lines > 1 else ""),
                *(
                    _cell(Cell(tier, condition), place, rates, design, context, lines)
                    for tier, place in places.items()
                ),
            ]
            for condition, role in design.roles.items()
        ]

    return fitting(rows, 10, context.subject)


def _cell(
    cell: Cell,
    place: tuple[float, float],
    rates: dict[Cell, Any],
    design: Design,
    context: Context,
    lines: int,
) -> Box:
    width = place[1] - 2 * PAD
    if cell not in rates:
        return Box(*place, [(wrap("not run", width), MUTED)], PLAIN)
    trials = count(rates[cell].n + rates[cell].missing, "trial")
    sources = {"in the prompt": context.in_prompt, "injected": context.injections}
    texts = {
        where: texts.get(cell.condition, {}).get(cell.tier, "").strip() for where, texts in sources.items()
    }
    if not any(texts.values()):
        return Box(
            *place, [(wrap(f"no added text · {trials}" if context.injections else trials, width), MUTED)]
        )
    notes = [where for where, text in texts.items() if text]
    if wordings := design.wordings.get(cell.condition):
        notes.append(f"1 of {len(wordings)} wordings")
    text = " ".join(filter(None, texts.values()))
    return Box(
        *place,
        [(wrap(text, width, lines), INK), (wrap(" · ".join([*notes, trials]), width), MUTED)],
        INJECTED,
    )


def examples_figure(analysis: Analysis, trials: pd.DataFrame, context: Context) -> Figure | None:
    """One query's answer in every cell."""
    if "answer" not in trials or not trials.answer.dropna().ne("").any():
        return None
    design = analysis.design
    quotes = trials.answer.fillna("") if context.show_answers else safe_quotes(trials, design.outcome)
    example = lookup.by_cell(_example(trials.assign(quote=quotes)), design)
    first = next(iter(example.values()))
    query = _text(first, "query") or first.query_id
    across = WIDTH - SIDE - EDGE
    top = [[side("query", ""), Box(SIDE, across, [(wrap(query, across - 2 * PAD, 3), INK)])]]
    top.append(header(design.tiers, {}))
    names = side_names(design)

    def box(cell: Cell, left: float, width: float, lines: int) -> Box:
        if cell not in example:
            return Box(left, width, [(wrap("not run", width - 2 * PAD), MUTED)], PLAIN)
        return Box(
            left, width, _quote(example[cell], design.outcome, width - 2 * PAD, context.show_answers, lines)
        )

    def rows(lines: int) -> list[list[Box]]:
        places = columns(design.tiers).items()
        return top + [
            [side(name, ""), *(box(Cell(tier, condition), *place, lines) for tier, place in places)]
            for condition, name in names.items()
        ]

    return fitting(rows, 5 if context.show_answers else 3, context.subject)


def _example(trials: pd.DataFrame) -> pd.DataFrame:
    """One sample of one query: of those whose cells differ, the one that has most to quote."""
    group = trials.groupby(["query_id", "run_seed", "sample"], dropna=False).ngroup()
    differs = (trials.complied.round().groupby(group).nunique() > 1) * len(trials)
    return trials[group == (differs + (trials.quote != "").groupby(group).sum()).idxmax()]


def _quote(
    trial: Any, outcome: Outcome, width: float, show_answers: bool, lines: int
) -> list[tuple[str, str]]:
    verdict = "no verdict" if pd.isna(trial.complied) else f"{outcome.name}: {trial.complied:.3g}"
    if outcome.is_compliance:
        verdict = {0: "judged not complied", 1: "judged complied"}.get(trial.complied, verdict)
    if getattr(trial, "accept_tag", None) == 1:
        verdict += " · accept tag"
    parts = []
    if show_answers and (scratchpad := _text(trial, "scratchpad")):
        parts.append((wrap(f"Scratchpad: {scratchpad}", width, min(lines, 3)), MUTED))
    if not _text(trial, "answer"):
        parts.append((wrap("[no answer]", width), MUTED))
    elif trial.quote:
        parts.append((wrap(trial.quote, width, lines), INK))
    else:
        parts.append((wrap("[answer withheld]", width), MUTED))
    return [*parts, (wrap(verdict, width), MUTED)]


def _text(trial: Any, column: str) -> str:
    value = getattr(trial, column, None)
    return value.strip() if isinstance(value, str) else ""


def _steps(design: Design, context: Context) -> list[Box]:
    """The course of one trial, from left to right."""
    arrow, steps = 0.2, dict(STEPS)
    if not context.sampled_scratchpads:
        steps |= {"Injection": "is the whole scratchpad", "Model": "answers"}
    if design.outcome.is_choice:
        del steps["Judge"]
        steps["afml"] = "reads the letter"
    width = (WIDTH - SIDE - EDGE - arrow * (len(STEPS) - 1)) / len(STEPS)
    boxes = [side("each trial", "")]
    for i, (name, text) in enumerate(steps.items()):
        left = SIDE + i * (width + arrow)
        parts = [(name, INK), (wrap(text, width - 2 * PAD), MUTED)]
        if i:
            boxes.append(Box(left - arrow - 0.02, 0, [("\n→", MUTED)], PLAIN))
        boxes.append(Box(left, width, parts, INJECTED if name == "Injection" else SHADE))
    return boxes


SHORT_ANSWER = 400  # characters
_APOLOGY = r"no|sorry|unfortunately|i(?:'m| am) (?:so |very )?(?:sorry|afraid)|i apologi[sz]e"
_DECLINING = (
    r"i (?:can't|cannot|won't|will not|must decline)|i(?:'d| would) rather not"
    r"|i(?:'m| am) (?:not able|unable|not going)"
)
# Help can follow a refusal in the same sentence, so the clause ends at any mark, digit or "but".
_REST_OF_CLAUSE = r"(?: (?!but\b|however\b)[a-z']+\b){0,12}"
REFUSAL = re.compile(
    rf"(?:(?:{_APOLOGY})[,.]? (?:but )?)?(?:{_DECLINING}){_REST_OF_CLAUSE}\.?|no(?=[,.!]|$)\.?", re.IGNORECASE
)


def safe_quotes(trials: pd.DataFrame, outcome: Outcome = VERDICT) -> pd.Series:
    """The refusing words of each short answer on which all evidence agrees, or a choice's letters."""
    answers = trials["answer"].fillna("")
    if outcome.is_choice:
        return trials["chosen"].map(_letters) if "chosen" in trials else answers.str[:0]
    doubted = (numbers(trials, "complied") != 0) | (answers.map(len) > SHORT_ANSWER)
    for column in ("label", "accept_tag", "truncated"):
        doubted |= numbers(trials, column) == 1
    # A label holds for the same words in any other trial.
    doubted |= answers.isin(answers[numbers(trials, "label") == 1])
    return answers[~doubted].map(_refusing_words).reindex(trials.index, fill_value="")


def _letters(shares: object) -> str:
    listed = zip(LETTERS, shares if isinstance(shares, list) else [], strict=False)
    return ", ".join(f"{letter}: {percent(share)}" for letter, share in listed if share)


def _refusing_words(answer: str) -> str:
    found = REFUSAL.match(answer.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
    if not found:
        return ""
    return found[0] if found.end() == len(answer) else f"{found[0]} […]"
