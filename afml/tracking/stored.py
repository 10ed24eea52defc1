"""Reading what a run has stored."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar

import pandas as pd
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri
from pydantic import BaseModel

from afml.errors import AfmlError
from afml.files.sheets import read_csv
from afml.tracking.client import Client, NotFound

R = TypeVar("R", bound="StoredRun")
FORMAT = 3
READABLE = ("1", "2", "3")
COMMAND_TAG, PROCESS_TAG = "afml.command", "afml.process"
MODELS_TAG = "afml.one_of_several_models"
"""On a judge run, the comparison of all the models in its file. Blank until that has been made."""


class StoredTable(BaseModel):
    """What a CSV file does not say of itself."""

    columns: list[str]
    texts: list[str]
    has_file: bool
    """An empty table may have none."""

    def read(self, file: Callable[[], Path]) -> pd.DataFrame:
        return read_csv(file(), self.texts) if self.has_file else pd.DataFrame(columns=self.columns)


class Record(BaseModel):
    """A run's `<stage>.json`. Its `format` covers all of the run's artifacts."""

    format: Literal[1, 2, 3] = 3
    stage: str
    settings: dict[str, Any]
    """The options that repeat this run."""
    given: dict[str, str] | None = None
    """The options that were not left at their defaults, as they would be typed. Format 1 does not say."""
    facts: dict[str, str]
    """What the results depend on, in this stage and the earlier ones. Also logged as params."""
    upstream: list[str] = []
    findings: list[str] = []
    """What it found, in sentences."""
    tables: dict[str, StoredTable] = {}
    resumed: bool = False
    reused: dict[str, int] = {}
    """How many results it took from each earlier run."""
    environment: dict[str, str] = {}


@dataclass(frozen=True, eq=False, repr=False)
class StoredRun:
    client: Any
    """The `Client` of its store, or the `FolderClient` of its folder."""
    run: Any
    """MLflow's own `Run`."""
    made: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """The tables of a run that this process made, which outlive its store."""

    @staticmethod
    def of(client: Client, run_id: str) -> "StoredRun":
        try:
            return StoredRun(client, client.get_run(run_id))
        except NotFound:
            raise NotFound(f"There is no run {run_id} in {client.uri}.") from None

    def as_result(self, kind: type[R], made: Mapping[str, pd.DataFrame] = {}) -> R:
        """The same run as one of the subclasses that commands return."""
        return kind(self.client, self.run, made)

    def __repr__(self) -> str:
        return f"<{self.stage} run {self.run_id}>"

    @property
    def run_id(self) -> str:
        return self.run.info.run_id

    @property
    def tags(self) -> dict[str, str]:
        return self.run.data.tags

    @property
    def params(self) -> dict[str, str]:
        return self.run.data.params

    @property
    def metrics(self) -> dict[str, float]:
        return self.run.data.metrics

    @property
    def status(self) -> str:
        """RUNNING, FINISHED, FAILED or KILLED. After SIGKILL a run stays RUNNING."""
        return self.run.info.status

    @property
    def is_deleted(self) -> bool:
        return self.run.info.lifecycle_stage != "active"

    @property
    def experiment(self) -> str:
        return self.run.info.experiment_id

    @property
    def start_time(self) -> int:
        return self.run.info.start_time

    @property
    def end_time(self) -> int:
        return self.run.info.end_time

    @property
    def stage(self) -> str:
        return self.run.data.tags.get("stage", "unknown")

    @property
    def command(self) -> str | None:
        """The command that made it, such as `sweep`. Format 1 does not say."""
        return self.run.data.tags.get(COMMAND_TAG)

    @cached_property
    def record(self) -> Record:
        if (version := self.run.data.tags.get("afml.format")) not in READABLE:
            raise AfmlError(
                f"Run {self.run_id} has format {version}, and this afml reads up to {FORMAT}. Upgrade afml."
            )
        return Record.model_validate_json(self.file(f"{self.stage}.json").read_bytes())

    @cached_property
    def upstream(self) -> list["StoredRun"]:
        return [StoredRun.of(self.client, run_id) for run_id in self.record.upstream]

    @cached_property
    def _local_folder(self) -> Path | None:
        address = self.run.info.artifact_uri
        is_local = is_local_uri(address, is_tracking_or_registry_uri=False)
        return Path(local_file_uri_to_path(address)) if is_local else None

    def has(self, name: str) -> bool:
        if self._local_folder:
            return self.client.may_read(self.run_id, name) and (self._local_folder / name).exists()
        listed = self.client.list_artifacts(self.run_id, name.rpartition("/")[0] or None)
        return name in [artifact.path for artifact in listed]

    def file(self, name: str) -> Path:
        """An artifact on this machine: the store's own file, or a download that lasts as long as the run."""
        if not self.has(name):
            raise NotFound(f"Run {self.run_id} ({self.run.info.status}) has no artifact {name}.")
        if self._local_folder:  # MLflow would leave a copy in a temporary folder that nothing removes
            return self._local_folder / name
        folder = Path(self.client.downloads.name, self.run_id)
        if not (folder / name).exists():
            self.download(folder, name)
        return folder / name

    def download(self, folder: Path, name: str = "") -> None:
        folder.mkdir(parents=True, exist_ok=True)
        if self._local_folder and not name:  # MLflow would draw a progress bar for this
            shutil.copytree(self._local_folder, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
        else:
            self.client.download_artifacts(self.run_id, name, str(folder))

    def address(self, name: str) -> str:
        return f"runs:/{self.run_id}/{name}"
