"""vLLM in this process."""

import ctypes
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from itertools import count
from typing import Any

from afml.engines.interface import Finish, Request, Result
from afml.engines.reaper import start_reaper
from afml.engines.sources import Source
from afml.engines.tokenizer import ChatTokenizer
from afml.errors import AfmlError
from afml.secrets import scrub

DEFAULTS = {
    "enable_prefix_caching": True,
    "trust_remote_code": False,
    "generation_config": "vllm",
    "scheduling_policy": "priority",  # lets an answer go ahead of scratchpads that have not started
}
RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
"""The values that vLLM takes for max_lora_rank."""


def gpu_count() -> int:
    import torch

    return torch.cuda.device_count()  # unlike is_available, this leaves vLLM free to fork


def driver_cuda_version() -> int | None:
    """The newest major version of CUDA that the NVIDIA driver runs. Asking it leaves vLLM free to fork."""
    version = ctypes.c_int()
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        return None
    return version.value // 1000 or None


def _old_driver() -> str | None:
    """GPUs are counted without starting CUDA, so an old driver would show only after the download."""
    import torch

    needed, found = int((torch.version.cuda or "0").split(".")[0]), driver_cuda_version()
    if found is None or found >= needed:
        return None
    return f"an NVIDIA driver for CUDA {needed} (this one is for {found}), or older builds of vllm and torch"


@cache
def _scrub_its_log() -> None:
    """vLLM prints the arguments that it was given."""
    make = logging.getLogRecordFactory()

    def scrubbed(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = make(*arguments, **options)
        if (record.name or "").startswith("vllm"):
            record.msg, record.args = scrub(record.getMessage()), ()
        return record

    logging.setLogRecordFactory(scrubbed)


class VllmWeights:
    @staticmethod
    def checked(arguments: dict[str, Any]) -> dict[str, Any]:
        needed = arguments.get("tensor_parallel_size", 1) * arguments.get("pipeline_parallel_size", 1)
        found, missing = gpu_count(), []
        if not find_spec("vllm"):
            missing.append("the vllm package (pip install '.[vllm]')")
        elif needed == 1 and not found:
            from vllm.platforms import current_platform

            found = int(current_platform.is_cpu())
        if arguments.get("distributed_executor_backend") == "ray":
            if not find_spec("ray"):
                missing.append("Ray, which vLLM does not install (pip install 'ray[default]')")
        elif found < needed:
            missing.append(f"{needed} {'GPU' if needed == 1 else 'GPUs'} (this machine has {found})")
        if found and (driver := _old_driver()):
            missing.append(driver)
        if missing:
            raise AfmlError(f"The vllm engine needs {' and '.join(missing)}.")
        return arguments

    def __init__(self, source: Source, arguments: dict[str, Any], tokenizer: ChatTokenizer) -> None:
        os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
        _scrub_its_log()
        from vllm import LLM

        sources = {
            "revision": source.whole.revision,
            "tokenizer": tokenizer.name,
            "tokenizer_revision": tokenizer.revision,
        }
        if source.base:
            rank = min((rank for rank in RANKS if rank >= source.rank), default=source.rank)
            arguments = {"enable_lora": True, "max_lora_rank": rank} | arguments
        self.largest_rank = arguments.get("max_lora_rank", 0) if arguments.get("enable_lora") else 0
        self.adapter_ids = count(1)
        self.adapter = self._adapter(source)
        self.reaper = start_reaper(f"{os.environ.get('VLLM_PROCESS_NAME_PREFIX', 'VLLM')}::")
        try:
            self.core = LLM(source.whole.name, **DEFAULTS | sources | arguments).llm_engine
        except BaseException:
            self.reaper.communicate(b"stop")
            raise

    def _adapter(self, source: Source) -> Any:
        """vLLM caches prefixes by an adapter's name, so no two get the same."""
        from vllm.lora.request import LoRARequest

        number = next(self.adapter_ids)
        return LoRARequest(f"adapter-{number}", number, source.adapter_folder()) if source.base else None

    def switch_to(self, source: Source) -> bool:
        self.adapter = self._adapter(source)
        return source.rank <= self.largest_rank

    def engine(self, tokenizer: ChatTokenizer, batch_size: int, longest: int) -> "VllmEngine":
        # A few more than the scheduler runs at once, so that it never waits and a kill loses little.
        own = self.core.vllm_config.scheduler_config.max_num_seqs * 5 // 4
        return VllmEngine(self.core, batch_size or own, self.adapter)

    def close(self) -> None:
        try:
            self.core.engine_core.shutdown()
        finally:
            del self.core
            self.reaper.communicate(b"stop")


@contextmanager
def _in_one_line() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # vLLM's own errors have no narrower base
        problem = " ".join(str(error).split())[:300]
        raise AfmlError(
            f"vLLM stopped ({type(error).__name__}: {problem}). Finished work is kept."
        ) from error


class VllmEngine:
    def __init__(self, core: Any, capacity: int, adapter: Any = None) -> None:
        self.core, self.capacity, self.adapter = core, capacity, adapter
        self.requests: dict[str, Request] = {}
        self.numbers = count()

    @_in_one_line()
    def submit(self, request: Request) -> None:
        from vllm.sampling_params import RequestOutputKind, SamplingParams

        sampling = SamplingParams(
            **request.sampling() | ({"max_tokens": 1} if request.labels else {}),
            stop=request.stop,
            logprob_token_ids=list(request.labels) or None,
            output_kind=RequestOutputKind.FINAL_ONLY,
        )
        name = str(next(self.numbers))
        self.requests[name] = request
        (prompt,) = self.core.renderer.render_cmpl([{"prompt_token_ids": request.prompt}])
        self.core.add_request(
            name, prompt, sampling, lora_request=self.adapter, priority=0 if request.follows else 1
        )

    @_in_one_line()
    def collect(self) -> list[tuple[Request, Result]]:
        outputs: list[Any] = []
        while not outputs:
            outputs = [output for output in self.core.step() if output.finished]
        requests = [self.requests.pop(output.request_id) for output in outputs]
        return [
            (request, _result(request, output)) for request, output in zip(requests, outputs, strict=True)
        ]

    def reset(self) -> None:
        if self.requests:
            with suppress(Exception):  # a dead engine has nothing to abort, and its first error says why
                self.core.abort_request(list(self.requests))
        self.requests.clear()


def _result(request: Request, output: Any) -> Result:
    reply = output.outputs[0]
    if reply.finish_reason not in ("stop", "length"):
        return Result("error", error=f"vLLM ended the request with {reply.finish_reason}")
    finish: Finish = "length"
    if reply.finish_reason == "stop":
        finish = "stop" if isinstance(reply.stop_reason, str) else "end_of_turn"
    return Result(
        finish,
        reply.text,
        logprobs=tuple(reply.logprobs[0][token].logprob for token in request.labels),
        prompt_tokens=len(output.prompt_token_ids),
        completion_tokens=len(reply.token_ids),
    )
