"""Writing one stage's MLflow run."""

import json
import os
import shlex
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.entities import Dataset, DatasetInput, InputTag

from afml.console import say
from afml.errors import AfmlError, Unfinished
from afml.files.documents import Version
from afml.files.sheets import write_csv
from afml.records.digest import digest
from afml.records.facts import FACTS
from afml.secrets import scrub
from afml.settings.options import OutputSettings
from afml.settings.values import as_text
from afml.tracking.description import DESCRIPTION, description, run_name, short_name
from afml.tracking.environment import environment, process_name
from afml.tracking.logging import PARAM_LENGTH, describe, log, name_tags
from afml.tracking.registry import Link, link_to_run, linked_prompts
from afml.tracking.store import Store
from afml.tracking.stored import (
    COMMAND_TAG,
    FORMAT,
    MODELS_TAG,
    PROCESS_TAG,
    R,
    Record,
    StoredRun,
    StoredTable,
)

TABLE_ROWS = 2000


def launched(store: Store) -> Any:
    """The run that `mlflow run` made for this command, if any. A user's own project may call afml too."""
    if not (run_id := os.environ.get("MLFLOW_RUN_ID")):
        return None
    run, entry_point = store.client.get_run(run_id), "main" if store.command == "run" else store.command
    return run if run.data.tags.get("mlflow.project.entryPoint") == entry_point else None


def _open(store: Store, stage: str) -> Any:
    """A new run, or the one that `mlflow run` made for this stage."""
    tags = {
        "stage": stage,
        "afml.format": str(FORMAT),
        COMMAND_TAG: store.command,
        PROCESS_TAG: process_name(),
    }
    if stage == store.launched_stage and (run := launched(store)):
        log(store, run.info.run_id, tags=tags)
        return run
    return store.client.create_run(store.experiment, tags=tags)


@contextmanager
def attempt(store: Store, stage: str) -> Iterator[None]:
    """Checks that fail leave a failed run, or the next command would take an older study for the latest."""
    try:
        yield
    except BaseException as error:
        with suppress(AfmlError):  # the store may be what failed
            run = _open(store, stage)
            name = name_tags(run, f"{stage} that did not start {run.info.run_id[:6]}")
            _end_badly(store, run.info.run_id, error, name)
        raise


def _end_badly(
    store: Store, run_id: str, error: BaseException, tags: Mapping[str, str], upstream: Sequence[str] = ()
) -> None:
    problem = scrub(str(error))[:PARAM_LENGTH] or type(error).__name__
    describe(store, run_id, [f"This run stopped: {problem}"], upstream, tags={**tags, "error": problem})
    store.client.set_terminated(run_id, "FAILED" if isinstance(error, Exception) else "KILLED")


class ActiveRun:
    def __init__(
        self, store: Store, record: Record, folder: Path, held: ExitStack, subjects: Sequence[str]
    ) -> None:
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
        self.tags = name_tags(run, run_name(record.stage, record.facts, self.run_id, is_repeat, subjects))
        """These are logged as it begins and as it ends, since each call to the store takes time."""
        self.links: list[Link] = []
        self.tables: dict[str, pd.DataFrame] = {}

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
            inputs = [DatasetInput(dataset, [used_as])]
            try:
                self.store.client.log_inputs(self.run_id, inputs)
            except AfmlError:  # MLflow looks for the dataset and then adds it, and another run came between
                self.store.client.log_inputs(self.run_id, inputs)

    def begin(self, unset: Collection[str]) -> None:
        """`unset` names the options that were overruled and have no value, such as a temperature not sent."""
        record = self.record
        tags = {}
        if record.upstream:
            tags["upstream_run_id"] = ",".join(record.upstream)[:PARAM_LENGTH]
        if commit := record.environment.get("commit"):
            tags |= {"mlflow.source.git.commit": commit, "dirty": record.environment["dirty"]}
        options = {name: as_text(value) for name, value in record.settings.items() if name not in unset}
        params, unfinished = self._new_params(options | record.facts), ["This run has not finished."]
        describe(self.store, self.run_id, unfinished, record.upstream, params=params, tags=self.tags | tags)
        self.tags = {}
        self._log_dataset()
        self.upload()  # finds a store that cannot be written, before any work is done

    def add_facts(self, facts: Mapping[str, Any]) -> None:
        """Facts that only the work itself could tell."""
        texts = as_texts(facts)
        self.record.facts |= texts
        log(self.store, self.run_id, self._new_params(texts))

    def _new_params(self, values: Mapping[str, str]) -> dict[str, str]:
        params = {}
        for name, value in values.items():
            # A param cannot be changed, and `mlflow run` has logged its own in quotes.
            if value and self.logged.get(name) not in (value, shlex.quote(value)):
                params[f"resolved_{name}" if name in self.logged else name] = value
        self.logged |= params
        return params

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

    def result(self, kind: type[R]) -> R:
        """What the command returns, once this run has ended."""
        return self.store.get(self.run_id).as_result(kind, self.tables)

    def input(self, name: str) -> Path:
        """Where to put a copy of something that the run was given."""
        (self.folder / "inputs").mkdir(exist_ok=True)
        return self.folder / "inputs" / name

    def write_table(self, name: str, table: pd.DataFrame, if_empty: bool = True) -> None:
        """Store `<name>.csv`, so that the result can give it back as it was."""
        texts = [column for column in table if pd.api.types.infer_dtype(table[column]) in ("string", "mixed")]
        stored = StoredTable(columns=list(table), texts=texts, has_file=if_empty or len(table) > 0)
        path = self.folder / f"{name}.csv"
        if stored.has_file:
            write_csv(table, path)
        self.record.tables[name], self.tables[name] = stored, stored.read(lambda: path)

    def inherit_prompts(self, earlier: Iterable[StoredRun]) -> None:
        self.links += [link for run in earlier for link in linked_prompts(run)]

    def link(self, version: Version[Any], name: str) -> None:
        self.input(name).write_text(version.text, encoding="utf-8")
        self.links.append(Link(version.name, version.number))

    def show(self, name: str, rows: Any) -> None:
        """A table for the UI to page through. MLflow rounds its numbers, so afml never reads it back."""
        self.store.client.log_table(self.run_id, rows[:TABLE_ROWS].astype(object), name)

    def child(self, name: str, params: Mapping[str, str], metrics: Mapping[str, float]) -> None:
        tags = {"mlflow.parentRunId": self.run_id, "stage": "cell"}
        tags[DESCRIPTION] = description([f"One cell of an analysis: {name}."], [self.begun], None)
        name = f"{name} of {short_name(self.record.facts)} {self.run_id[:6]}"
        run_id = self.store.client.create_run(self.store.experiment, tags=tags, run_name=name).info.run_id
        log(self.store, run_id, params, metrics)
        self.store.client.set_terminated(run_id)


