"""The page of a comparison, with its tables and figures."""

from itertools import chain
from pathlib import Path

import pandas as pd

from afml.report import lookup
from afml.report.figures.canvas import paper_style, warn_of_fonts
from afml.report.figures.comparison import category_figure, forest_figure, model_trend_figure
from afml.report.formats import p_value, plain_number, points, size, whole_points
from afml.report.pages.html import embed, write_page
from afml.report.pages.latex import write_latex
from afml.report.tables import difference, tested
from afml.report.text.comparison import expected, noun
from afml.runs.compare import Comparison

LISTED_RUNS = 5
"""With more runs than this, the pairs are a matrix."""
MATRIX_COLUMNS = 15
MARKS = {"different": "*", "equivalent": "=", "inconclusive": ""}


def write_comparison(folder: Path, comparison: Comparison, answer: list[str]) -> None:
    """Write comparison.html, its figures, and its main tables as LaTeX."""
    folder.mkdir(parents=True, exist_ok=True)
    gaps, by_condition = gap_tables(comparison), comparison.sorted_gaps
    trends = pd.DataFrame(
        {"condition": row.condition, "over": row.over, **tested(row, "change")}
        for row in comparison.trends.itertuples()
    )
    categories, pairs = _category_tables(comparison), _pair_tables(comparison)
    plain = {name: table.drop(columns="warnings", errors="ignore") for name, table in gaps.items()}
    write_latex(folder, {"gaps": _stacked(plain), "differences": _stacked(pairs)}, "")
    write_latex(folder, {"trends": trends}, "; ".join(dict.fromkeys(chain(*comparison.trend_labels))))
    with paper_style():
        warn_of_fonts([*comparison.designs, *by_condition, *comparison.category_gaps["category"].unique()])
        figures = {
            "forest": forest_figure(by_condition, comparison.alpha),
            "trends": model_trend_figure(comparison),
            "categories": category_figure(by_condition, comparison.category_gaps, comparison.alpha),
        }
        images = {name: embed(figure, folder, name) for name, figure in figures.items() if figure}
    labels = {row.run_id: f"{row.label}\n{row.run_id}" for row in comparison.gaps.itertuples()}
    settings = comparison.differing.replace({"run_id": labels}).rename(columns={"run_id": "run"})
    write_page(
        folder / "comparison.html",
        comparison=comparison,
        answer=answer,
        noun=noun(comparison),
        measured=" or ".join(dict.fromkeys(design.outcome.noun for design in comparison.designs.values())),
        expected=expected(comparison),
        images=images,
        gaps=gaps,
        heterogeneity=_heterogeneity_table(comparison),
        trends=trends,
        categories=categories,
        pairs=pairs,
        is_matrix=len(comparison.designs) > LISTED_RUNS,
        tally=comparison.differences["conclusion"].value_counts().to_dict(),
        spread=spread_table(comparison),
        differing=settings.astype(object).fillna("–"),
    )


def gap_tables(comparison: Comparison) -> dict[str, pd.DataFrame]:
    """For each condition, the runs by their gap."""
    tables = {}
    for condition, gaps in comparison.sorted_gaps.items():
        table = pd.DataFrame(
            {
                noun(comparison): row.label,
                "level": "" if pd.isna(row.level) else plain_number(row.level),
                **tested(row, "gap"),
                "warnings": row.warnings,
            }
            for row in gaps.itertuples()
        )
        tables[condition] = table.loc[:, (table != "").any()]
    return tables


def spread_table(comparison: Comparison) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "runs": row.group,
            "condition": row.condition,
            "seeds": row.n_seeds,
            "mean": points(row.mean),
            "SD": size(row.sd),
            "lowest": points(row.min),
            "highest": points(row.max),
        }
        for row in comparison.spread.itertuples()
        if row.n_seeds > 1
    )


def _heterogeneity_table(comparison: Comparison) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "condition": row.condition,
            f"{noun(comparison)}s": row.n_runs,
            "shared queries": f"{row.n_queries:,}",
            "p": p_value(row.p),
            "Holm p": p_value(row.p_holm),
        }
        for row in comparison.heterogeneity.itertuples()
    )


def _category_tables(comparison: Comparison) -> dict[str, pd.DataFrame]:
    """For each condition, whether each run's gap varies, and where it is highest and lowest."""
    tables = {}
    for condition, gaps in comparison.sorted_gaps.items():
        of_runs = dict(
            lookup.split(lookup.where(comparison.category_gaps, condition=condition).dropna(), "label")
        )
        rows = []
        for label in filter(of_runs.__contains__, gaps["label"]):
            ranked = list(of_runs[label].sort_values("estimate").itertuples())
            ends = {"highest": ranked[-1], "lowest": ranked[0]}
            named = {name: f"{row.category}: {difference(row.estimate, row)}" for name, row in ends.items()}
            rows.append({noun(comparison): label, **named, "Holm p": p_value(ranked[0].p_holm_categories)})
        if rows:
            tables[condition] = pd.DataFrame(rows)
    return tables


def _pair_tables(comparison: Comparison) -> dict[str, pd.DataFrame]:
    tables, gaps = {}, comparison.sorted_gaps
    for condition, rows in lookup.split(comparison.differences, "condition"):
        if len(comparison.designs) <= LISTED_RUNS:
            listed = (
                {"a − b": f"{row.a} − {row.b}", **tested(row, "difference")} for row in rows.itertuples()
            )
            tables[condition] = pd.DataFrame(listed)
            continue
        ranked = gaps[condition]["label"] if condition in gaps else []
        matrix = _matrix(rows, list(dict.fromkeys([*ranked, *rows["a"], *rows["b"]])), noun(comparison))
        for start in range(0, len(matrix) - 1, MATRIX_COLUMNS):
            part = matrix.iloc[start:, [0, *range(1 + start, min(1 + start + MATRIX_COLUMNS, len(matrix)))]]
            tables[f"{condition}, from {start + 1}" if start else condition] = part
    return tables


def _matrix(pairs: pd.DataFrame, labels: list[str], title: str) -> pd.DataFrame:
    """Below the diagonal, the column's gap minus the row's in whole points."""
    number = {label: place for place, label in enumerate(labels)}
    cells = [[""] * len(labels) for _ in labels]
    for pair in pairs.itertuples():
        column, row = sorted([number[pair.a], number[pair.b]])
        value = pair.estimate if number[pair.a] == column else -pair.estimate
        whole = "–" if pd.isna(pair.p + value) else whole_points(value)
        cells[row][column] = whole + MARKS[pair.conclusion]
    matrix = pd.DataFrame(cells, columns=[str(place + 1) for place in number.values()])
    matrix.insert(0, title, [f"{place + 1}. {label}" for label, place in number.items()])
    return matrix


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """One table for a paper, which names the condition where there are several."""
    if len(tables) < 2:
        return next(iter(tables.values()), pd.DataFrame())
    return pd.concat(tables, names=["condition"]).reset_index(0).fillna("")
