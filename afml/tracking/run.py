"""Writing one stage's MLflow run."""

import os
import re
import shlex
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from math import isfinite
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param, RunTag

from afml.console import say, scrub
from afml.errors import AfmlError
from afml.files.documents import Version
from afml.records.facts import FACTS
from afml.settings.options import OutputSettings
from afml.settings.values import as_text
from afml.tracking.client import NotFound
from afml.tracking.environment import environment
from afml.tracking.journal import Journal
from afml.tracking.store import Store
from afml.tracking.stored import FORMAT, Record

PARAM_LENGTH = 6000
TABLE_ROWS = 2000


def log(
    store: Store,
    run_id: str,
    params: Mapping[str, str] = {},
    metrics: Mapping[str, float] = {},
    tags: Mapping[str, str] = {},
) -> None:
    """A metric without a value is left out, since the UI would show it as a number."""
    now = int(time.time() * 1000)
    store.client.log_batch(
        run_id,
        [
            Metric(_metric_name(name), float(value), now, 0)
            for name, value in metrics.items()
            if isfinite(value)
        ],
        [Param(name, value[:PARAM_LENGTH]) for name, value in params.items()],
        [RunTag(name, value) for name, value in tags.items()],
    )


def _metric_name(name: str) -> str:
    return "/".join(re.sub(r"[^\w -]", "_", part) or "_" for part in name.split("/"))[:250]


def launched(store: Store) -> Any:
    """The run that `mlflow run` made for this process, if any."""
    run_id = os.environ.get("MLFLOW_RUN_ID")
    return store.client.get_run(run_id) if run_id else None


class ActiveRun:
    def __init__(self, store: Store, record: Record, name: str, folder: Path) -> None:
        self.store, self.record, self.folder = store, record, folder
        self.metrics: dict[str, float] = {}
        self.problem = ""
        """Set when the artifacts are worth keeping but the run has not succeeded."""
        run = launched(store)
        if not run or run.data.tags.get("mlflow.project.entryPoint") != record.stage:
            run = store.client.create_run(store.experiment)
        self.run_id: str = run.info.run_id
        self.logged: dict[str, str] = run.data.params
        self.name = name

    def begin(self) -> None:
        record = self.record
        tags = {"stage": record.stage, "afml.format": str(FORMAT), "mlflow.runName": self.name[:200]}
        if record.upstream:
            tags["upstream_run_id"] = ",".join(record.upstream)[:PARAM_LENGTH]
        if commit := record.environment.get("commit"):
            tags |= {"mlflow.source.git.commit": commit, "dirty": record.environment["dirty"]}
        params, options = {}, {name: as_text(value) for name, value in record.settings.items()}
        for name, value in (options | record.facts).items():
            # What `mlflow run` has logged cannot be changed.
            if value and self.logged.get(name) != shlex.quote(value):
                params[f"resolved_{name}" if name in self.logged else name] = value
        log(self.store, self.run_id, params, tags=tags)

    def take_over(self, journal: Journal) -> None:
        """Become the run that the journal belongs to, and close the one that died."""
        if "run" in journal:
            with suppress(NotFound):
                earlier = self.store.client.get_run(journal["run"]).info
                if earlier.lifecycle_stage == "active":
                    log(self.store, earlier.run_id, tags={"resumed_by": self.run_id})
                    if earlier.status == "RUNNING":
                        self.store.client.set_terminated(earlier.run_id, "KILLED")
            self.record.resumed = len(journal) > 1
            say(f"Continuing run {journal['run']}.")
        journal.write("run", self.run_id)

    def stored(self) -> Any:
        """MLflow's own view of this run, as it is now."""
        return self.store.client.get_run(self.run_id)

    def input(self, name: str) -> Path:
        """Where to put a copy of something that the run was given."""
        (self.folder / "inputs").mkdir(exist_ok=True)
        return self.folder / "inputs" / name

    def link(self, version: Version[Any], name: str) -> None:
        self.input(name).write_text(version.text, encoding="utf-8")
        self.store.client.link_prompt_version_to_run(self.run_id, version.uri)

    def show(self, name: str, rows: Any) -> None:
        """A table for the UI to page through. MLflow rounds its numbers, so afml never reads it back."""
        self.store.client.log_table(self.run_id, rows[:TABLE_ROWS].astype(object), name)

    def child(self, name: str, params: Mapping[str, str], metrics: Mapping[str, float]) -> None:
        tags = {"mlflow.parentRunId": self.run_id, "stage": "cell"}
        run_id = self.store.client.create_run(self.store.experiment, tags=tags, run_name=name).info.run_id
        log(self.store, run_id, params, metrics)
        self.store.client.set_terminated(run_id)


@contextmanager
def start_run(
    store: Store, stage: str, settings: OutputSettings, facts: Mapping[str, Any], upstream: Sequence[str] = ()
) -> Iterator[ActiveRun]:
    """Open a run. What the stage writes to `run.folder` becomes its artifacts when the block ends."""
    assert facts.keys() <= FACTS.keys(), "every fact must be in the table of facts"
    if settings.out:
        Path(settings.out).mkdir(parents=True, exist_ok=True)
    options = settings.model_dump(mode="json", exclude={"out"})
    record = Record(
        stage=stage,
        settings={name: scrub(value) if isinstance(value, str) else value for name, value in options.items()},
        facts={name: text for name, value in facts.items() if (text := scrub(as_text(value)))},
        upstream=list(upstream),
        environment=environment(),
    )
    described = [*map(record.facts.get, ("template", "seed")), Path(record.facts.get("model", "")).name]
    with tempfile.TemporaryDirectory(prefix="afml-") as folder:
        # A folder within it, since copying a private temporary folder would copy its permissions.
        run = ActiveRun(store, record, " ".join(filter(None, [stage, *described])), Path(folder, "artifacts"))
        run.folder.mkdir()
        try:
            run.begin()
            yield run
            (run.folder / f"{stage}.json").write_text(record.model_dump_json(indent=2), encoding="utf-8")
            if settings.out:
                shutil.copytree(run.folder, settings.out, dirs_exist_ok=True)
            store.client.log_artifacts(run.run_id, str(run.folder))
            log(store, run.run_id, metrics=run.metrics)
        except BaseException as error:
            with suppress(AfmlError):  # the store may be what failed; the next try closes the run
                store.client.set_terminated(
                    run.run_id, "FAILED" if isinstance(error, Exception) else "KILLED"
                )
            raise
    store.client.set_terminated(run.run_id, "FAILED" if run.problem else "FINISHED")
    say(f"run id: {run.run_id}")
    if run.problem:
        raise AfmlError(run.problem)
