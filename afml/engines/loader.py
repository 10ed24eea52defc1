"""Models that run in this process: checked before their weights load, and loaded once."""

import gc
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

from afml.console import say
from afml.engines.interface import HARDWARE, Weights
from afml.engines.tokenizer import ChatTokenizer
from afml.engines.vllm import gpu_count
from afml.errors import AfmlError
from afml.records.digest import weights_digest

# By name, since importing an engine can take seconds.
IN_PROCESS = {
    "transformers": "afml.engines.embedded.engine:TransformersWeights",
    "vllm": "afml.engines.vllm:VllmWeights",
}


def best_engine() -> str:
    return "vllm" if find_spec("vllm") and gpu_count() else "transformers"


def weights_class(engine: str) -> type[Weights]:
    return resolve_name(IN_PROCESS[engine])


@dataclass(frozen=True)
class LocalModel:
    name: str
    revision: str | None
    engine: str
    arguments: dict[str, Any]
    """As `Weights.checked` returned them."""
    tokenizer: ChatTokenizer = field(compare=False)

    def facts(self) -> dict[str, Any]:
        return {
            "model_revision": self.revision or weights_digest(Path(self.name)),
            "dtype": self.arguments.get("dtype", "auto"),
            "engine_args": {k: v for k, v in self.arguments.items() if k not in {*HARDWARE, "dtype"}},
        }


class Loader:
    """Holds one model at a time, and keeps it for as long as the same one is asked for."""

    def __init__(self) -> None:
        self.model: LocalModel | None = None
        self.weights: Weights | None = None

    def load(self, model: LocalModel) -> Weights:
        if self.weights is None or model != self.model:
            self.release()
            self.weights, self.model = self._load(model), model
        return self.weights

    def _load(self, model: LocalModel) -> Weights:
        say(f"Loading {model.name} on {model.engine}.")
        try:
            return weights_class(model.engine)(model.name, model.revision, model.arguments, model.tokenizer)
        except Exception as error:  # vLLM's own errors have no narrower base
            problem = " ".join(str(error).split())[:400]
            raise AfmlError(f"{model.engine} could not load {model.name}: {problem}") from error

    def release(self) -> None:
        if self.weights is not None:
            self.weights.close()
            self.model = self.weights = None
            gc.collect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
