"""The run that `mlflow run` makes for a command that has no run of its own, such as `sweep`."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from afml.errors import AfmlError
from afml.tracking.logging import describe, rename
from afml.tracking.run import launched
from afml.tracking.store import Store
from afml.tracking.stored import StoredRun
from afml.tracking.story import run_name


def with_story(command: Callable[[Any, Store], Any], settings: Any, store: Store) -> Any:
    """Run the command, and leave the launched run a name and how it ended."""
    try:
        result = command(settings, store)
    except BaseException as error:
        with suppress(AfmlError):  # the store may be what failed
            _tell(store, [f"This run stopped: {str(error) or type(error).__name__}"], [])
        raise
    if isinstance(result, StoredRun):
        _tell(store, result.record.findings, [result.run_id])
    else:
        _tell(store, [f"afml {store.command} has finished."], [])
    return result


def _tell(store: Store, sentences: list[str], made: list[str]) -> None:
    run = launched(store, store.command)
    if run and "stage" not in run.data.tags:
        rename(store, run, run_name(store.command, {}, run.info.run_id, is_repeat=False))
        describe(store, run.info.run_id, sentences, made)
