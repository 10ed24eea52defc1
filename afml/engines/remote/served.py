"""What is behind a model's name at an address. Two checkpoints are often served under one name."""

import os
import re
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from afml.engines.interface import Result
from afml.records.digest import weights_digest

SNAPSHOT = re.compile(r"(?<!\d)20\d\d-?(?:0[1-9]|1[0-2])-?(?:0[1-9]|[12]\d|3[01])(?!\d)")
"""A whole date in a model's name, as in gpt-4o-2024-08-06."""

Ask = Callable[[str, Callable[[Any], Any]], Awaitable[Any]]
"""Reads a path of the server's own, beside /v1. It gives None where there is no such reply."""


class Served(NamedTuple):
    model: str
    """As its replies name it."""
    weights: str
    """As its list of models describes them."""
    fingerprint: str
    checkpoint: str | None
    """A digest of the weights. Blank for hosted ones, and None for files that afml cannot see."""
    silent_context: int | None = None
    """The tokens past which it drops the start of a conversation, where others give an error."""

    @property
    def is_pinned(self) -> bool:
        """Whether other weights could not stand behind this description."""
        return bool(self.checkpoint or (self.checkpoint == "" and SNAPSHOT.search(self.model)))

    def __str__(self) -> str:
        described = " from ".join(dict.fromkeys(filter(None, (self.model, self.weights))))
        return f"{described} ({self.checkpoint})" if self.checkpoint else described


def with_base(entry: dict[str, Any], listed: object) -> dict[str, Any]:
    """vLLM lists a LoRA adapter's base model as its parent, whose own entry says where that comes from."""
    if not (parent := entry.get("parent")) or not isinstance(listed, list):
        return entry
    base: dict[str, Any] = next((each for each in listed if each["id"] == parent), {})
    context = entry.get("max_model_len") or base.get("max_model_len")
    return entry | {"base": str(base.get("root") or parent), "max_model_len": context}


def weights_of(entry: dict[str, Any]) -> str:
    """What a server says of the weights behind a name: vLLM their source, and llama.cpp their size."""
    meta = entry.get("meta")
    size = meta.get("size") if isinstance(meta, dict) else None
    own = str(entry.get("root") or (f"{size} bytes" if size else ""))
    return f"{own or entry['id']} on {entry['base']}" if "base" in entry else own


async def find_served(reply: Result, entry: dict[str, Any], ask: Ask, address: str) -> Served:
    """From one of the service's replies, and the model's entry in its list."""
    model = reply.answered_by
    served = partial(Served, model, weights_of(entry), reply.system_fingerprint)
    if reply.system_fingerprint == "fp_ollama":
        checkpoint = await ask("/api/tags", partial(_ollama_digest, model))
        return served(checkpoint, await ask("/api/ps", partial(_ollama_context, model)))
    if entry.get("owned_by") == "llamacpp":
        path = await ask("/props", lambda props: str(props["model_path"]))
        return served(_checkpoint_at([path], address) if path else None)
    sources = [str(entry[key]) for key in ("root", "base") if entry.get(key)]
    if any(source.startswith(("/", ".")) or is_on_this_machine(source) for source in sources):
        return served(_checkpoint_at(sources, address))
    return served("")


def is_on_this_machine(path: str) -> bool:
    """`Path.exists` would raise for a server's path under another user's home, such as /root."""
    return os.access(path, os.R_OK)


def _checkpoint_at(paths: list[str], address: str) -> str | None:
    """Another machine's path says nothing of the files that this one has there."""
    if not (_is_loopback(urlsplit(address).hostname or "") and all(map(is_on_this_machine, paths))):
        return None
    return "+".join(weights_digest(Path(path)) for path in paths)


def _is_loopback(host: str) -> bool:
    return host in ("localhost", "::1", "0.0.0.0") or host.startswith("127.")


def _ollama_digest(model: str, saved: Any) -> str | None:
    return next((each["digest"][:12] for each in _named(model, saved["models"])), None)


def _ollama_context(model: str, loaded: Any) -> int | None:
    """Models that share their weights are loaded once, under the name of the first."""
    candidates = _named(model, loaded["models"]) or loaded["models"]
    return min((each["context_length"] for each in candidates), default=None)


def _named(model: str, models: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [each for each in models if each["name"].lower() in (model.lower(), f"{model.lower()}:latest")]
