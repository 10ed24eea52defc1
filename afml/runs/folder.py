"""The folder that `--out` names. It holds one study, and afml replaces only files that it wrote itself."""

import os
import tempfile
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from afml.console import say
from afml.errors import AfmlError
from afml.records.digest import digest, file_digest
from afml.runs.artifacts import is_artifact_of
from afml.settings.options import OutputSettings
from afml.tracking.journal import state_folder
from afml.tracking.stored import StoredRun

MANIFEST = "afml-files.json"
BESIDE_A_STUDY = ("plan", "validate-judge")
"""These stages' results belong to no study, so they push none out."""


class Placed(BaseModel):
    run_id: str
    stage: str
    files: dict[str, str]
    """The hash of each file as it was written, by its path in the folder."""


class Manifest(BaseModel):
    format: Literal[1] = 1
    runs: list[Placed] = []


class ResultFolder:
    """Made before the work, so that a folder that cannot take the results is refused at once."""

    def __init__(self, settings: OutputSettings, *stages: str) -> None:
        self.path = Path(settings.out).resolve() if settings.out else None
        if self.path:
            _check(self.path, stages, _given_files(settings))

    def publish(self, *runs: StoredRun) -> None:
        """Put the artifacts of these runs in place together. Earlier stages come first."""
        if not self.path:
            return
        lock = FileLock(state_folder() / f"folder-{digest(self.path)[:16]}.lock")
        with lock, tempfile.TemporaryDirectory(prefix=".afml-", dir=_nearest_existing(self.path)) as staging:
            ready = Path(staging, "ready")
            placed = [_download(run, ready) for run in runs]
            if self.path.exists():
                _merge(ready, self.path, placed, runs)
            else:
                _write_manifest(ready, placed)
                self.path.parent.mkdir(parents=True, exist_ok=True)
                ready.rename(self.path)
        pages = [name for each in placed for name in each.files if name in ("report.html", "comparison.html")]
        say(f"Report: {self.path / pages[0]}" if pages else f"Files: {self.path}")


def _check(folder: Path, stages: tuple[str, ...], given: set[Path]) -> None:
    parent = _nearest_existing(folder)
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise AfmlError(f"--out {folder}: {parent} is not a folder that can be written to.")
    own = _own_files(folder, _read_manifest(folder).runs)
    present = [path for part in ("", "inputs", "figures") for path in (folder / part).glob("*")]
    for path in present:
        name = path.relative_to(folder).as_posix()
        written = any(is_artifact_of(stage, name) for stage in stages)
        in_the_way = name in ("inputs", "figures") and not path.is_dir()
        if in_the_way or (written and name not in own) or (name in own and path in given):
            raise _not_ours(path)


def _merge(ready: Path, folder: Path, placed: list[Placed], runs: tuple[StoredRun, ...]) -> None:
    earlier = _read_manifest(folder).runs
    kept = [each for each in earlier if _stays(each, runs)]
    dropped = [each for each in earlier if each not in kept]
    new = {name: sha256 for each in placed for name, sha256 in each.files.items()}
    stale = _own_files(folder, dropped) - {name for each in kept for name in each.files}
    for name, sha256 in new.items():
        if os.path.lexists(folder / name) and name not in stale and _sha256(folder / name) != sha256:
            raise AfmlError(f"{_not_ours(folder / name)} The results are in run {runs[-1].run_id}.")

    # A kill between these renames leaves every file listed, and no page beside tables that are not its own.
    _write_manifest(folder, earlier + placed)
    for name in sorted(stale, key=lambda name: not name.endswith(".html")):
        (folder / name).unlink()
    for name in sorted(new, key=lambda name: name.endswith(".html")):
        (folder / name).parent.mkdir(exist_ok=True)
        (ready / name).replace(folder / name)
    _write_manifest(folder, kept + placed)
    if replaced := {each.run_id for each in dropped} - {run.run_id for run in runs}:
        say(f"In {folder}, this replaced the files of the runs {', '.join(sorted(replaced))}.")


def _stays(earlier: Placed, runs: tuple[StoredRun, ...]) -> bool:
    if earlier.stage in [run.stage for run in runs]:
        return False
    if earlier.stage in BESIDE_A_STUDY or runs[-1].stage in BESIDE_A_STUDY:
        return True
    # Of a study, only the runs that alone led to the new ones.
    run = runs[0]
    while len(run.upstream) == 1:
        [run] = run.upstream
        if run.run_id == earlier.run_id:
            return True
    return False


def _download(run: StoredRun, ready: Path) -> Placed:
    before = set(ready.rglob("*"))
    run.download(ready)
    files = [path for path in sorted(set(ready.rglob("*")) - before) if path.is_file()]
    hashes = {path.relative_to(ready).as_posix(): str(_sha256(path)) for path in files}
    return Placed(run_id=run.run_id, stage=run.stage, files=hashes)


def _own_files(folder: Path, placed: list[Placed]) -> set[str]:
    """A file that was edited since has become the user's."""
    return {
        name
        for each in placed
        for name, sha256 in each.files.items()
        if is_artifact_of(each.stage, name) and _sha256(folder / name) == sha256
    }


def _given_files(settings: OutputSettings) -> set[Path]:
    options = settings.model_dump().values()
    values = [value for option in options for value in (option if isinstance(option, list) else [option])]
    return {Path(value).resolve() for value in values if isinstance(value, str) and Path(value).is_file()}


def _read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).exists():
        return Manifest()
    try:
        return Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except ValidationError:
        raise _not_ours(folder / MANIFEST) from None


def _write_manifest(folder: Path, placed: list[Placed]) -> None:
    draft = folder / f".{MANIFEST}"
    draft.write_text(Manifest(runs=placed).model_dump_json(indent=1), encoding="utf-8")
    draft.replace(folder / MANIFEST)


def _sha256(path: Path) -> str | None:
    return file_digest(path) if path.is_file() and not path.is_symlink() else None


def _nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if each.exists())


def _not_ours(path: Path) -> AfmlError:
    return AfmlError(
        f"--out would overwrite {path}, which may be your own. Move it, or choose another folder."
    )
