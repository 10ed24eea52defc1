"""The embedded engine: batched sampling on a transformers model."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from afml.engines.embedded.padded_batch import PaddedBatch
from afml.engines.embedded.shared_prefix import Row, SharedPrefix, suits
from afml.engines.embedded.weights import (
    any_shape_attention,
    cache_bytes,
    fitting_batch_size,
    load_model,
    native_dtype,
    pack_for_speed,
)
from afml.engines.interface import HARDWARE, Finish, Request, Result
from afml.engines.sources import Source
from afml.engines.tokenizer import ChatTokenizer

PROMPT_TOKENS_PER_STEP = 32_768
BLOCK = 256
NOT_A_NUMBER = Result("error", error="the model gave NaN logits; try --engine-args dtype=float32")


def sample(logits: torch.Tensor, rows: list[Row]) -> list[int]:
    """Draw each row's next token from its own random stream.

    An exponential race, unlike an inverse CDF, lets rows with one seed and similar distributions pick the
    same token, which coupled sampling relies on. Racing blocks, then tokens within the winning block, gives
    the same distribution from a few hundred random numbers.
    """
    # Drawn first, while a GPU is still working on the logits.
    count = math.ceil(logits.shape[1] / BLOCK) + BLOCK
    drawn = [
        row.random.standard_exponential(count) if row.request.temperature else np.ones(count) for row in rows
    ]
    times = torch.from_numpy(np.stack(drawn)).to(logits.device)
    for banned in {row.request.banned for row in rows} - {()}:
        banning = [[index] for index, row in enumerate(rows) if row.request.banned == banned]
        logits[banning, list(banned)] = -torch.inf
    scale = logits.new_tensor([[row.request.temperature or 1.0] for row in rows])
    probabilities = (logits / scale).softmax(-1)
    if missing := -logits.shape[1] % BLOCK:
        probabilities = torch.nn.functional.pad(probabilities, (0, missing))
    blocks = probabilities.view(len(rows), -1, BLOCK)
    # torch rounds a sum differently from numpy, which stored runs were sampled with.
    weights = blocks.sum(2) if blocks.is_cuda else torch.from_numpy(blocks.numpy().sum(2))
    if greedy := [index for index, row in enumerate(rows) if not row.request.temperature]:
        weights[greedy] = blocks.amax(2)[greedy]
    block = (weights / times[:, :-BLOCK]).argmax(1)
    within = (blocks[torch.arange(len(rows), device=block.device), block] / times[:, -BLOCK:]).argmax(1)
    return (block * BLOCK + within).tolist()


class TransformersEngine:
    def __init__(
        self, model: Any, decode: Callable[[list[int]], str], end_of_turn: set[int], batch_size: int
    ) -> None:
        self.capacity = batch_size
        self.decode = decode
        self.end_of_turn = end_of_turn
        self.runner = SharedPrefix(model, cache_bytes(model)) if suits(model.config) else PaddedBatch(model)
        self.waiting: deque[Request] = deque()
        self.rows: list[Row] = []

    def submit(self, request: Request) -> None:
        self.waiting.append(request)

    @torch.inference_mode()
    def collect(self) -> list[tuple[Request, Result]]:
        finished: list[tuple[Request, Result]] = []
        while not finished:
            self._admit()
            with any_shape_attention():
                rows, logits = self.runner.step(self.rows)
            logits = logits.float()
            broken = logits.sum(-1).isnan()
            tokens, stepped = sample(logits, rows), set(rows)
            self.rows = [row for row in self.rows if row not in stepped]
            for row, scores, token, nan in zip(rows, logits, tokens, broken.tolist(), strict=True):
                if result := NOT_A_NUMBER if nan else self._advance(row, scores, token):
                    finished.append((row.request, result))
                else:
                    self.rows.append(row)
        return finished

    def _admit(self) -> None:
        if self.rows and not self.runner.admits_while_running:
            return
        room = PROMPT_TOKENS_PER_STEP
        while self.waiting and room > 0:
            request = self.waiting.popleft()
            room -= len(request.prompt)
            self.rows.append(Row(request, list(request.prompt), np.random.default_rng(request.seed)))

    def _advance(self, row: Row, logits: torch.Tensor, token: int) -> Result | None:
        request, start = row.request, len(row.request.prompt)
        if request.labels:
            logprobs = logits.log_softmax(-1)[list(request.labels)].tolist()
            return Result("length", logprobs=tuple(logprobs), prompt_tokens=start, completion_tokens=1)
        count = len(row.tokens) - start + 1
        finish: Finish = "end_of_turn"
        if token not in self.end_of_turn:
            row.tokens.append(token)
            stop = request.stop
            if stop and stop in self.decode(row.tokens[-min(count, len(stop)) :]):
                finish = "stop"
            elif count == request.max_tokens:
                finish = "length"
            else:
                return None
        text = self.decode(row.tokens[start:])
        text = text.partition(request.stop)[0] if request.stop else text
        return Result(finish, text, prompt_tokens=start, completion_tokens=count)

    def reset(self) -> None:
        self.waiting.clear()
        self.rows = []
        self.runner.reset()


class TransformersWeights:
    @staticmethod
    def checked(arguments: dict[str, Any]) -> dict[str, Any]:
        usable = {name: value for name, value in arguments.items() if name not in HARDWARE}
        if usable.get("dtype", "auto") == "auto":
            usable["dtype"] = native_dtype()
        return usable

    def __init__(self, source: Source, arguments: dict[str, Any], tokenizer: ChatTokenizer) -> None:
        self.model = load_model(source.whole.name, source.whole.revision, packed=not source.base, **arguments)
        self.adapter = self._adapter(source)

    def _adapter(self, source: Source) -> Any:
        if not source.base:
            return None
        from afml.engines.embedded.adapter import Adapter  # slow to import

        return Adapter(self.model, source.adapter_folder())

    def switch_to(self, source: Source) -> bool:
        """A base that has run by itself is packed, and peft cannot adapt those layers."""
        if not (self.adapter and self.adapter.is_removable):
            return False
        self.adapter.remove()
        self.adapter = self._adapter(source)
        if not source.base:
            pack_for_speed(self.model)
        return True

    def engine(self, tokenizer: ChatTokenizer, batch_size: int, longest: int) -> TransformersEngine:
        batch_size = batch_size or fitting_batch_size(self.model, longest)
        return TransformersEngine(self.model, tokenizer.decode, tokenizer.end_of_turn, batch_size)

    def close(self) -> None:
        del self.model, self.adapter
