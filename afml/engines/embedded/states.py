"""A model's hidden states for prompts that share their start."""

import warnings
from copy import deepcopy
from typing import Any

import torch
from transformers import DynamicCache

from afml.engines.embedded.weights import any_shape_attention

WIDTH_STEP = 16  # torch compiles a kernel for each new shape
CHUNK = 2048  # tokens in one pass, which bounds the memory that a long text takes


class StateReader:
    """Reads one prompt at a time, so that no result depends on a batch."""

    def __init__(self, model: Any, prefix: list[int]) -> None:
        """`model` is one that `load_model` gave with `first_layers`."""
        self.model, self.prefix = model, prefix
        self.cache = DynamicCache()
        self._forward(prefix, self.cache)

    def states(self, prompt: list[int]) -> torch.Tensor:
        """The last layer's output for each token after the prefix."""
        own, cache = prompt[len(self.prefix) :], deepcopy(self.cache)
        padded = own + [0] * (-len(own) % WIDTH_STEP)
        chunks = [
            self._forward(padded[start : start + CHUNK], cache) for start in range(0, len(padded), CHUNK)
        ]
        return torch.cat(chunks)[: len(own)]

    @torch.no_grad()
    def _forward(self, tokens: list[int], cache: DynamicCache) -> torch.Tensor:
        with any_shape_attention(), warnings.catch_warnings():
            # Its new name is not in every transformers that afml takes, and the old one is.
            warnings.filterwarnings("ignore", "`past_key_values` is deprecated")
            output = self.model(torch.tensor([tokens], device=self.model.device), past_key_values=cache)
        return output.last_hidden_state[0].float().cpu()
