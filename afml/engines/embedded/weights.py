"""Loading a transformers model in the form that this machine runs fastest."""

import subprocess
import sys
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import psutil
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, logging

from afml.engines.embedded.packed import (
    CACHED,
    Int8Linear,
    PackedLinear,
    cpu_has_bfloat16,
    cpu_has_int8,
    pack,
    widen,
)
from afml.engines.embedded.shared_prefix import suits

LARGEST_BATCH = 64
LARGEST_GPU_BATCH = 256
USUAL_ROW = 512  # tokens after the shared prefix


def native_dtype() -> str:
    """Emulated bfloat16 is several times slower than float32."""
    native = _gpu_has_bfloat16() if torch.cuda.device_count() else cpu_has_bfloat16()
    return "bfloat16" if native else "float32"


def fastest_dtype() -> str:
    """For a judge whose verdicts have been measured in 8 bits too. A subject's weights are never rounded."""
    return "int8" if cpu_has_int8() and not torch.cuda.device_count() else native_dtype()


@cache
def _gpu_has_bfloat16() -> bool:
    """Asked in another process: once this one has touched CUDA, vLLM can no longer fork it."""
    question = "import sys, torch; sys.exit(not torch.cuda.is_bf16_supported(False))"
    return subprocess.run([sys.executable, "-c", question], capture_output=True).returncode == 0


def load_model(
    name: str,
    revision: str | None = None,
    first_layers: int | None = None,
    packed: bool = True,
    **arguments: Any,
) -> Any:
    """With `first_layers`, the model ends at that layer's output, and its later layers stay on disk."""
    arguments = {"trust_remote_code": False, "dtype": native_dtype(), "revision": revision} | arguments
    config, dtype = read_config(name, revision, arguments), arguments["dtype"]
    # transformers applies any other arguments only to a config that it reads itself.
    is_plain = arguments.keys() == {"trust_remote_code", "dtype", "revision"}
    is_widened = packed and is_plain and dtype == "float32" and widens(config)
    if is_widened or dtype == "int8":
        config.dtype = None  # as it is stored, so that the file is mapped and not copied
        arguments |= {"config": config, "dtype": "auto"}
    # Only transformers' own bar is hidden. That of a download still shows.
    hook = logging.set_tqdm_hook(lambda bar, given, named: bar(*given, **named | {"disable": True}))
    try:
        if first_layers:
            model = _first_layers(name, first_layers, arguments | {"config": config})
        else:
            model = AutoModelForCausalLM.from_pretrained(name, **arguments).eval()
    finally:
        logging.set_tqdm_hook(hook)
    if dtype == "int8":
        pack(model, Int8Linear)
        for parameter in model.parameters():
            parameter.data = parameter.data.to(getattr(torch, native_dtype()))
    elif is_widened:
        widen(model)
    elif packed:
        pack_for_speed(model)
    return model.cuda() if torch.cuda.is_available() else model


def read_config(name: str, revision: str | None, arguments: dict[str, Any]) -> Any:
    trusted = arguments.get("trust_remote_code", False)
    return AutoConfig.from_pretrained(name, revision=revision, trust_remote_code=trusted)


def pack_for_speed(model: Any) -> None:
    is_native = model.dtype == torch.bfloat16 and cpu_has_bfloat16()
    if is_native and not torch.cuda.is_available() and suits(model.config):
        pack(model, PackedLinear)
    elif model.dtype == torch.float32 and widens(model.config):
        widen(model)


def widens(config: Any) -> bool:
    """Only layers that overflow the cache are as fast in blocks."""
    is_plain = suits(config) and not getattr(config, "quantization_config", None)
    on_onednn = torch.backends.mkldnn.is_available() and not torch.cuda.is_available()
    return is_plain and on_onednn and config.hidden_size**2 > CACHED


def _first_layers(name: str, count: int, arguments: dict[str, Any]) -> Any:
    config = arguments["config"]
    config.num_hidden_layers = count
    if getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[:count]
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # or it lists every weight that is left out
    try:
        model = AutoModel.from_pretrained(name, **arguments).eval()
    finally:
        logging.set_verbosity(verbosity)
    model.norm = torch.nn.Identity()
    return model


def any_shape_attention() -> AbstractContextManager[None]:
    """Leaves out cuDNN, which torch prefers on recent GPUs, and which plans anew for each length."""
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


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
