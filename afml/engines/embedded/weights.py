"""Loading a transformers model in the form that this machine runs fastest."""

import subprocess
import sys
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, Self

import psutil
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AutoModelForCausalLM

from afml.engines.embedded.shared_prefix import suits

LARGEST_BATCH = 64
LARGEST_GPU_BATCH = 256
USUAL_ROW = 512  # tokens after the shared prefix


def native_dtype() -> str:
    """Emulated bfloat16 is several times slower than float32."""
    native = _gpu_has_bfloat16() if torch.cuda.device_count() else _cpu_has_bfloat16()
    return "bfloat16" if native else "float32"


@cache
def _gpu_has_bfloat16() -> bool:
    """Asked in another process: once this one has touched CUDA, vLLM can no longer fork it."""
    question = "import sys, torch; sys.exit(not torch.cuda.is_bf16_supported(False))"
    return subprocess.run([sys.executable, "-c", question], capture_output=True).returncode == 0


def _cpu_has_bfloat16() -> bool:
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def load_model(name: str, revision: str | None = None, **arguments: Any) -> Any:
    defaults = {"trust_remote_code": False, "dtype": native_dtype()}
    model = AutoModelForCausalLM.from_pretrained(name, revision=revision, **defaults | arguments).eval()
    if torch.cuda.is_available():
        return model.cuda()
    if model.dtype == torch.bfloat16 and _cpu_has_bfloat16() and suits(model.config):
        for path in [path for path, module in model.named_modules() if type(module) is torch.nn.Linear]:
            model.set_submodule(path, PackedLinear(model.get_submodule(path)))
    return model


def any_shape_attention() -> AbstractContextManager[None]:
    """Leaves out cuDNN, which torch prefers on recent GPUs, and which plans anew for each length."""
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


class PackedLinear(torch.nn.Module):
    """A linear layer whose weights are laid out for the processor once, where torch does so on every call."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), LARGEST_BATCH)
        self.bias = linear.bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs, self.packed, self.bias, "none", [], "")

    def __deepcopy__(self, _: object) -> Self:
        return self  # packed weights never change, and cannot be copied


def fitting_batch_size(model: Any, longest: int) -> int:
    """The largest power of two whose keys and values take a third of the free memory at most."""
    largest = LARGEST_BATCH
    if model.device.type == "cuda" and suits(model.config):
        # Few rows use up their budgets, and `cache_bytes` makes some wait when many do.
        largest, longest = LARGEST_GPU_BATCH, min(longest, USUAL_ROW)
    config = model.config.get_text_config()
    heads = getattr(config, "num_attention_heads", 1)
    channels = getattr(config, "head_dim", None) or config.hidden_size // heads
    width = channels * (getattr(config, "num_key_value_heads", None) or heads)
    row = 2 * config.num_hidden_layers * width * model.dtype.itemsize * longest
    return min(largest, _power_of_two(_free_bytes(model) // 3 // row))


def cache_bytes(model: Any) -> int | None:
    """What the rows' keys and values may take on a GPU. On a CPU, the batch size alone bounds them."""
    return _power_of_two(_free_bytes(model) * 2 // 3) if model.device.type == "cuda" else None


def _free_bytes(model: Any) -> int:
    if model.device.type != "cuda":
        return psutil.virtual_memory().available
    torch.cuda.empty_cache()  # or what an earlier engine has let go of counts as taken
    return torch.cuda.mem_get_info()[0]


def _power_of_two(most: int) -> int:
    """Batches affect rounding, so a small change in the free memory should seldom change them."""
    return 1 << (max(1, most).bit_length() - 1)
