"""Run afml and its peers side by side on the same work, and print the ratios.

python -m benchmarks.speed [PART ...]
"""

import os
import sys
import tempfile

from benchmarks import commands, cpu_vllm, interfaces, savings, stopping
from benchmarks.harness import ROOT, measure

MODELS = [f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M")]
VLLM_PYTHON = ROOT / ".venv-vllm/bin/python"


def in_turn(python: object, part: str) -> None:
    """Each model gets a process of its own, so that none inherits another's memory or threads."""
    for model in MODELS:
        print(
            measure(python, "-m", "benchmarks.models", part, model, env=cpu_vllm.VARIABLES).rows,
            end="",
            flush=True,
        )


PARTS = {
    "start": commands.start,
    "service": commands.service,
    "scale": commands.scale,
    "models": commands.models,
    "interfaces": interfaces.interfaces,
    "reuse": savings.reuse,
    "stopping": stopping.savings,
    "planted": savings.planted,
    "transformers": lambda: in_turn(sys.executable, "transformers"),
    "coupling": lambda: in_turn(sys.executable, "coupling"),
    "choices": lambda: print(measure(sys.executable, "-m", "benchmarks.choices").rows, end="", flush=True),
    "vllm": lambda: in_turn(VLLM_PYTHON, "vllm"),
    "server": lambda: in_turn(VLLM_PYTHON, "server"),
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"{min(unknown)} is not one of: {', '.join(PARTS)}")
    for name in ("MLFLOW_TRACKING_URI", "OPENAI_BASE_URL"):
        os.environ.pop(name, None)
    print("| work | afml | other | ratio |\n|---|--:|--:|--:|")
    for name in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(AFML_STATE_DIR=folder, MLFLOW_DISABLE_TELEMETRY="true", PYTHONPATH=str(ROOT))
            os.chdir(folder)
            PARTS[name]()
            os.chdir(ROOT)
