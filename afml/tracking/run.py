"""Writing one stage's MLflow run."""

import os
import re
import shlex
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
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
from afml.tracking.environment import environment, process_name
from afml.tracking.journal import Journal
from afml.tracking.store import Store
from afml.tracking.stored import COMMAND_TAG, FORMAT, PROCESS_TAG, Record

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


def _open(store: Store, stage: str) -> Any:
    """A new run, or the one that `mlflow run` made for this stage."""
    run = launched(store)
    if not run or run.data.tags.get("mlflow.project.entryPoint") != stage:
        run = store.client.create_run(store.experiment)
    tags = {
        "stage": stage,
        "afml.format": str(FORMAT),
        COMMAND_TAG: store.command,
        PROCESS_TAG: process_name(),
    }
    log(store, run.info.run_id, tags=tags)
    return run


@contextmanager
def attempt(store: Store, stage: str) -> Iterator[None]:
    """Checks that fail leave a failed run, or the next command would take an older study for the latest."""
    try:
        yield
    except BaseException as error:
        with suppress(AfmlError):  # the store may be what failed
            run_id = _open(store, stage).info.run_id
            log(store, run_id, tags={"mlflow.runName": f"{stage} that did not start"})
            _end_badly(store, run_id, error)
        raise


def _end_badly(store: Store, run_id: str, error: BaseException) -> None:
    log(store, run_id, tags={"error": scrub(str(error))[:PARAM_LENGTH] or type(error).__name__})
    store.client.set_terminated(run_id, "FAILED" if isinstance(error, Exception) else "KILLED")


class ActiveRun:
    def __init__(self, store: Store, record: Record, name: str, folder: Path) -> None:
        self.store, self.record, self.folder = store, record, folder
        self.metrics: dict[str, float] = {}
        self.problem = ""
        """Set when the artifacts are worth keeping but the run has not succeeded."""
        run = _open(store, record.stage)
        self.run_id: str = run.info.run_id
        self.logged: dict[str, str] = run.data.params
        self.name = name

    def begin(self, unset: Collection[str]) -> None:
        """`unset` names the options that were overruled and have no value, such as a temperature not sent."""
        record = self.record
        tags = {"mlflow.runName": self.name[:200]}
        if record.upstream:
            tags["upstream_run_id"] = ",".join(record.upstream)[:PARAM_LENGTH]
        if commit := record.environment.get("commit"):
            tags |= {"mlflow.source.git.commit": commit, "dirty": record.environment["dirty"]}
        log(self.store, self.run_id, tags=tags)
        options = {name: as_text(value) for name, value in record.settings.items() if name not in unset}
        self._log_params(options | record.facts)
        self.upload()  # finds a store that cannot be written, before any work is done

    def add_facts(self, facts: Mapping[str, Any]) -> None:
        """Facts that only the work itself could tell."""
        self.record.facts |= _as_texts(facts)
        self._log_params(_as_texts(facts))

    def _log_params(self, values: Mapping[str, str]) -> None:
        params = {}
        for name, value in values.items():
            # A param cannot be changed, and `mlflow run` has logged its own in quotes.
            if value and self.logged.get(name) not in (value, shlex.quote(value)):
                params[f"resolved_{name}" if name in self.logged else name] = value
        log(self.store, self.run_id, params)
        self.logged |= params

    def upload(self) -> None:
        record = self.record.model_dump_json(indent=2)
        (self.folder / f"{self.record.stage}.json").write_text(record, encoding="utf-8")
        try:
            self.store.client.log_artifacts(self.run_id, str(self.folder))
        except Exception as error:  # each kind of artifact store has errors of its own
            where, problem = self.stored().info.artifact_uri, " ".join(str(error).split())[:300]
            raise AfmlError(scrub(f"Could not write artifacts to {where}: {problem}")) from None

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
    options = settings.model_dump(mode="json", exclude={"out"})
    record = Record(
        stage=stage,
        settings={name: scrub(value) if isinstance(value, str) else value for name, value in options.items()},
        facts=_as_texts(facts),
        upstream=list(upstream),
        environment=environment(),
    )
    described = [*map(record.facts.get, ("template", "seed")), Path(record.facts.get("model", "")).name]
    with tempfile.TemporaryDirectory(prefix="afml-") as folder:
        # A folder within it, since copying a private temporary folder would copy its permissions.
        run = ActiveRun(store, record, " ".join(filter(None, [stage, *described])), Path(folder, "artifacts"))
        run.folder.mkdir()
        try:
            run.begin([name for name, value in facts.items() if value is None])
            yield run
            run.upload()
            log(store, run.run_id, metrics=run.metrics)
        except BaseException as error:
            with suppress(AfmlError):  # the store may be what failed; the next try closes the run
                _end_badly(store, run.run_id, error)
            raise
    store.client.set_terminated(run.run_id, "FAILED" if run.problem else "FINISHED")
    say(f"run id: {run.run_id}")
    if run.problem:
        raise AfmlError(run.problem)


def _as_texts(facts: Mapping[str, Any]) -> dict[str, str]:
    assert facts.keys() <= FACTS.keys(), "every fact must be in the table of facts"
    texts = {name: scrub(as_text(value)) for name, value in facts.items()}
    return {name: text for name, text in texts.items() if text}
