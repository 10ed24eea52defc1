"""Models that run in this process: checked before their weights load, and loaded once."""

import gc
from dataclasses import dataclass, field
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any, Self

from afml.console import say
from afml.engines.interface import HARDWARE, Weights
from afml.engines.sources import Source
from afml.engines.tokenizer import ChatTokenizer
from afml.engines.vllm import gpu_count
from afml.errors import AfmlError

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
    source: Source
    engine: str
    arguments: dict[str, Any]
    """As `Weights.checked` returned them."""
    tokenizer: ChatTokenizer = field(compare=False)

    def facts(self) -> dict[str, Any]:
        return {
            **self.source.facts(),
            "dtype": self.arguments.get("dtype", "auto"),
            "engine_args": {k: v for k, v in self.arguments.items() if k not in {*HARDWARE, "dtype"}},
        }


class Loader:
    """Holds one model at a time, and keeps it for as long as it, or an adapter of its base, is asked for."""

    def __init__(self) -> None:
        self.model: LocalModel | None = None
        self.weights: Weights | None = None

    def load(self, model: LocalModel) -> Weights:
        try:
            if self.weights is None or not (model == self.model or self._switched(model)):
                self.release()
                self.weights = self._load(model)
        except Exception as error:  # vLLM's own errors have no narrower base
            self.release()
            problem = " ".join(str(error).split())[:400]
            raise AfmlError(f"{model.engine} could not load {model.source.name}: {problem}") from error
        self.model = model
        return self.weights

    def _load(self, model: LocalModel) -> Weights:
        say(f"Loading {model.source.whole.name} on {model.engine}.")
        return weights_class(model.engine)(model.source, model.arguments, model.tokenizer)

    def _switched(self, model: LocalModel) -> bool:
        """Whether the loaded base has become this model, by a change of its adapter alone."""
        assert self.model and self.weights
        bases = [(each.source.whole, each.engine, each.arguments) for each in (model, self.model)]
        return bases[0] == bases[1] and self.weights.switch_to(model.source)

    def release(self) -> None:
        if self.weights is not None:
            self.weights.close()
            self.model = self.weights = None
            gc.collect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
