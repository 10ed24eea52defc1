"""The folder that `--out` names. It holds one study, and afml replaces only files that it wrote itself."""

import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from afml.console import say
from afml.errors import AfmlError
from afml.records.digest import digest
from afml.runs.artifacts import STUDIES, is_artifact_of
from afml.runs.folder import ListedRun, is_unchanged, read_manifest, sha256_of, write_manifest
from afml.runs.names import distinct_labels
from afml.settings.options import OutputSettings
from afml.tracking.portable import Logged, find_copy
from afml.tracking.store import Store, state_folder
from afml.tracking.stored import StoredRun

SUBFOLDERS = ("inputs", "figures", "latex")
BESIDE_A_STUDY = ("plan", "validate-judge")
"""These stages' results belong to no study, so they push none out."""


class ResultFolder:
    """Made before the work, so that a folder that cannot take the results is refused at once."""

    def __init__(self, settings: OutputSettings, store: Store, *stages: str) -> None:
        self.path = Path(settings.out).resolve() if settings.out else None
        self.store = store
        if not self.path:
            return
        given = _given_paths(settings)
        _check(self.path, stages, given)
        if self.path not in given:  # a folder that the command reads is loaded into the store
            is_beside = stages[-1] in BESIDE_A_STUDY
            replaced = [
                each
                for each in read_manifest(self.path)
                if each.stage in stages or not (is_beside or each.stage in BESIDE_A_STUDY)
            ]
            _check_copies(self.path, replaced, store)

    def publish(self, *runs: StoredRun) -> None:
        """Put the artifacts of these runs in place together, with all the runs that they were made from."""
        if not self.path:
            return
        lock = FileLock(state_folder() / f"folder-{digest(self.path)[:16]}.lock")
        with lock, tempfile.TemporaryDirectory(prefix=".afml-", dir=_nearest_existing(self.path)) as staging:
            ready = Path(staging, "ready")
            listed = [each for run in runs for each in _assemble(run, ready)]
            is_new = not self.path.exists() or not set(self.path.iterdir()) - {Path(staging)}
            if self.path.exists():
                _merge(ready, self.path, listed, self.store)
            else:
                write_manifest(ready, listed)
                self.path.parent.mkdir(parents=True, exist_ok=True)
                ready.rename(self.path)
            if is_new:  # in a folder of the user's own, it would apply to their files too
                (self.path / ".gitattributes").write_text(
                    "# afml checks these files by their hashes.\n* -text\n"
                )
        pages = [name for each in listed for name in each.files if name in ("report.html", "comparison.html")]
        say(f"Report: {self.path / pages[0]}" if pages else f"Files: {self.path}")


def _check(folder: Path, stages: tuple[str, ...], given: set[Path]) -> None:
    parent = _nearest_existing(folder)
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise AfmlError(f"--out {folder}: {parent} is not a folder that can be written to.")
    own = _own_files(folder, read_manifest(folder))
    present = [path for part in ("", *SUBFOLDERS) for path in (folder / part).glob("*")]
    for path in present:
        name = path.relative_to(folder).as_posix()
        written = any(is_artifact_of(stage, name) for stage in stages)
        in_the_way = name in (*SUBFOLDERS, STUDIES) and not path.is_dir()
        if in_the_way or (written and name not in own) or (name in own and path in given):
            raise _not_ours(path)


def _check_copies(folder: Path, replaced: list[ListedRun], store: Store) -> None:
    """Runs may leave the folder only if the store has them."""
    for each in replaced:
        if not find_copy(store, each.run_id, each.content):
            raise AfmlError(
                f"--out {folder} holds the {each.stage} run {each.run_id}, which is not in this store. "
                f"It may be the only copy: choose another folder, or run `afml import-results {folder}`."
            )
        for study in each.studies(folder):
            _check_copies(study, read_manifest(study), store)


def _merge(ready: Path, folder: Path, listed: list[ListedRun], store: Store) -> None:
    earlier = read_manifest(folder)
    kept = [each for each in earlier if _stays(each, listed)]
    dropped = [each for each in earlier if each not in kept]
    _check_copies(folder, dropped, store)
    new = {name: sha256 for each in listed for name, sha256 in each.files.items()}
    stale = _own_files(folder, dropped) - {name for each in kept for name in each.files}
    for name, sha256 in new.items():
        if os.path.lexists(folder / name) and name not in stale and sha256_of(folder / name) != sha256:
            raise AfmlError(f"{_not_ours(folder / name)} The results are in run {listed[-1].run_id}.")

    # A kill between these renames leaves every file listed, and no page beside tables that are not its own.
    write_manifest(folder, earlier + listed)
    for name in sorted(stale, key=lambda name: not name.endswith(".html")):
        (folder / name).unlink()
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):  # it still holds something
                (folder / parent).rmdir()
    for name in sorted(new, key=lambda name: name.endswith(".html")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (ready / name).replace(folder / name)
    write_manifest(folder, kept + listed)
    if replaced := {each.run_id for each in dropped} - {each.run_id for each in listed}:
        say(f"In {folder}, this replaced the files of the runs {', '.join(sorted(replaced))}.")


def _stays(earlier: ListedRun, listed: list[ListedRun]) -> bool:
    if earlier.stage in [each.stage for each in listed]:
        return False
    if earlier.stage in BESIDE_A_STUDY or listed[-1].stage in BESIDE_A_STUDY:
        return True
    # Of a study, only what was made from the same verdicts: an analysis beside a swap.
    judged = [each.run_id for each in listed if each.stage == "judge"]
    return bool(judged) and earlier.upstream == judged


def _assemble(run: StoredRun, ready: Path) -> list[ListedRun]:
    """One chain of runs lies side by side. Where several studies meet, each is a result folder of its own."""
    upstream = [] if run.stage in (*BESIDE_A_STUDY, "reproduce") else run.upstream
    several = len(upstream) > 1 or run.stage == "compare"
    chain = _assemble(upstream[0], ready) if upstream and not several else []
    before = set(ready.rglob("*"))
    if several:
        labels = distinct_labels(upstream)
        for number, study in enumerate(upstream, 1):
            name = re.sub(r"[^\w-]+", "-", labels[study.run_id], flags=re.ASCII)[:80]
            inner = ready / STUDIES / f"{number}-{name}"
            write_manifest(inner, _assemble(study, inner))
    run.download(ready)
    files = [path for path in sorted(set(ready.rglob("*")) - before) if path.is_file()]
    hashes = {path.relative_to(ready).as_posix(): str(sha256_of(path)) for path in files}
    own = ListedRun(
        run_id=run.run_id, stage=run.stage, upstream=run.record.upstream, files=hashes, logged=Logged.of(run)
    )
    return [*chain, own]


def _own_files(folder: Path, listed: list[ListedRun]) -> set[str]:
    """A file that was edited since has become the user's."""
    return {
        name
        for each in listed
        for name, sha256 in each.files.items()
        if is_artifact_of(each.stage, name) and is_unchanged(folder / name, sha256)
    }


def _given_paths(settings: OutputSettings) -> set[Path]:
    options = settings.model_dump(exclude={"out"}).values()
    values = [value for option in options for value in (option if isinstance(option, list) else [option])]
    return {
        Path(value).resolve() for value in values if isinstance(value, str) and value and Path(value).exists()
    }


def _nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if each.exists())


def _not_ours(path: Path) -> AfmlError:
    return AfmlError(
        f"--out would overwrite {path}, which may be your own. Move it, or choose another folder."
    )
