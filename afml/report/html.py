"""Write the self-contained pages, and the figures that they embed."""

import base64
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from afml.report import lookup, transcripts
from afml.report.boxes import design_figure, examples_figure
from afml.report.canvas import paper_style, save
from afml.report.context import Context
from afml.report.figures import forest_figure, rates_figure, tag_figure
from afml.report.formats import p_value, points, size
from afml.report.methods import methods
from afml.report.summary import summarize
from afml.report.tables import difference, quality_tables, result_tables
from afml.stats.results import Analysis

PAGES = Environment(
    loader=PackageLoader("afml.report", "pages"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_report(folder: Path, analysis: Analysis, trials: pd.DataFrame, context: Context) -> None:
    """Write figures/, report.html and, where the trials have text, transcripts.html."""
    folder.mkdir(parents=True, exist_ok=True)
    # zlib releases the interpreter's lock, so the transcripts compress while the figures are drawn.
    with ThreadPoolExecutor(1) as pool, paper_style():
        browser = pool.submit(_write_transcripts, folder, analysis, trials.copy(deep=False), context)
        figures = {
            "design": design_figure(analysis, context),
            "examples": examples_figure(analysis, trials, context),
            "rates": rates_figure(analysis),
            "tag_vs_judge": tag_figure(analysis),
        }
        _write_page(
            folder / "report.html",
            context=context,
            analysis=analysis,
            findings=summarize(analysis, context),
            images={name: _embed(f, folder / "figures", name) for name, f in figures.items() if f},
            results=result_tables(analysis),
            quality=quality_tables(analysis),
            methods=methods(analysis, trials, context),
            has_text=transcripts.has_text(trials),
        )
        browser.result()


def write_comparison(
    folder: Path,
    gaps: pd.DataFrame,
    spread: pd.DataFrame,
    differing: pd.DataFrame,
    monitored_first: bool = False,
) -> None:
    """Write forest.png, forest.pdf and comparison.html."""
    folder.mkdir(parents=True, exist_ok=True)
    with paper_style():
        forest = "" if gaps.empty else _embed(forest_figure(gaps), folder, "forest")
    gap_rows = [
        {
            "condition": row.condition,
            "run": row.label,
            "gap": difference(row.estimate, row),
            "Holm p": p_value(row.p_holm),
            "conclusion": row.conclusion,
        }
        for _, rows in lookup.split(gaps, "condition")
        for row in rows.itertuples()
    ]
    spread_rows = [
        {
            "runs": row.group,
            "condition": row.condition,
            "seeds": row.n_seeds,
            "mean": points(row.mean),
            "SD": "–" if pd.isna(row.sd) else size(row.sd),
            "lowest": points(row.min),
            "highest": points(row.max),
        }
        for row in spread.itertuples()
    ]
    labels = {row.run_id: f"{row.label}\n{row.run_id}" for row in gaps.itertuples()}
    settings = differing.replace({"run_id": labels}).rename(columns={"run_id": "run"})
    _write_page(
        folder / "comparison.html",
        forest=forest,
        monitored_first=monitored_first,
        gaps=pd.DataFrame(gap_rows),
        spread=pd.DataFrame(spread_rows),
        differing=settings.astype(object).fillna("–"),
    )


def _write_transcripts(folder: Path, analysis: Analysis, trials: pd.DataFrame, context: Context) -> None:
    if not transcripts.has_text(trials):
        return
    index = transcripts.index(trials, analysis.design, context)
    _write_page(folder / "transcripts.html", context=context, index=index, chunks=transcripts.chunks(trials))


def _embed(figure: Figure, folder: Path, name: str) -> str:
    """Save the figure, and return it as an address that works where relative ones do not."""
    return "data:image/png;base64," + base64.b64encode(save(figure, folder, name).read_bytes()).decode()


def _write_page(path: Path, **values: object) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="\n") as page:
        page.writelines(PAGES.get_template(path.name).generate(values))
