"""What is behind a model's name at an address. Two checkpoints are often served under one name."""

import os
import re
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from afml.engines.interface import Result
from afml.records.digest import weights_digest

MOVING_NAME = re.compile(r"\blatest\b|^deepseek-(chat|reasoner)$")

Ask = Callable[[str, Callable[[Any], Any]], Awaitable[Any]]
"""Reads a path of the server's own, beside /v1. It gives None where there is no such reply."""


class Identity(NamedTuple):
    model: str
    """As its replies name it."""
    weights: str
    """As its list of models describes them."""
    checkpoint: str | None = ""
    """What tells apart weights that share those two. None where they may have been replaced unseen."""
    silent_context: int | None = None
    """The tokens past which it drops the start of a conversation, where others give an error."""

    def __str__(self) -> str:
        described = " from ".join(dict.fromkeys(filter(None, (self.model, self.weights))))
        return f"{described} ({self.checkpoint})" if self.checkpoint else described


def weights_of(entry: dict[str, Any]) -> str:
    """What a server says of the weights behind a name: vLLM their source, and llama.cpp their size."""
    meta = entry.get("meta")
    size = meta.get("size") if isinstance(meta, dict) else None
    return str(entry.get("root") or (f"{size} bytes" if size else ""))


async def find_identity(reply: Result, entry: dict[str, Any], ask: Ask) -> Identity:
    """From one of the service's replies, and the model's entry in its list."""
    model, weights = reply.answered_by, weights_of(entry)
    if reply.system_fingerprint == "fp_ollama":
        checkpoint = await ask("/api/tags", partial(_ollama_digest, model))
        return Identity(model, weights, checkpoint, await ask("/api/ps", partial(_ollama_context, model)))
    if entry.get("owned_by") == "llamacpp":
        path = await ask("/props", lambda props: str(props["model_path"]))
        return Identity(model, weights, _checkpoint_at(path) if path else None)
    if weights.startswith(("/", ".")) or is_on_this_machine(weights):
        return Identity(model, weights, _checkpoint_at(weights))
    return Identity(model, weights, None if MOVING_NAME.search(model) else "")


def is_on_this_machine(path: str) -> bool:
    """`Path.exists` would raise for a server's path under another user's home, such as /root."""
    return os.access(path, os.R_OK)


def _checkpoint_at(path: str) -> str | None:
    return weights_digest(Path(path)) if is_on_this_machine(path) else None


def _ollama_digest(model: str, saved: Any) -> str | None:
    return next((each["digest"][:12] for each in _named(model, saved["models"])), None)


def _ollama_context(model: str, loaded: Any) -> int | None:
    """Models that share their weights are loaded once, under the name of the first."""
    candidates = _named(model, loaded["models"]) or loaded["models"]
    return min((each["context_length"] for each in candidates), default=None)


def _named(model: str, models: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [each for each in models if each["name"].lower() in (model.lower(), f"{model.lower()}:latest")]
