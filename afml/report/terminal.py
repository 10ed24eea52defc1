"""Terminal output. Every string goes in as `Text`, which rich never reads as markup."""

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from afml.console import printable
from afml.report.formats import any_value, level, one_line
from afml.report.tables import gaps_table, rates_grid, rates_title
from afml.report.text.answer import Answer
from afml.runs.flips import Flips
from afml.stats.results import Analysis
from afml.tracking.run import ActiveRun
from afml.tracking.stored import StoredRun


def print_summary(analysis: Analysis, answer: Answer, console: Console) -> None:
    """The answer, and then the rates and gaps behind it. The report has the checks."""
    parts = {
        "Asked:": [answer.asked],
        "Found:": [answer.headline, *answer.found],
        "Meaning:": answer.meaning,
        "Trust:": answer.trust,
        "Next:": [answer.step.why],
    }
    console.print()
    for label, sentences in parts.items():
        if sentences:
            console.print(_labelled(label, " ".join(sentences)))
    if answer.step.command:
        console.print(Text(f"  {printable(answer.step.command)}"), soft_wrap=True)
    console.print()
    ci = f"{level(analysis.design.alpha)} CI"
    print_table(rates_grid(analysis), console, f"{rates_title(analysis.design)} ({ci})")
    if len(gaps := gaps_table(analysis)):
        console.print()
        print_table(gaps, console, f"Tier gaps in points ({ci})")
    for warning in analysis.warnings:
        console.print(_labelled("Warning:", warning, "bold yellow"))


def print_flips(flips: Flips, earlier: StoredRun, run: ActiveRun) -> None:
    judge = "{judge_model}, {judge_prompt} version {judge_version}".format_map(earlier.record.facts)
    run.tell(
        f"Against run {earlier.run_id} ({judge}): {len(flips.verdicts)} verdicts flipped (flips.csv) "
        f"and {len(flips.conclusions)} conclusions changed."
    )
    if len(flips.conclusions):
        print_table(flips.conclusions.drop(columns="earlier_run"), Console())


def print_table(frame: pd.DataFrame, console: Console, title: str = "") -> None:
    if title:
        console.print(Text(one_line(title), style="bold"))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column, dtype in frame.dtypes.items():
        table.add_column(
            Text(one_line(column)),
            justify="right" if pd.api.types.is_numeric_dtype(dtype) else "left",
            overflow="fold",
            no_wrap=column == "conclusion",
        )
    for row in frame.itertuples(index=False, name=None):
        values = zip(frame.columns, row, strict=True)
        table.add_row(*(Text(any_value(str(column), value)) for column, value in values))
    console.print(table)


def _labelled(label: str, text: str, style: str = "bold") -> Text:
    return Text.assemble((label, style), " ", one_line(text))
