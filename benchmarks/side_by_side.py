"""Every command on this checkout and on another, at the same time, so that both meet the same machine.

python -m benchmarks.side_by_side OTHER_CHECKOUT [COMMAND ...]

Named commands get the best of three tries, since one try of a few seconds is noisy.
"""

import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import Manager, get_context
from pathlib import Path
from typing import Any

from benchmarks.harness import ROOT


def time_checkout(checkout: Path, barrier: Any, commands: list[str]) -> dict[str, list[float]]:
    import benchmarks.instant_server  # noqa: F401  # the benchmark's own code is this checkout's on both sides
    import tests.servers  # noqa: F401

    sys.path.insert(0, str(checkout))
    from benchmarks.interfaces import timings

    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(AFML_STATE_DIR=folder, MLFLOW_DISABLE_TELEMETRY="true", PYTHONPATH=str(checkout))
        os.chdir(folder)
        try:
            return timings(commands, barrier.wait, tries=3 if commands else 1)
        finally:
            barrier.abort()  # or the other side would wait for one that has failed


if __name__ == "__main__":
    with Manager() as manager, ProcessPoolExecutor(2, get_context("spawn")) as pool:
        barrier = manager.Barrier(2)
        sides = [
            pool.submit(time_checkout, each, barrier, sys.argv[2:])
            for each in (ROOT, Path(sys.argv[1]).resolve())
        ]
        ours, theirs = (side.result() for side in sides)
    for command, seconds in ours.items():
        cells = (
            f"{own:.1f} ({other / own:.2f})" for own, other in zip(seconds, theirs[command], strict=True)
        )
        print(f"| `{command}` | {' | '.join(cells).replace('nan (nan)', '–')} |")
