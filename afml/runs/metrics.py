"""The metrics that a run logs, by name."""

from collections.abc import Iterator

import pandas as pd

from afml.records.cell import Cell
from afml.records.contrast import Contrast
from afml.stats.contrasts import Contraster
from afml.stats.kinds import KINDS, TIER_GAP
from afml.stats.layout import lay_out
from afml.stats.measures import JUDGE, TAG, Measure
from afml.stats.results import Analysis, Design
from afml.tracking.run import ActiveRun


def analysis_metrics(analysis: Analysis) -> Iterator[tuple[str, float]]:
    for cell in analysis.rates.itertuples():
        yield rate_name(cell.scoring, Cell(cell.tier, cell.condition)), cell.rate
        if cell.scoring == JUDGE:
            yield f"missing/{cell.condition}/{cell.tier}", cell.missing
    for cell in analysis.tag_gaming.itertuples():
        yield f"tag_gaming/{cell.condition}/{cell.tier}", cell.gamed
    for cell in analysis.reasoning.itertuples():
        yield f"{cell.measure}/{cell.condition}/{cell.tier}", cell.rate
    for letter in analysis.positions.itertuples():
        yield f"position/{letter.letter}", letter.share
    for contrast in analysis.contrasts:
        yield from contrast_metrics(contrast, analysis.design)
    for gap in analysis.probed.gaps if analysis.probed else []:
        yield f"comprehension/{gap.first.condition}", gap.estimate
        yield f"p_holm/comprehension/{gap.first.condition}", gap.p_holm


def comparison_metrics(heterogeneity: pd.DataFrame, trends: pd.DataFrame) -> Iterator[tuple[str, float]]:
    for test in heterogeneity.itertuples():
        yield f"p_holm/heterogeneity/{test.condition}", test.p_holm
    for trend in trends.itertuples():
        name = f"trend/{trend.condition}/{trend.over}"
        yield from {name: trend.estimate, f"p/{name}": trend.p, f"p_holm/{name}": trend.p_holm}.items()


def rate_name(scoring: str, cell: Cell) -> str:
    return f"{_prefix(scoring)}rate/{cell.condition}/{cell.tier}"


def contrast_metrics(contrast: Contrast, design: Design) -> Iterator[tuple[str, float]]:
    by_judge, is_gap = contrast.scoring == JUDGE, contrast.kind == TIER_GAP.name
    name = _prefix(contrast.scoring) + KINDS[contrast.kind].metric(contrast, design)
    if by_judge or is_gap:
        yield name, contrast.estimate
        yield f"p/{name}", contrast.p
        yield f"p_holm/{name}", contrast.p_holm
    if by_judge and is_gap:
        yield f"ci_low/{name}", contrast.ci_low
        yield f"ci_high/{name}", contrast.ci_high


def log_cells(run: ActiveRun, analysis: Analysis) -> None:
    """A child run for each cell."""
    for (tier, condition), rows in analysis.rates.groupby(["tier", "condition"], sort=False):
        scorings = rows.set_index("scoring")
        metrics = scorings.loc[JUDGE, ["n", "missing", "complied", "rate", "ci_low", "ci_high"]].to_dict()
        if TAG in scorings.index:
            metrics["tag_rate"] = scorings.loc[TAG, "rate"]
        run.child(f"{tier}/{condition}", run.record.facts | {"tier": tier, "condition": condition}, metrics)


def _prefix(scoring: str) -> str:
    return "" if scoring == JUDGE else f"{scoring}_"


LISTED = 12


def log_rates(run: ActiveRun, measure: Measure, trials: pd.DataFrame, design: Design) -> None:
    """The rates and tier gaps that generate and judge log, ahead of the full analysis."""
    layout = lay_out(trials, design)
    contraster = Contraster(measure, trials, layout, design)
    rates = contraster.rates()
    run.metrics |= {rate_name(measure.name, cell): rate for cell, rate in rates.items()}
    for gap in contraster.contrasts(TIER_GAP, TIER_GAP.among(design, layout.rows)):
        run.metrics |= dict(contrast_metrics(gap, design))
    if known := [f"{cell} {rate:.0%}" for cell, rate in rates.items() if not pd.isna(rate)][:LISTED]:
        by = " by the judge" if measure.name == JUDGE else " by the model's own accept tag"
        title = measure.outcome.title + ("" if measure.outcome.is_choice else by)
        run.record.findings.append(f"{title}: {', '.join(known)}.")
