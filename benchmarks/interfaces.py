"""Every command at the usual size and at ten times that, through the CLI, `mlflow run` and Python."""

import io
import math
import os
import sys
import time
from collections.abc import Callable, Collection
from contextlib import chdir, redirect_stderr, redirect_stdout
from itertools import count
from pathlib import Path
from typing import Any

import afml
from afml.cli.mlproject import ENTRY_POINTS
from afml.settings.commands import COMMANDS
from benchmarks.commands import instant, write_queries
from benchmarks.harness import measure
from benchmarks.instant_server import MODEL

USUAL = 44  # queries, as in the default set, so 352 trials
NUMBERS = count()


def by_cli(command: str, options: dict[str, Any]) -> float:
    words = [
        value
        if name == COMMANDS[command].positional
        else f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in options.items()
    ]
    return measure(sys.executable, "-m", "afml", command, *words).seconds


def by_mlflow(command: str, options: dict[str, Any]) -> float:
    [entry_point] = [name for name, its_command in ENTRY_POINTS.items() if its_command == command]
    words = [
        "run",
        Path(afml.__file__).parents[1],
        "-e",
        entry_point,
        "--env-manager=local",
        *(f"-P{n}={v}" for n, v in options.items()),
    ]
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    return measure(sys.executable, "-m", "mlflow", *words, env=path).seconds


def quietly(command: str, options: dict[str, Any]) -> Any:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        return getattr(afml, command.replace("-", "_"))(**options)


def by_python(command: str, options: dict[str, Any]) -> float:
    """With the libraries loaded already, as in a notebook."""
    start = time.perf_counter()
    quietly(command, options)
    return time.perf_counter() - start


def work(address: str, n_queries: int) -> dict[str, dict[str, Any]]:
    subject = {"model": MODEL, "base_url": address, "queries": write_queries(n_queries), "fresh": True}
    judge = {"judge_model": "any", "judge_base_url": address, "fresh": True}
    analyzed = quietly("run", subject | judge | {"out": f"study-{n_queries}"})
    [judged] = analyzed.upstream
    other = quietly("run", subject | judge | {"seed": 1})
    analyzed.trials[["query", "answer", "complied"]][: 2 * n_queries].to_csv("labels.csv", index=False)
    return {
        "generate": subject,
        "judge": judge | {"run": judged.upstream[0].run_id},
        "analyze": {"run": judged.run_id},
        "run": subject | judge,
        "sweep": subject | judge | {"seeds": "0,1"},
        "swap": {"run": judged.run_id, "fresh": True},
        "compare": {"run": f"{analyzed.run_id},{other.run_id}"},
        "reproduce": {"run": analyzed.run_id},
        "plan": {"run": judged.run_id, "goal": "equivalence"},
        "preview": {"model": MODEL, "queries": subject["queries"], "n_queries": n_queries // USUAL},
        "export-labels": {"run": judged.run_id, "n": 2 * n_queries},
        "validate-judge": judge | {"labels": "labels.csv"},
        "import-results": {"folder": f"study-{n_queries}"},
        "register-prompt": {"file": "default"},
        "show-prompt": {"name": "default"},
    }


def timed(way: Any, command: str, options: dict[str, Any], ready: Callable[[], object]) -> float:
    if way is by_mlflow and command not in ENTRY_POINTS.values():
        return math.nan
    if command == "export-labels":
        options = options | {"file": f"sheet-{next(NUMBERS)}.xlsx"}
    if command != "import-results":
        ready()
        return way(command, options)
    # Into a store that does not have the runs yet.
    folder, empty = Path(options["folder"]).resolve(), Path(f"empty-{next(NUMBERS)}")
    empty.mkdir()
    with chdir(empty):
        quietly("register-prompt", {"file": "default"})
        ready()
        return way(command, {"folder": folder})


def timings(
    commands: Collection[str] = (), ready: Callable[[], object] = lambda: None, tries: int = 1
) -> dict[str, list[float]]:
    """Each command's least seconds in three ways, at two sizes. `ready` is called just before each try."""
    seconds: dict[str, list[float]] = {}
    with instant() as address:
        for n_queries in (USUAL, 10 * USUAL):
            for command, options in work(address, n_queries).items():
                for way in (by_cli, by_mlflow, by_python) if command in (commands or [command]) else ():
                    least = min(timed(way, command, options, ready) for _ in range(tries))
                    seconds.setdefault(command, []).append(least)
    return seconds


def interfaces() -> None:
    for command, seconds in timings().items():
        usual, large = (", ".join(f"{each:.1f}" for each in part) for part in (seconds[:3], seconds[3:]))
        print(f"| `{command}`, seconds by CLI, `mlflow run` and Python | {usual} | {large} | |")
