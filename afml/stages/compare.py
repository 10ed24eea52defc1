"""Put analyze runs side by side."""

from rich.console import Console

from afml.console import say
from afml.errors import AfmlError
from afml.files.sheets import write_csv
from afml.report.pages.comparison import Comparison, write_comparison
from afml.report.terminal import print_table
from afml.runs.compare import (
    caveats,
    difference_table,
    differing_facts,
    distinct_labels,
    gap_table,
    spread_over_seeds,
)
from afml.runs.formats import read_findings
from afml.runs.publish import ResultFolder
from afml.runs.results import Compared
from afml.runs.select import named_runs
from afml.settings.options import CompareSettings
from afml.tracking.run import start_run
from afml.tracking.store import Store
from afml.tracking.stored import StoredRun

LATEST = 20


def compare(settings: CompareSettings, store: Store) -> Compared:
    folder = ResultFolder(settings, store, "compare")
    named = {run.run_id: run for run in named_runs(store, settings.run, "analyze")}
    runs = list(named.values()) or _latest(store)
    facts = differing_facts(runs)
    labels = distinct_labels(facts)
    gaps = gap_table(runs, labels)
    differences, same = difference_table(runs, labels, settings)
    comparison = Comparison(
        gaps,
        differences,
        spread_over_seeds(runs, gaps, facts),
        facts.rename_axis("run_id").reset_index(),
        list(caveats(facts, differences, same, labels)),
        [read_findings(run).design for run in runs],
        settings.margin,
        settings.alpha,
    )
    tables = {name: getattr(comparison, name) for name in ("gaps", "spread", "differing", "differences")}
    with start_run(store, "compare", settings, {}, [each.run_id for each in runs]) as run:
        for name, table in tables.items():
            write_csv(table, run.folder / f"{name}.csv")
        write_comparison(run.folder, comparison)
        for sentence in [*comparison.findings(), *comparison.warnings]:
            run.tell(sentence)
        console = Console()
        for condition, rows in gaps.groupby("condition", sort=False):
            print_table(rows.drop(columns=["run_id", "condition"]), console, f"Tier gap under {condition}")
        if (comparison.spread["n_seeds"] > 1).any():
            print_table(comparison.spread, console, "Spread over seeds")
        say(f"Settings that differ: {', '.join(facts.columns) or 'none'}.")
    compared = run.result(Compared, **tables, warnings=comparison.warnings)
    folder.publish(compared)
    return compared


def _latest(store: Store) -> list[StoredRun]:
    runs = [run for run in store.recent("analyze") if run.status == "FINISHED"][:LATEST]
    if not runs:
        raise AfmlError("There is no finished analyze run to compare. Run `afml run` first.")
    say(f"Comparing the latest {len(runs)} finished analyze runs.")
    return runs[::-1]
