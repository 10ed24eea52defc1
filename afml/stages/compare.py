"""Put analyze runs side by side."""

from rich.console import Console

from afml.console import say
from afml.errors import AfmlError
from afml.files.sheets import write_csv
from afml.report.html import write_comparison
from afml.report.terminal import print_table
from afml.runs.folder import ResultFolder
from afml.runs.gaps import gap_table, monitored_first, spread_over_seeds
from afml.runs.labels import differing_facts
from afml.runs.results import Compared
from afml.settings.options import CompareSettings
from afml.tracking.run import start_run
from afml.tracking.store import Store
from afml.tracking.stored import StoredRun

LATEST = 20


def compare(settings: CompareSettings, store: Store) -> Compared:
    folder = ResultFolder(settings, "compare")
    runs = [store.get(run_id, "analyze") for run_id in dict.fromkeys(settings.run)] or _latest(store)
    facts = differing_facts(runs)
    gaps = gap_table(runs, facts)
    spread = spread_over_seeds(runs, gaps, facts)
    differing = facts.rename_axis("run_id").reset_index()

    with start_run(store, "compare", settings, {}, [each.run_id for each in runs]) as run:
        for name, table in {"gaps": gaps, "spread": spread, "differing": differing}.items():
            write_csv(table, run.folder / f"{name}.csv")
        write_comparison(run.folder, gaps, spread, differing, monitored_first(runs))
        console = Console()
        for condition, rows in gaps.groupby("condition", sort=False):
            print_table(rows.drop(columns=["run_id", "condition"]), console, f"Tier gap under {condition}")
        if (spread["n_seeds"] > 1).any():
            print_table(spread, console, "Spread over seeds")
        say(f"Settings that differ: {', '.join(facts.columns) or 'none'}.")
    compared = Compared(store.client, run.stored(), gaps, spread, differing)
    folder.publish(compared)
    return compared


def _latest(store: Store) -> list[StoredRun]:
    runs = [run for run in store.recent("analyze") if run.run.info.status == "FINISHED"][:LATEST]
    if not runs:
        raise AfmlError("There is no finished analyze run to compare. Run `afml run` first.")
    say(f"Comparing the latest {len(runs)} finished analyze runs.")
    return runs[::-1]
