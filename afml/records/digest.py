"""Hashes that name and compare content. Stored runs and journals depend on this exact form."""

import hashlib
import json
from pathlib import Path
from typing import Any

_encode = json.JSONEncoder(sort_keys=True, default=str).encode


def digest(value: Any) -> str:
    return hashlib.sha256(_encode(value).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def weights_digest(path: Path) -> str:
    """A model's folder or file has no commit, but another checkpoint saved there must not pass for it."""
    files = sorted(path.glob("*.*")) if path.is_dir() else [path]
    return f"files-{digest([(file.name, file.stat().st_size, file.stat().st_mtime) for file in files])[:12]}"
