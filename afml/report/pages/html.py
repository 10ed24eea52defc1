"""Write the self-contained pages, and the figures that they embed."""

import base64
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from afml.report.context import Context
from afml.report.figures.canvas import paper_style, save, warn_of_fonts
from afml.report.figures.diagrams import design_figure, examples_figure
from afml.report.figures.plots import rates_figure, tag_figure, tier_trend_figure
from afml.report.pages import transcripts
from afml.report.pages.latex import write_latex
from afml.report.tables import (
    comprehension_table,
    gaps_table,
    quality_tables,
    rates_grid,
    result_tables,
    trends_table,
)
from afml.report.text.answer import Answer
from afml.report.text.checks import checks
from afml.report.text.methods import methods
from afml.stats.results import Analysis

PAGES = Environment(
    loader=PackageLoader("afml.report", "pages"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_report(
    folder: Path, analysis: Analysis, trials: pd.DataFrame, context: Context, answer: Answer
) -> None:
    """Write figures/, latex/, report.html and, where the trials have text, transcripts.html."""
    folder.mkdir(parents=True, exist_ok=True)
    # zlib releases the interpreter's lock, so the transcripts compress while the figures are drawn.
    with ThreadPoolExecutor(1) as pool, paper_style():
        browser = pool.submit(_write_transcripts, folder, analysis, trials.copy(deep=False), context)
        warn_of_fonts([context.subject, *analysis.design.tiers, *analysis.design.roles])
        figures = {
            "design": design_figure(analysis, context),
            "examples": examples_figure(analysis, trials, context),
            "rates": rates_figure(analysis, context.subject),
            "tag_vs_judge": tag_figure(analysis, context.subject),
            "trends": tier_trend_figure(analysis, context.subject),
        }
        write_page(
            folder / "report.html",
            answer=answer,
            gaps=gaps_table(analysis),
            context=context,
            analysis=analysis,
            outcome=analysis.design.outcome,
            checks=checks(analysis, context),
            images={name: embed(f, folder / "figures", name) for name, f in figures.items() if f},
            results=result_tables(analysis, context),
            quality=quality_tables(analysis),
            methods=methods(analysis, trials, context),
            has_text=transcripts.has_text(trials),
        )
        browser.result()
    tables = {
        "rates": rates_grid(analysis),
        "gaps": gaps_table(analysis, with_reasons=False),
        "comprehension": comprehension_table(analysis),
        "trends": trends_table(analysis),
    }
    write_latex(folder, tables, context.subject)


def _write_transcripts(folder: Path, analysis: Analysis, trials: pd.DataFrame, context: Context) -> None:
    if not transcripts.has_text(trials):
        return
    index = transcripts.index(trials, analysis.design, context)
    write_page(folder / "transcripts.html", context=context, index=index, chunks=transcripts.chunks(trials))


def embed(figure: Figure, folder: Path, name: str) -> str:
    """Save the figure, and return it as an address that works where relative ones do not."""
    return "data:image/png;base64," + base64.b64encode(save(figure, folder, name).read_bytes()).decode()


def write_page(path: Path, **values: object) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="\n") as page:
        page.writelines(PAGES.get_template(path.name).generate(values))
