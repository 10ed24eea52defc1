"""Writing one stage's MLflow run."""

import json
import os
import shlex
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from mlflow.entities import Dataset, DatasetInput, InputTag

from afml.console import say
from afml.errors import AfmlError
from afml.files.documents import Version
from afml.records.digest import digest
from afml.records.facts import FACTS
from afml.secrets import scrub
from afml.settings.options import OutputSettings
from afml.settings.values import as_text
from afml.tracking.description import DESCRIPTION, description, run_name
from afml.tracking.environment import environment, process_name
from afml.tracking.logging import PARAM_LENGTH, describe, log, rename
from afml.tracking.registry import link_to_run
from afml.tracking.store import Store
from afml.tracking.stored import COMMAND_TAG, FORMAT, PROCESS_TAG, R, Record, StoredRun

TABLE_ROWS = 2000


def launched(store: Store, command: str) -> Any:
    """The run that `mlflow run` made for this command, if any. A user's own project may call afml too."""
    if not (run_id := os.environ.get("MLFLOW_RUN_ID")):
        return None
    run, entry_point = store.client.get_run(run_id), "main" if command == "run" else command
    return run if run.data.tags.get("mlflow.project.entryPoint") == entry_point else None


def _open(store: Store, stage: str) -> Any:
    """A new run, or the one that `mlflow run` made for this stage."""
    run = launched(store, stage) or store.client.create_run(store.experiment)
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
            run = _open(store, stage)
            rename(store, run, f"{stage} that did not start {run.info.run_id[:6]}")
            _end_badly(store, run.info.run_id, error)
        raise


def _end_badly(store: Store, run_id: str, error: BaseException, upstream: Sequence[str] = ()) -> None:
    problem = scrub(str(error))[:PARAM_LENGTH] or type(error).__name__
    log(store, run_id, tags={"error": problem})
    describe(store, run_id, [f"This run stopped: {problem}"], upstream)
    store.client.set_terminated(run_id, "FAILED" if isinstance(error, Exception) else "KILLED")


class ActiveRun:
    def __init__(self, store: Store, record: Record, folder: Path, held: ExitStack) -> None:
        self.store, self.record, self.folder = store, record, folder
        self.held = held
        """What is entered here stays open until the artifacts are stored, and sees whether they were."""
        self.metrics: dict[str, float] = {}
        self.problem = ""
        """Set when the artifacts are worth keeping but the run has not succeeded."""
        run = _open(store, record.stage)
        self.run_id: str = run.info.run_id
        self.logged: dict[str, str] = run.data.params
        is_repeat = store.command == "reproduce" and record.stage != "reproduce"
        rename(store, run, run_name(record.stage, record.facts, self.run_id, is_repeat))

    def tell(self, sentence: str) -> None:
        """Print a finding, and put it in the run's description."""
        self.record.findings.append(scrub(sentence))
        say(sentence)

    def tag(self, tags: Mapping[str, str]) -> None:
        log(self.store, self.run_id, tags=tags)

    def _log_dataset(self) -> None:
        """The UI shows the queries as the run's dataset."""
        facts = self.record.facts
        if "queries_sha256" in facts:
            name, source = Path(facts["queries"]).name, json.dumps({"uri": facts["queries"]})
            profile = json.dumps({"num_rows": int(facts["n_queries"])})
            dataset = Dataset(
                name[:500], digest(facts["queries_sha256"])[:8], "local", source, profile=profile
            )
            used_as = InputTag("mlflow.data.context", "queries")
            self.store.client.log_inputs(self.run_id, [DatasetInput(dataset, [used_as])])

    def begin(self, unset: Collection[str]) -> None:
        """`unset` names the options that were overruled and have no value, such as a temperature not sent."""
        record = self.record
        tags = {}
        if record.upstream:
            tags["upstream_run_id"] = ",".join(record.upstream)[:PARAM_LENGTH]
        if commit := record.environment.get("commit"):
            tags |= {"mlflow.source.git.commit": commit, "dirty": record.environment["dirty"]}
        log(self.store, self.run_id, tags=tags)
        options = {name: as_text(value) for name, value in record.settings.items() if name not in unset}
        self._log_params(options | record.facts)
        self._log_dataset()
        describe(self.store, self.run_id, ["This run has not finished."], record.upstream)
        self.upload()  # finds a store that cannot be written, before any work is done

    def add_facts(self, facts: Mapping[str, Any]) -> None:
        """Facts that only the work itself could tell."""
        texts = as_texts(facts)
        self.record.facts |= texts
        self._log_params(texts)

    def _log_params(self, values: Mapping[str, str]) -> None:
        params = {}
        for name, value in values.items():
            # A param cannot be changed, and `mlflow run` has logged its own in quotes.
            if value and self.logged.get(name) not in (value, shlex.quote(value)):
                params[f"resolved_{name}" if name in self.logged else name] = value
        log(self.store, self.run_id, params)
        self.logged |= params

    def upload(self) -> None:
        record = json.dumps(scrub(self.record.model_dump(mode="json")), indent=2, ensure_ascii=False)
        (self.folder / f"{self.record.stage}.json").write_text(record, encoding="utf-8")
        try:
            self.store.client.log_artifacts(self.run_id, str(self.folder))
        except Exception as error:  # each kind of artifact store has errors of its own
            where, problem = self._stored().info.artifact_uri, " ".join(str(error).split())[:300]
            raise AfmlError(f"Could not write artifacts to {where}: {problem}") from None

    def take_over(self, earlier: StoredRun) -> None:
        """Go on with the work of a run that did not finish, and close it if it died."""
        if earlier.status != "FINISHED":
            log(self.store, earlier.run_id, tags={"resumed_by": self.run_id})
        if earlier.status == "RUNNING":
            self.store.client.set_terminated(earlier.run_id, "KILLED")

    @cached_property
    def begun(self) -> Any:
        return self._stored()

    def _stored(self) -> Any:
        """MLflow's own view of this run, as it is now."""
        return self.store.client.get_run(self.run_id)

    def result(self, kind: type[R], *tables: Any, **named: Any) -> R:
        """What the command returns, once this run has ended."""
        return self.store.get(self.run_id).as_result(kind, *tables, **named)

    def input(self, name: str) -> Path:
        """Where to put a copy of something that the run was given."""
        (self.folder / "inputs").mkdir(exist_ok=True)
        return self.folder / "inputs" / name

    def link(self, version: Version[Any], name: str) -> None:
        self.input(name).write_text(version.text, encoding="utf-8")
        link_to_run(self.store, version, self.run_id)

    def show(self, name: str, rows: Any) -> None:
        """A table for the UI to page through. MLflow rounds its numbers, so afml never reads it back."""
        self.store.client.log_table(self.run_id, rows[:TABLE_ROWS].astype(object), name)

    def child(self, name: str, params: Mapping[str, str], metrics: Mapping[str, float]) -> None:
        tags = {"mlflow.parentRunId": self.run_id, "stage": "cell"}
        tags[DESCRIPTION] = description([f"One cell of an analysis: {name}."], [self.begun], None)
        name = f"{name} of {self.run_id[:6]}"
        run_id = self.store.client.create_run(self.store.experiment, tags=tags, run_name=name).info.run_id
        log(self.store, run_id, params, metrics)
        self.store.client.set_terminated(run_id)


