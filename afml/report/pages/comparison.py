"""What `compare` found, in sentences and as a page."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from afml.records.outcome import Outcome
from afml.report import lookup
from afml.report.figures.canvas import paper_style
from afml.report.figures.plots import forest_figure
from afml.report.formats import count, estimated, p_value, points, size
from afml.report.pages.html import embed, write_page
from afml.report.pages.latex import write_latex
from afml.report.tables import difference
from afml.stats.results import Design

NAMED = 8


@dataclass(frozen=True)
class Comparison:
    gaps: pd.DataFrame
    differences: pd.DataFrame
    spread: pd.DataFrame
    differing: pd.DataFrame
    warnings: list[str]
    designs: list[Design]
    margin: float
    alpha: float

    @property
    def noun(self) -> str:
        return " or ".join(dict.fromkeys(design.outcome.noun for design in self.designs))

    @property
    def expected(self) -> Outcome | None:
        """The outcome that all runs have, if every gap is the monitored tier minus the other."""
        outcomes = {(design.outcome.name, design.outcome.expect) for design in self.designs}
        is_first = all(len(each.tiers) <= 2 and each.monitored == each.tiers[0] for each in self.designs)
        return self.designs[0].outcome if is_first and len(outcomes) == 1 else None

    def findings(self) -> list[str]:
        rows = self.differences
        if rows.empty:
            return ["No two runs have a tier gap in common, so none was tested against another."]
        found = rows["conclusion"].value_counts()
        sentences = [
            f"Of {count(len(rows), 'comparison')} between two runs' gaps: "
            f"{found.get('different', 0)} different, "
            f"{found.get('equivalent', 0)} equivalent within {100 * self.margin:g} points, "
            f"and {found.get('inconclusive', 0)} inconclusive."
        ]
        for row in lookup.where(rows, conclusion="different").nsmallest(NAMED, "p").itertuples():
            sentences.append(
                f"Under {row.condition}, the gap of {row.a} minus that of {row.b} "
                f"is {estimated(row, self.alpha)}."
            )
        return sentences


def write_comparison(folder: Path, comparison: Comparison) -> None:
    """Write comparison.html, the forest plot and the differences as LaTeX."""
    gaps, spread, differing = comparison.gaps, comparison.spread, comparison.differing
    differences = pd.DataFrame(
        {
            "condition": row.condition,
            "a − b": f"{row.a} − {row.b}",
            "shared queries": f"{row.n_queries:,}",
            "difference": difference(row.estimate, row),
            "Holm p": p_value(row.p_holm),
            "conclusion": row.conclusion,
        }
        for row in comparison.differences.itertuples()
    )
    write_latex(folder, {"differences": differences})
    folder.mkdir(parents=True, exist_ok=True)
    with paper_style():
        forest = "" if gaps.empty else embed(forest_figure(gaps), folder, "forest")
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
            "SD": size(row.sd),
            "lowest": points(row.min),
            "highest": points(row.max),
        }
        for row in spread.itertuples()
        if row.n_seeds > 1
    ]
    labels = {row.run_id: f"{row.label}\n{row.run_id}" for row in gaps.itertuples()}
    settings = differing.replace({"run_id": labels}).rename(columns={"run_id": "run"})
    write_page(
        folder / "comparison.html",
        forest=forest,
        comparison=comparison,
        differences=differences,
        gaps=pd.DataFrame(gap_rows),
        spread=pd.DataFrame(spread_rows),
        differing=settings.astype(object).fillna("–"),
    )