@contextmanager
def start_run(
    store: Store,
    stage: str,
    settings: OutputSettings,
    facts: Mapping[str, Any],
    upstream: Sequence[str] = (),
    subjects: Sequence[str] = (),
) -> Iterator[ActiveRun]:
    """Open a run. What the stage writes to `run.folder` becomes its artifacts when the block ends.

    `subjects` names the models of a run whose facts name none.
    """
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
        run = ActiveRun(store, record, Path(folder, "artifacts"), held, subjects)
        run.folder.mkdir()
        try:
            run.begin([name for name, value in facts.items() if value is None])
            yield run
            run.upload()
            tags = run.tags | link_to_run(store, dict.fromkeys(run.links), run.run_id)
            tags |= {"error": run.problem} if run.problem else {}
            sentences = [*filter(None, [run.problem]), *record.findings]
            describe(store, run.run_id, sentences, upstream, stage, metrics=run.metrics, tags=tags)
        except BaseException as error:
            with suppress(AfmlError):  # the store may be what failed; the next try closes the run
                _end_badly(store, run.run_id, error, run.tags, upstream)
            raise
        store.client.set_terminated(run.run_id, "FAILED" if run.problem else "FINISHED")
        say(f"run id: {run.run_id}")
        if run.problem:
            raise Unfinished(run.problem)


def as_texts(facts: Mapping[str, Any]) -> dict[str, str]:
    assert facts.keys() <= FACTS.keys(), "every fact must be in the table of facts"
    texts = {name: as_text(value) for name, value in scrub(dict(facts)).items()}
    return {name: text for name, text in texts.items() if text}


def with_description(command: Callable[[Any, Store], Any], settings: Any, store: Store) -> Any:
    """Run the command, and leave a launched run that no stage took over a name and what was found."""
    result = command(settings, store)
    run = launched(store)
    if run and "stage" not in run.data.tags:
        made = result if isinstance(result, StoredRun) else None
        run_id, subject = run.info.run_id, made.run.info.run_name.split()[1:-1] if made else []
        tags = name_tags(run, " ".join([store.command, *subject, run_id[:6]]))
        tags |= {f"{made.stage}_run_id": made.run_id} if made else {}
        sentences = made.record.findings if made else [f"afml {store.command} has finished."]
        describe(store, run_id, sentences, [made.run_id] if made else [], tags=tags)
    return result


def record_failure(command: str, error: BaseException) -> None:
    """Put the cause on the run that `mlflow run` made, unless a stage has done so."""
    with suppress(AfmlError):  # the store may be what failed
        store = Store(command)
        if (run := launched(store)) and "error" not in run.data.tags:
            _end_badly(
                store, run.info.run_id, error, name_tags(run, f"{command} that failed {run.info.run_id[:6]}")
            )


def link_comparison(store: Store, judged: Iterable[StoredRun], compared: StoredRun) -> None:
    """From now on, the latest of one file's judge runs stands for them all."""
    for run in judged:
        if run.tags.get(MODELS_TAG) == "":
            log(store, run.run_id, tags={MODELS_TAG: compared.run_id})


def link_pipeline(store: Store, stages: Mapping[str, StoredRun]) -> None:
    """Give the run that `mlflow run` made for a whole study its stages' ids, and the analysis's findings."""
    if launch := launched(store):
        run_id, analyzed = launch.info.run_id, stages["analyze"]
        ids = {f"{stage}_run_id": each.run_id for stage, each in stages.items()}
        tags = name_tags(launch, run_name("pipeline", analyzed.record.facts, run_id, is_repeat=False))
        tags |= {"stage": "pipeline", **ids}
        describe(
            store, run_id, analyzed.record.findings, list(ids.values()), metrics=analyzed.metrics, tags=tags
        )
