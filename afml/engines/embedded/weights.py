"""Loading a transformers model in the form that this machine runs fastest."""

import subprocess
import sys
from functools import cache
from typing import Any, Self

import psutil
import torch
from transformers import AutoModelForCausalLM

from afml.engines.embedded.shared_prefix import suits

LARGEST_BATCH = 64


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
    config = model.config.get_text_config()
    heads = getattr(config, "num_attention_heads", 1)
    width = config.hidden_size * (getattr(config, "num_key_value_heads", None) or heads) // heads
    row = 2 * config.num_hidden_layers * width * model.dtype.itemsize * longest
    free = torch.cuda.mem_get_info()[0] if model.device.type == "cuda" else psutil.virtual_memory().available
    return min(LARGEST_BATCH, 1 << (max(1, free // 3 // row).bit_length() - 1))
