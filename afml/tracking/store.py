"""The MLflow store: opening it safely, and finding its runs."""

import os
import re
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

import mlflow
import platformdirs
from filelock import FileLock

from afml.errors import AfmlError
from afml.records.digest import digest
from afml.secrets import scrub
from afml.tracking.client import Client, NotFound
from afml.tracking.moved import follow_the_folder
from afml.tracking.stored import StoredRun

RECENT = 100
PLAIN = re.compile(r"[\w./:@-]+")


def state_folder() -> Path:
    folder = Path(os.environ.get("AFML_STATE_DIR") or platformdirs.user_state_dir("afml"))
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    return folder


class Store:
    def __init__(self, command: str = "") -> None:
        self.command = command
        """Runs are tagged with the command that they are made for."""
        self.launched_stage = command
        """The stage that takes over the run that `mlflow run` made."""
        self.uri: str = mlflow.get_tracking_uri()
        if self.uri.startswith("sqlite:///"):  # MLflow caches stores by address, whatever the current folder
            self.uri = f"sqlite:///{Path(self.uri.removeprefix('sqlite:///')).absolute()}"
        self.lock = FileLock(state_folder() / f"store-{digest(scrub(self.uri))[:16]}.lock")

    @cached_property
    def client(self) -> Client:
        with self.lock:  # processes that create one sqlite store together crash
            client = Client(self.uri)
            if self.uri.startswith("sqlite:///"):
                follow_the_folder(Path(self.uri.removeprefix("sqlite:///")))
            return client

    @cached_property
    def experiment(self) -> str:
        if name := os.environ.get("MLFLOW_EXPERIMENT_NAME"):
            with self.lock:
                found = self.client.get_experiment_by_name(name)
                return found.experiment_id if found else self.client.create_experiment(name)
        return self.client.get_experiment(os.environ.get("MLFLOW_EXPERIMENT_ID", "0")).experiment_id

    @cached_property
    def experiment_key(self) -> str:
        """Tells the experiment from those of other stores, wherever its own store is moved."""
        return f"{self.experiment} {self.client.get_experiment(self.experiment).creation_time}"

    def find(self, run_id: str) -> StoredRun | None:
        """A run that may be gone. A deleted one is still found."""
        try:
            return self.get(run_id)
        except NotFound:
            return None

    def search(self, stage: str, limit: int, everywhere: bool = False, **facts: str) -> list[StoredRun]:
        """The finished runs of a stage, newest first. They have these facts."""
        experiments = [self.experiment]
        if everywhere:
            experiments = [found.experiment_id for found in self.client.search_experiments()]
        terms = [f"tags.stage = '{stage}'", "status = 'FINISHED'"]
        # MLflow's filters cannot quote every text, so the runs themselves have the last word.
        terms += [f"params.{name} = '{value}'" for name, value in facts.items() if PLAIN.fullmatch(value)]
        runs = self.client.search_runs(
            experiments, " and ".join(terms), max_results=limit, order_by=["end_time DESC"]
        )
        return [StoredRun(self.client, run) for run in runs if facts.items() <= run.data.params.items()]

    def tagged(self, name: str, value: str) -> list[StoredRun]:
        """The runs of any experiment and status that have this tag, newest first. None is a deleted one."""
        experiments = [found.experiment_id for found in self.client.search_experiments()]
        found = self.client.search_runs(
            experiments, f"tags.`{name}` = '{value}'", order_by=["start_time DESC"]
        )
        return [StoredRun(self.client, run) for run in found]

    def get(self, run_id: str, *stages: str) -> StoredRun:
        run = StoredRun.of(self.client, run_id)
        if stages and (linked := run.tags.get(f"{stages[-1]}_run_id")):
            return self.get(linked, *stages)  # the id that `mlflow run` printed for a whole pipeline
        if stages and run.stage not in stages:
            raise AfmlError(
                f"Run {run_id} is of the stage {run.stage}, and this needs {' or '.join(stages)}."
            )
        return run

    def recent(self, stage: str) -> list[StoredRun]:
        """A stage's runs of any status, by their start and newest first, without repeats by `reproduce`."""
        found = self.client.search_runs(
            [self.experiment], f"tags.stage = '{stage}'", max_results=RECENT, order_by=["start_time DESC"]
        )
        runs = [StoredRun(self.client, run) for run in found]
        return [run for run in runs if run.command != "reproduce"]

    def failed_launches(self, entry_points: Collection[str], since: int) -> list[StoredRun]:
        """The runs of `mlflow run` that failed before any stage took them over, newest first."""
        terms = f"attributes.start_time > {since} and status != 'FINISHED' and status != 'RUNNING'"
        found = self.client.search_runs([self.experiment], terms, order_by=["start_time DESC"])
        runs = [StoredRun(self.client, run) for run in found if "stage" not in run.data.tags]
        return [run for run in runs if run.tags.get("mlflow.project.entryPoint") in entry_points]

    def local(self, reference: str) -> str:
        """A runs:/ID/path address as a file here. Anything else stays as it is."""
        if not reference.startswith("runs:/"):
            return reference
        run_id, _, name = reference.removeprefix("runs:/").partition("/")
        return str(self.get(run_id).file(name))
