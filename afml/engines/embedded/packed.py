"""Layers that hold their weights in the form that suits the processor."""

import ctypes
import mmap
import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Self

import torch
from scipy.linalg import hadamard
from torch import Tensor

USUAL_ROWS = 64
ROTATED = 64
"""Channels are mixed in blocks of this many before they are rounded to 8 bits."""
ROTATION = torch.tensor(hadamard(ROTATED))
ZERO = 128
"""The byte that stands for zero. oneDNN's fast kernels take unsigned inputs."""
CACHED = 2**21
"""This many weights in float32 stay in the processor's cache."""


def cpu_has_bfloat16() -> bool:
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def cpu_has_int8() -> bool:
    """Without these instructions, oneDNN's sums of 8-bit products can overflow."""
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_vnni") or capabilities.get("avx_vnni"))


class PackedLinear(torch.nn.Module):
    """The same weights in bfloat16, laid out once, where torch does so on every call."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), USUAL_ROWS)
        self.bias = linear.bias

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs, self.packed, self.bias, "none", [], "")

    def __deepcopy__(self, _: object) -> Self:
        return self  # packed weights never change, and cannot be copied


class WidenedLinear(torch.nn.Module):
    """Sums in float32 over weights that stay as they are stored, which is usually half the size."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.stored, self.bias = linear.weight.detach(), linear.bias

    def forward(self, inputs: Tensor) -> Tensor:
        blocks = self.stored.split(CACHED // self.stored.shape[1] // 64 * 64 or 64)
        parts = [
            torch.ops.mkldnn._linear_pointwise(inputs, rows.float(), None, "none", [], "") for rows in blocks
        ]
        return torch.cat(parts, -1) if self.bias is None else torch.cat(parts, -1) + self.bias


class WidenedEmbedding(torch.nn.Module):
    def __init__(self, embedding: torch.nn.Embedding) -> None:
        super().__init__()
        self.stored = embedding.weight.detach()

    def forward(self, ids: Tensor) -> Tensor:
        return self.stored[ids].float()


def widen(model: Any) -> None:
    layers = {torch.nn.Linear: WidenedLinear, torch.nn.Embedding: WidenedEmbedding}
    for path, module in list(model.named_modules()):
        if type(module) in layers:
            model.set_submodule(path, layers[type(module)](module))
    model.float()


class Int8Linear(torch.nn.Module):
    """Weights and inputs in 8 bits, with a scale for each output channel and each token.

    A few channels are far larger than the rest, and would take up the whole range. Rotating weights and
    inputs alike by a Hadamard matrix spreads them out, and leaves their product as it is.
    """

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.bias = linear.bias
        parts = [_in_steps(_rotated(rows.float())) for rows in linear.weight.detach().split(256)]
        weights = torch.cat([steps.round_().to(torch.int8) for steps, _ in parts])
        self.scales = torch.cat([step for _, step in parts]).flatten() / ROTATED
        self.zeros = torch.zeros(len(weights), dtype=torch.int64)
        self.is_packed = cpu_has_int8() and not torch.cuda.is_available()
        self.weights = torch.ops.onednn.qlinear_prepack(weights, None) if self.is_packed else weights

    def forward(self, inputs: Tensor) -> Tensor:
        rounded, step = _in_bytes(inputs)
        if self.is_packed:
            outputs = torch.ops.onednn.qlinear_pointwise(
                *(rounded, 1.0, ZERO, self.weights, self.scales, self.zeros, None),
                *(1.0, 0, inputs.dtype, "none", [], ""),
            )
        else:  # the same sums, so that a run can be repeated on any machine
            steps = rounded.float() - ZERO
            outputs = (steps @ self.weights.to(steps).T * self.scales.to(steps)).to(inputs.dtype)
        outputs.mul_(step)
        return outputs if self.bias is None else outputs + self.bias


@lru_cache(1)  # tensors hash by identity, and the layers that share an input follow each other
def _in_bytes(inputs: Tensor) -> tuple[Tensor, Tensor]:
    steps, step = _in_steps(_rotated(inputs))
    return steps.add_(ZERO + 0.5).to(torch.uint8), step.to(inputs.dtype)


def _rotated(values: Tensor) -> Tensor:
    return (values.reshape(-1, ROTATED) @ ROTATION.to(values)).view(values.shape)


def _in_steps(values: Tensor) -> tuple[Tensor, Tensor]:
    """Each row scaled to lie within 127 of zero, and the size of its step."""
    largest = torch.maximum(values.amax(-1, keepdim=True), -values.amin(-1, keepdim=True))
    step = largest.float().clamp_(min=1e-12) / 127
    return values.float().mul_(1 / step), step


def pack(model: Any, layer: Callable[[torch.nn.Linear], torch.nn.Module]) -> None:
    """Replace every linear layer, and let go of the file that the weights were mapped from."""
    embeddings = model.get_input_embeddings().weight
    for path in [path for path, module in model.named_modules() if type(module) is torch.nn.Linear]:
        linear = model.get_submodule(path)
        model.set_submodule(path, layer(linear))
        if linear.weight is not embeddings:
            _discard(linear.weight)
    # The file stays mapped for as long as any tensor lies in it.
    for parameter in model.parameters():
        parameter.data = parameter.data.clone()


def _discard(weights: Tensor) -> None:
    """Give back the pages of weights that will not be read again, or the model would be in memory twice."""
    start = weights.data_ptr() + -weights.data_ptr() % mmap.PAGESIZE
    length = (weights.data_ptr() + weights.nbytes - start) // mmap.PAGESIZE * mmap.PAGESIZE
    if sys.platform == "linux" and length > 0:
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(length), mmap.MADV_DONTNEED)
