"""A run outside its store: what MLflow knows of it, read from a folder or loaded into another store."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param, Run, RunData, RunInfo, RunTag
from pydantic import BaseModel

from afml.secrets import MASK, scrub
from afml.tracking.client import NotFound
from afml.tracking.logging import describe, log
from afml.tracking.store import Store
from afml.tracking.stored import COMMAND_TAG, StoredRun
from afml.tracking.view import CONDITIONS_TAG

IMPORTED_TAG = "afml.imported_from"
# The other tags name a user, a machine, or things of the store that is left behind.
TRAVELLING = (
    *("stage", "afml.format", COMMAND_TAG, "mlflow.runName", "mlflow.source.git.commit", "dirty"),
    *(CONDITIONS_TAG, "subject", "conclusion", "error"),
)


class Logged(BaseModel):
    status: str
    start_time: int
    end_time: int | None
    params: dict[str, str]
    metrics: dict[str, float]
    tags: dict[str, str]

    @classmethod
    def of(cls, stored: StoredRun) -> "Logged":
        info, data = stored.run.info, stored.run.data
        return cls(
            status=info.status,
            start_time=info.start_time,
            end_time=info.end_time,
            params=scrub({name: _without_secret(name, data.params) for name in data.params}),
            metrics=data.metrics,
            tags={name: value for name, value in data.tags.items() if name in TRAVELLING},
        )


def _without_secret(name: str, params: Mapping[str, str]) -> str:
    """`mlflow run` logs its -P values as they were typed, and afml its own beside them."""
    resolved = params.get(f"resolved_{name}", "")
    return resolved if MASK in resolved else params[name]


class FolderClient:
    """Stands in for MLflow's client, for runs whose artifacts lie in folders."""

    uri = "the folder"

    def __init__(self) -> None:
        self.runs: dict[str, Run] = {}
        self.files: dict[str, Collection[str]] = {}

    def may_read(self, run_id: str, name: str) -> bool:
        """Only the files that were found as afml wrote them."""
        return name in self.files[run_id]

    def add(self, run_id: str, logged: Logged, folder: Path, files: Collection[str]) -> StoredRun:
        info = RunInfo(
            run_id, "", "", logged.status, logged.start_time, logged.end_time, "active", folder.as_uri()
        )
        data = RunData(
            [Metric(name, value, 0, 0) for name, value in logged.metrics.items()],
            [Param(*item) for item in logged.params.items()],
            [RunTag(*item) for item in logged.tags.items()],
        )
        self.runs[run_id], self.files[run_id] = Run(info, data), files
        return StoredRun(self, self.runs[run_id])

    def get_run(self, run_id: str) -> Run:
        if run_id not in self.runs:
            raise NotFound(run_id)
        return self.runs[run_id]


def find_copy(store: Store, run_id: str, content: str) -> StoredRun | None:
    """The run itself where this is its own store, or what an earlier import made of the same `content`."""
    try:
        own = store.get(run_id)
        if not own.is_deleted and own.has(f"{own.stage}.json"):
            return own
    except NotFound:
        pass
    copies = store.tagged(IMPORTED_TAG, f"{run_id} {content}")
    return next((each for each in copies if each.status != "RUNNING"), None)


def copy_in(
    store: Store, run: StoredRun, content: str, files: Mapping[str, Path], new_ids: Mapping[str, str]
) -> StoredRun:
    """MLflow gives it a new id, so its record is pointed at the new ids of the runs that it was made from."""
    logged, client = Logged.of(run), store.client
    upstream = [new_ids[each] for each in run.record.upstream if each in new_ids]
    tags: dict[str, Any] = logged.tags | {IMPORTED_TAG: f"{run.run_id} {content}"}
    if upstream:
        tags["upstream_run_id"] = ",".join(upstream)
    run_id = client.create_run(store.experiment, logged.start_time, tags).info.run_id
    log(store, run_id, logged.params, logged.metrics)
    for name, path in files.items():
        client.log_artifact(run_id, str(path), name.rpartition("/")[0] or None)
    record = run.record.model_copy(update={"upstream": upstream})
    client.log_text(run_id, record.model_dump_json(indent=2), f"{run.stage}.json")
    origin = f"Loaded from a result folder, where it is run {run.run_id}."
    describe(store, run_id, [*record.findings, origin], upstream, run.stage)
    client.set_terminated(run_id, logged.status, logged.end_time)
    return store.get(run_id)
