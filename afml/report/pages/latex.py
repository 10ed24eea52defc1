"""The main tables as LaTeX, for a paper that loads booktabs."""

from pathlib import Path

import pandas as pd

from afml.report.formats import one_line

ESCAPES = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "−": "$-$", "–": "--", "[": "{[}", "*": "{*}"}
)
MOST_COLUMNS = 7
"""A table with more is set small, to fit a page."""


def write_latex(folder: Path, tables: dict[str, pd.DataFrame], subject: str) -> None:
    """Each table is one tabular, to \\input within a table of the user's own. `subject` stands below it."""
    for name, table in tables.items():
        if table.empty:
            continue
        header, *rows = (
            " & ".join(one_line(value).translate(ESCAPES) for value in row) + r" \\"
            for row in [table.columns, *table.itertuples(index=False)]
        )
        start = r"\begin{tabular}{" + "l" * len(table.columns) + "}"
        below = rf"\multicolumn{{{len(table.columns)}}}{{p{{0.5\linewidth}}}}"
        note = rf"{below}{{\footnotesize {one_line(subject).translate(ESCAPES)}}}"
        ending = [r"\bottomrule", *([note] if subject else []), r"\end{tabular}"]
        lines = [start, r"\toprule", header, r"\midrule", *rows, *ending]
        if len(table.columns) > MOST_COLUMNS:
            lines = [r"{\scriptsize\setlength{\tabcolsep}{2pt}", *lines, "}"]
        (folder / "latex").mkdir(parents=True, exist_ok=True)
        (folder / "latex" / f"{name}.tex").write_text("\n".join([*lines, ""]), encoding="utf-8")
