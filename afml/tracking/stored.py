"""Reading what a run has stored."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri
from pydantic import BaseModel

from afml.console import scrub
from afml.errors import AfmlError
from afml.tracking.client import Client, NotFound

FORMAT = 2
READABLE = ("1", "2")
COMMAND_TAG, PROCESS_TAG = "afml.command", "afml.process"


class Record(BaseModel):
    """A run's `<stage>.json`. Its `format` covers all of the run's artifacts."""

    format: Literal[1, 2] = 2
    stage: str
    settings: dict[str, Any]
    """The options that repeat this run."""
    facts: dict[str, str]
    """What the results depend on, in this stage and the earlier ones. Also logged as params."""
    upstream: list[str] = []
    resumed: bool = False
    environment: dict[str, str] = {}


@dataclass(frozen=True, eq=False, repr=False)
class StoredRun:
    client: Client
    run: Any
    """MLflow's own `Run`."""

    @staticmethod
    def of(client: Client, run_id: str) -> "StoredRun":
        try:
            return StoredRun(client, client.get_run(run_id))
        except NotFound:
            raise NotFound(f"There is no run {run_id} in {scrub(client.uri)}.") from None

    def __repr__(self) -> str:
        return f"<{self.stage} run {self.run_id}>"

    @property
    def run_id(self) -> str:
        return self.run.info.run_id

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

    def has(self, name: str) -> bool:
        listed = self.client.list_artifacts(self.run_id, name.rpartition("/")[0] or None)
        return name in [artifact.path for artifact in listed]

    def file(self, name: str) -> Path:
        """An artifact on this machine: the store's own file, or a download that lasts as long as the run."""
        if not self.has(name):
            raise NotFound(f"Run {self.run_id} ({self.run.info.status}) has no artifact {name}.")
        if is_local_uri(self.run.info.artifact_uri, is_tracking_or_registry_uri=False):
            # MLflow would leave a copy in a temporary folder that nothing removes.
            return Path(local_file_uri_to_path(self.run.info.artifact_uri), name)
        folder = Path(self.client.downloads.name, self.run_id)
        if not (folder / name).exists():
            self.download(folder, name)
        return folder / name

    def download(self, folder: Path, name: str = "") -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.client.download_artifacts(self.run_id, name, str(folder))

    def address(self, name: str) -> str:
        return f"runs:/{self.run_id}/{name}"
