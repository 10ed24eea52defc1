"""Reading a result folder: its list of files, and its runs, which stand wherever a run id does."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from afml.console import say
from afml.errors import AfmlError
from afml.records.digest import digest, file_digest
from afml.runs.artifacts import STUDIES, is_artifact_of
from afml.tracking.portable import FolderClient, Logged, copy_in, find_copy
from afml.tracking.store import Store
from afml.tracking.stored import StoredRun

MANIFEST = "afml-files.json"


class ListedRun(BaseModel):
    run_id: str = Field(pattern="^[0-9a-f]{32}$")
    stage: str
    upstream: list[str]
    files: dict[str, str]
    """The hash of each file as it was written, by its path in the folder."""
    logged: Logged

    @property
    def content(self) -> str:
        return digest(self.files)[:16]

    def studies(self, folder: Path) -> list[Path]:
        """The result folders within this one that hold the runs it pooled or compared."""
        names = [name for name in self.files if name.count("/") == 2 and name.endswith(f"/{MANIFEST}")]
        return [(folder / name).parent for name in names if is_artifact_of(self.stage, name)]


class Manifest(BaseModel):
    format: Literal[1] = 1
    runs: list[ListedRun] = []


def read_manifest(folder: Path) -> list[ListedRun]:
    if not (folder / MANIFEST).exists():
        return []
    try:
        return Manifest.model_validate_json((folder / MANIFEST).read_bytes()).runs
    except ValidationError:
        raise AfmlError(
            f"{folder / MANIFEST} is not as this afml writes it. Upgrade afml, or choose another folder."
        ) from None


def write_manifest(folder: Path, listed: list[ListedRun]) -> None:
    draft = folder / f".{MANIFEST}"
    draft.write_text(Manifest(runs=listed).model_dump_json(indent=1), encoding="utf-8")
    draft.replace(folder / MANIFEST)


def sha256_of(path: Path) -> str | None:
    return file_digest(path) if path.is_file() and not path.is_symlink() else None


def is_unchanged(path: Path, sha256: str) -> bool:
    """Line endings do not count, since git rewrites them on Windows."""
    found = sha256_of(path)
    if found is None or found == sha256:
        return found is not None
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest() == sha256


FOR_READING = (".html", ".png", ".pdf", ".tex")
"""No result is made from such files, so a folder may lack them."""


@dataclass(frozen=True)
class FolderRun:
    run: StoredRun
    files: dict[str, Path]
    content: str
    depth: int
    """0 for the folder's own runs, and more for those of its studies."""


def read_folder(folder: Path, client: FolderClient | None = None, depth: int = 0) -> list[FolderRun]:
    """Its runs, each after those that it was made from."""
    folder, client = folder.resolve(), client or FolderClient()
    if not (listed := read_manifest(folder)):
        raise AfmlError(f"{folder} has no {MANIFEST}, so it is not a folder that --out wrote.")
    found = []
    for each in listed:
        files = _checked_files(folder, each)
        for study in each.studies(folder):
            found += read_folder(study, client, depth + 1)
        own = {name: path for name, path in files.items() if not name.startswith(f"{STUDIES}/")}
        run = client.add(each.run_id, each.logged, folder, own)
        found.append(FolderRun(run, own, each.content, depth))
    return found


def _checked_files(folder: Path, listed: ListedRun) -> dict[str, Path]:
    files = {}
    for name, sha256 in listed.files.items():
        if not is_artifact_of(listed.stage, name):
            continue
        if (folder / name).resolve().is_relative_to(folder) and is_unchanged(folder / name, sha256):
            files[name] = folder / name
        elif not name.endswith(FOR_READING):
            raise AfmlError(
                f"{folder / name} is missing or has changed since afml wrote it. "
                "Get the folder again as it was, or give an edited table with --trials."
            )
        elif (folder / name).exists():
            say(f"Warning: {folder / name} has changed since afml wrote it, so afml leaves it out.")
    return files


def of_stage(found: list[FolderRun], stages: tuple[str, ...]) -> list[FolderRun]:
    """The folder's run of the last of these stages that it has, or else its studies'."""
    fitting = [each for each in found if each.run.stage in stages]
    best = min(((each.depth, -stages.index(each.run.stage)) for each in fitting), default=None)
    return [each for each in fitting if (each.depth, -stages.index(each.run.stage)) == best]


def import_folder(store: Store, found: list[FolderRun]) -> dict[str, StoredRun]:
    """The store's run for each of the folder's ids. A run is loaded only once."""
    runs: dict[str, StoredRun] = {}
    for each in found:
        run_id = each.run.run_id
        copy = runs.get(run_id) or find_copy(store, run_id, each.content)
        if copy is None:
            new_ids = {old: run.run_id for old, run in runs.items()}
            copy = copy_in(store, each.run, each.content, each.files, new_ids)
            say(f"Loaded the {copy.stage} run {run_id} into the store as {copy.run_id}.")
        runs[run_id] = copy
    return runs
