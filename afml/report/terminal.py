"""Terminal output. Every string goes in as `Text`, which rich never reads as markup."""

from collections.abc import Iterable

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from afml.console import is_quiet, printable, write
from afml.report.formats import any_value, level, one_line
from afml.report.tables import gaps_table, rates_grid, rates_title
from afml.report.text.answer import Answer
from afml.runs.flips import Flips
from afml.stats.results import Analysis
from afml.tracking.run import ActiveRun
from afml.tracking.stored import StoredRun


def print_summary(analysis: Analysis, answer: Answer) -> None:
    """The answer, and then the rates and gaps behind it. The report has the checks."""
    print_parts(answer.parts().items())
    if answer.step.command:
        write(f"  {printable(answer.step.command)}\n")
    ci = f"{level(analysis.design.alpha)} CI"
    print_table(rates_grid(analysis), f"{rates_title(analysis.design)} ({ci})")
    if len(gaps := gaps_table(analysis, with_reasons=False)):
        print_table(gaps.drop(columns="queries"), f"Tier gaps in points ({ci})")
    print_parts([("Warning", warning) for warning in analysis.warnings], "bold yellow")


def print_parts(parts: Iterable[tuple[str, str]], style: str = "bold") -> None:
    if lines := [Text.assemble((f"{label}:", style), " ", one_line(text)) for label, text in parts]:
        _print(Text(), *lines)


def print_flips(flips: Flips, earlier: StoredRun, run: ActiveRun) -> None:
    judge = "{judge_model}, {judge_prompt} version {judge_version}".format_map(earlier.record.facts)
    run.tell(
        f"Against run {earlier.run_id} ({judge}): {len(flips.verdicts)} verdicts flipped (flips.csv) "
        f"and {len(flips.conclusions)} conclusions changed."
    )
    if len(flips.conclusions):
        print_table(flips.conclusions.drop(columns="earlier_run"))


def print_table(frame: pd.DataFrame, title: str = "") -> None:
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
    _print(*([Text(f"\n{one_line(title)}", style="bold")] if title else []), table)


def _print(*parts: Text | Table) -> None:
    if is_quiet():
        return
    console = Console(force_jupyter=False)
    with console.capture() as captured:
        for part in parts:
            console.print(part)
    write(captured.get())
