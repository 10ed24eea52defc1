"""Put analyze runs side by side."""

from pathlib import Path

import pandas as pd

from afml.console import say
from afml.errors import AfmlError
from afml.report.formats import level
from afml.report.pages.comparison import gap_tables, spread_table, write_comparison
from afml.report.terminal import print_parts, print_table
from afml.report.text.comparison import answer_of
from afml.runs.compare import TABLES, Comparison, compare_runs
from afml.runs.metrics import comparison_metrics
from afml.runs.publish import ResultFolder
from afml.runs.results import Compared
from afml.runs.select import named_runs
from afml.settings.options import CompareSettings
from afml.tracking.run import start_run
from afml.tracking.store import Store
from afml.tracking.stored import StoredRun

LATEST = 20


def compare(settings: CompareSettings, store: Store) -> Compared:
    """Say which runs have a gap, and test whether the gaps differ, grow with a level or vary by category."""
    folder = ResultFolder(settings, store, "compare")
    found = {reference: named_runs(store, [reference], "analyze") for reference in settings.run}
    runs = list({run.run_id: run for its in found.values() for run in its}.values()) or _latest(store)
    folders = {
        its[0].run_id: Path(name).resolve().name
        for name, its in found.items()
        if len(its) == 1 and Path(name).is_dir()
    }
    comparison = compare_runs(runs, folders, settings)
    answer = answer_of(comparison)
    with start_run(
        store, "compare", settings, {}, [each.run_id for each in runs], list(comparison.designs)
    ) as run:
        for name in TABLES:
            run.write_table(name, getattr(comparison, name))
        run.write_table("warnings", pd.DataFrame({"warning": comparison.warnings}, dtype=str), if_empty=False)
        write_comparison(run.folder, comparison, answer)
        run.record.findings += [" ".join(answer), *comparison.warnings]
        run.metrics |= dict(comparison_metrics(comparison.heterogeneity, comparison.trends))
        _print(comparison, answer)
    compared = run.result(Compared)
    folder.publish(compared)
    return compared


def _print(comparison: Comparison, answer: list[str]) -> None:
    print_parts([("Found", " ".join(answer))])
    for condition, table in gap_tables(comparison).items():
        title = f"Tier gaps under {condition}, in points ({level(comparison.alpha)} CI)"
        print_table(table.drop(columns="warnings", errors="ignore"), title)
    if len(spread := spread_table(comparison)):
        print_table(spread, "Spread over seeds, in points")
    warned = comparison.gaps.loc[comparison.gaps["warnings"] != "", "label"].unique()
    own = [f"The page has warnings on: {'; '.join(warned)}."] if len(warned) else []
    print_parts([("Warning", warning) for warning in [*comparison.warnings, *own]], "bold yellow")
    say(f"Settings that differ: {', '.join(comparison.differing.columns[1:]) or 'none'}.")


def _latest(store: Store) -> list[StoredRun]:
    runs = [run for run in store.recent("analyze") if run.status == "FINISHED"][:LATEST]
    if not runs:
        raise AfmlError("There is no finished analyze run to compare. Run `afml run` first.")
    say(f"Comparing the latest {len(runs)} finished analyze runs.")
    return runs[::-1]