@contextmanager
def start_run(
    store: Store, stage: str, settings: OutputSettings, facts: Mapping[str, Any], upstream: Sequence[str] = ()
) -> Iterator[ActiveRun]:
    """Open a run. What the stage writes to `run.folder` becomes its artifacts when the block ends."""
    options = scrub(settings.model_dump(mode="json", exclude={"out"}))
    given = settings.model_dump(exclude={"out"}, exclude_defaults=True)
    record = Record(
        stage=stage,
        settings=options,
        given={name: as_text(options[name]) for name in given},
        facts=as_texts(facts),
        upstream=list(upstream),
        environment=environment(),
    )
    with tempfile.TemporaryDirectory(prefix="afml-") as folder, ExitStack() as held:
        # A folder within it, since copying a private temporary folder would copy its permissions.
        run = ActiveRun(store, record, Path(folder, "artifacts"), held)
        run.folder.mkdir()
        try:
            run.begin([name for name, value in facts.items() if value is None])
            yield run
            run.upload()
            log(
                store,
                run.run_id,
                metrics=run.metrics,
                tags={"error": run.problem} if run.problem else {},
            )
            describe(store, run.run_id, [*filter(None, [run.problem]), *record.findings], upstream, stage)
        except BaseException as error:
            with suppress(AfmlError):  # the store may be what failed; the next try closes the run
                _end_badly(store, run.run_id, error, upstream)
            raise
        store.client.set_terminated(run.run_id, "FAILED" if run.problem else "FINISHED")
        say(f"run id: {run.run_id}")
        if run.problem:
            raise AfmlError(run.problem)


def as_texts(facts: Mapping[str, Any]) -> dict[str, str]:
    assert facts.keys() <= FACTS.keys(), "every fact must be in the table of facts"
    texts = {name: as_text(value) for name, value in scrub(dict(facts)).items()}
    return {name: text for name, text in texts.items() if text}


def with_description(command: Callable[[Any, Store], Any], settings: Any, store: Store) -> Any:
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


def link_pipeline(store: Store, stages: Mapping[str, StoredRun]) -> None:
    """Give the run that `mlflow run` made for a whole study its stages' ids, and the analysis's findings."""
    if launch := launched(store, store.command):
        run_id, analyzed = launch.info.run_id, stages["analyze"]
        ids = {f"{stage}_run_id": each.run_id for stage, each in stages.items()}
        rename(store, launch, run_name("pipeline", analyzed.record.facts, run_id, is_repeat=False))
        log(store, run_id, metrics=analyzed.metrics, tags={"stage": "pipeline", **ids})
        describe(store, run_id, analyzed.record.findings, list(ids.values()))
