"""How to run the community CPU build of vLLM, for tests and benchmarks."""

from afml.engines.embedded.weights import native_dtype

VARIABLES = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_CPU_KVCACHE_SPACE": "2",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
}
# With chunked prefill, a seeded request kills this build.
# The cache holds whole blocks only, and this build's default block is 128 tokens where a GPU's is 16.
ARGUMENTS = {
    "max_model_len": 2048,
    "dtype": native_dtype(),
    "enforce_eager": True,
    "enable_chunked_prefill": False,
    "block_size": 32,
}


def server_arguments(model: str, port: int) -> list[str]:
    """Arguments for python, since `vllm serve` crashes in this build."""
    options = f"--max-model-len 2048 --dtype {ARGUMENTS['dtype']} --enforce-eager --block-size 32"
    options += " --no-enable-chunked-prefill"
    address = ["--host", "127.0.0.1", "--port", str(port)]
    return ["-m", "vllm.entrypoints.openai.api_server", "--model", model, *address, *options.split()]
