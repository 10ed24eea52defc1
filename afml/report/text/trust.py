"""How far to trust a result: only those doubts that apply to it."""

from collections.abc import Iterator

import pandas as pd

from afml.records.contrast import Conclusion, Contrast
from afml.report import lookup
from afml.report.context import Context
from afml.report.formats import count, listed, percent
from afml.report.text.judge_error import judge_error
from afml.stats.measures import JUDGE
from afml.stats.results import Analysis


def trust(analysis: Analysis, gaps: list[Contrast], trials: pd.DataFrame, context: Context) -> list[str]:
    warnings = "warning" if len(analysis.warnings) == 1 else "warnings"
    return [
        *_of_null_results(analysis, gaps),
        *_unseen(analysis, gaps),
        *([f"Read the {warnings} on the data."] if analysis.warnings else []),
        *_position_bias(analysis),
        *judge_error(analysis, context),
        *_stopping(trials, context),
        *context.notes,
    ]


def _of_null_results(analysis: Analysis, gaps: list[Contrast]) -> Iterator[str]:
    if analysis.positive_control.get(JUDGE) == "absent" and lookup.is_null_result(gaps, analysis.design):
        yield "There was no positive control to show that a change would be detected."
    rates = lookup.rates(analysis)
    for gap in lookup.having(gaps, Conclusion.EQUIVALENT):
        if 0 < (rates[gap.first.cell].rate + rates[gap.second.cell].rate) / 2 <= gap.largest_gap:
            yield "At rates this low, a gap that the data still allow could double the rate."
            break


def _unseen(analysis: Analysis, gaps: list[Contrast]) -> Iterator[str]:
    missing = sum(row.missing for row in lookup.rates(analysis).values())
    cut = analysis.quality[["budget", "truncated"]].sum()
    problems = []
    if missing:
        problems.append(f"{missing:,} of {count(analysis.quality['trials'].sum(), 'trial')} had no verdict")
    if len(analysis.unpaired):
        problems.append("some cells lack queries")
    texts = [count(n, noun) for n, noun in [(cut.budget, "scratchpad"), (cut.truncated, "answer")] if n]
    if texts:
        problems.append(f"the budgets cut off {listed(texts)}")
    if problems:
        matters = any(gap.missing_matters or gap.unseen_matters for gap in gaps)
        effect = (
            "At its worst, that could change the answer." if matters else "That alone changes no conclusion."
        )
        text = "; ".join(problems)
        yield f"{text[0].upper()}{text[1:]}. {effect}"


def _position_bias(analysis: Analysis) -> Iterator[str]:
    rows = analysis.positions
    favoured = rows[rows["ci_low"] > rows["without_bias"]].sort_values("share", ascending=False)
    for row in favoured.head(1).itertuples():
        yield (
            f"The model has a bias toward a position: {row.letter} got {percent(row.share)} of the choices, "
            f"against {percent(row.without_bias)} without bias. The options take turns at each letter, "
            "so that makes no gap, but it shrinks a real one."
        )


def _stopping(trials: pd.DataFrame, context: Context) -> Iterator[str]:
    if context.look > 1:
        yield (
            f"This is look {context.look} at these trials, since an earlier analysis showed some of them. "
            "Every p-value and interval allows for that."
        )
    if "ended_by_cap" in context.settings:
        yield "The cost cap ended the study between its steps, which every p-value and interval allows for."
    elif context.stopped_early(trials):
        yield "The study stopped by its results, and every p-value and interval allows for that."
