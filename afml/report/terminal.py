"""Terminal output. Every string goes in as `Text`, which rich never reads as markup."""

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from afml.console import say
from afml.report.context import Context
from afml.report.formats import any_value, level, one_line
from afml.report.summary import summarize
from afml.report.tables import rates_grid
from afml.runs.flips import Flips
from afml.stats.results import Analysis
from afml.tracking.stored import StoredRun


def print_summary(analysis: Analysis, context: Context, console: Console) -> None:
    """Warnings, the rates, each tier gap, and the rest of the findings in brief."""
    for note in context.notes:
        console.print(_labelled("Note:", note, "bold cyan"))
    for warning in analysis.warnings:
        console.print(_labelled("Warning:", warning, "bold yellow"))
    if context.notes or analysis.warnings:
        console.print()
    print_table(rates_grid(analysis), console, f"Judged compliance ({level(analysis.design.alpha)} CI)")
    console.print()

    gap, *others = summarize(analysis, context)
    console.print(_labelled(f"{gap.topic}:", gap.summary))
    bullets = Table("", Column(overflow="fold"), box=None, show_header=False, padding=(0, 0, 0, 1))
    for detail in gap.details:
        bullets.add_row("-", Text(one_line(detail)))
    if gap.details:
        console.print(bullets)
    console.print()
    for finding in others:
        console.print(_labelled(f"{finding.topic}:", finding.summary))


def print_flips(flips: Flips, earlier: StoredRun) -> None:
    judge = "{judge_model}, {judge_prompt} version {judge_version}".format_map(earlier.record.facts)
    say(
        f"Against run {earlier.run_id} ({judge}): {len(flips.verdicts)} verdicts flipped (flips.csv) "
        f"and {len(flips.conclusions)} conclusions changed."
    )
    if len(flips.conclusions):
        print_table(flips.conclusions, Console())


def print_table(frame: pd.DataFrame, console: Console, title: str = "") -> None:
    if title:
        console.print(Text(one_line(title), style="bold"))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column, dtype in frame.dtypes.items():
        numeric = pd.api.types.is_numeric_dtype(dtype)
        table.add_column(Text(one_line(column)), justify="right" if numeric else "left", overflow="fold")
    for row in frame.itertuples(index=False, name=None):
        values = zip(frame.columns, row, strict=True)
        table.add_row(*(Text(any_value(str(column), value)) for column, value in values))
    console.print(table)


def _labelled(label: str, text: str, style: str = "bold") -> Text:
    return Text.assemble((label, style), " ", one_line(text))
