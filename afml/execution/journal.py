"""Finished work, put on disk at once, so that the same command can continue after any interruption."""

import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

from filelock import FileLock, Timeout

from afml.errors import AfmlError
from afml.records.digest import digest
from afml.secrets import scrub
from afml.tracking.store import Store, state_folder

FORMAT = 2
"""Part of each journal's name."""
SYNC_SECONDS = 1.0
RUN, ENDPOINTS = "run", "endpoints"
"""The keys that are not tasks': the run that the work is for, and where its model was reached."""


def journal_name(store: Store, *work: object) -> str:
    """The same for the same work in the same experiment, also after its folder has been renamed."""
    return digest([FORMAT, store.experiment_key, scrub(work)])[:32]


class Entry(NamedTuple):
    key: str
    done: bool
    value: Any
    notes: dict[str, Any] = {}
    """What determined the value, and what it cost or where it came from. Format 1 has none."""


def _read(file: IO[bytes]) -> Iterator[tuple[Entry, int]]:
    """Each entry with its length."""
    for line in file:
        try:
            yield Entry(*json.loads(line if line.endswith(b"\n") else b"")), len(line)
        except ValueError:  # torn by a kill or a full disk
            return


def read_journal(name: str) -> Iterator[Entry]:
    """A journal's entries so far, without taking it over. One that is gone has none."""
    with suppress(FileNotFoundError), (state_folder() / Path(name).name).open("rb") as file:
        yield from (entry for entry, _ in _read(file))


class Journal:
    """An append-only file of keys and values, named after everything that the work depends on.

    Only offsets stay in memory. A key that was written as not done is readable, but absent on the next try.
    """

    def __init__(self, names: Sequence[str], accepts: Callable[["Journal"], bool] = lambda _: True) -> None:
        """Take over an abandoned journal of these names that `accepts` allows, or start one of the first.

        A journal that another launch holds is never taken.
        """
        folder = state_folder()
        abandoned = [path for name in names for path in sorted(folder.glob(f"{name}-*.jsonl"))]
        numbered = (folder / f"{names[0]}-{number}.jsonl" for number in count())
        for path in chain(abandoned, (path for path in numbered if path not in abandoned)):
            self.path, self.lock = path, FileLock(path.with_suffix(".lock"))
            try:
                self.lock.acquire(timeout=0)
            except Timeout:
                continue
            self._open()
            if not self.end or accepts(self):
                return
            self._close()

    def _open(self) -> None:
        self.file = self.path.open("a+b", buffering=0)
        self.reader = self.path.open("rb")
        self.offsets: dict[str, int] = {}
        self.end, self.synced = 0, time.monotonic()
        for entry, length in _read(self.reader):
            if entry.done:
                self.offsets[entry.key] = self.end
            self.end += length
        self.file.truncate(self.end)
        self.reader.seek(0, os.SEEK_END)  # drops what was buffered of a torn line
        self.inherited = self.end
        """The entries before this offset were written by earlier tries."""
        self.is_kept = False
        """Set where the work ends well but is not complete."""

    def _close(self) -> None:
        self.file.close()
        self.reader.close()
        self.lock.release()

    def __contains__(self, key: str) -> bool:
        return key in self.offsets

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, key: str) -> Any:
        return self.entry(key).value

    def entry(self, key: str) -> Entry:
        self.reader.seek(self.offsets[key])
        return Entry(*json.loads(self.reader.readline()))

    def values(self) -> Iterator[Any]:
        return map(self.__getitem__, self.offsets)

    def clear(self) -> None:
        self.file.truncate(0)
        self.reader.close()  # drops what it had buffered
        self.reader, self.offsets, self.end, self.inherited = self.path.open("rb"), {}, 0, 0

    def write(self, key: str, value: Any, done: bool = True, **notes: Any) -> None:
        line = (json.dumps([key, done, value, notes]) + "\n").encode()
        try:
            written = 0
            while written < len(line):
                written += self.file.write(line[written:])
            if time.monotonic() - self.synced > SYNC_SECONDS:
                os.fsync(self.file.fileno())
                self.synced = time.monotonic()
        except OSError as error:
            raise AfmlError(
                f"Could not write to {self.path.parent}: {error.strerror}. "
                "Finished work is kept: make room, then run the same command."
            ) from None
        self.offsets[key] = self.end
        self.end += len(line)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        """Work that ended well is in MLflow, so its journal goes."""
        if (error is None and not self.is_kept) or not self.end:
            self.path.unlink(missing_ok=True)
        self._close()
