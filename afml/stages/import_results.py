"""Load a result folder into the store."""

from pathlib import Path

from afml.console import say
from afml.runs.folder import import_folder, read_folder
from afml.settings.options import ImportResultsSettings
from afml.tracking.store import Store
from afml.tracking.stored import StoredRun


def import_results(settings: ImportResultsSettings, store: Store) -> StoredRun:
    """Returns the last of its runs."""
    *_, last = runs = list(import_folder(store, read_folder(Path(settings.folder))).values())
    say(f"The store holds the {len(runs)} runs of {settings.folder}, which `afml ui` shows.")
    say(f"run id: {last.run_id}")
    return last
