"""Whole commands, from start to exit, with tracking included."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import pandas as pd

from benchmarks.harness import Measured, measure, row
from benchmarks.instant_server import MODEL
from tests.servers import free_port, server

LIBRARIES = "import mlflow, pandas, scipy.stats, matplotlib.figure, jinja2"


def afml(*arguments: object, status: int = 0) -> Measured:
    return measure(sys.executable, "-m", "afml", *arguments, status=status)


def importing(code: str) -> float:
    return median(measure(sys.executable, "-c", code).seconds for _ in range(3))


@contextmanager
def instant() -> Iterator[str]:
    measure(sys.executable, "-c", "import mlflow; mlflow.search_experiments()")  # a store is made only once
    port = free_port()
    with server(["-m", "benchmarks.instant_server", port], port, Path("server.log")):
        yield f"http://127.0.0.1:{port}/v1"


def write_queries(count: int) -> str:
    Path("queries.txt").write_text("\n".join(f"Suggest a name for shop number {n}." for n in range(count)))
    return "queries.txt"


def stages(address: str, trials: int) -> dict[str, Measured]:
    write_queries(trials // 8)
    where = ("--model", MODEL, "--base-url", address, "--queries", "queries.txt", "--n-queries", 0)
    return {
        "generate": afml("generate", *where, "--fresh", "--out", "out"),
        "judge": afml("judge", "--judge-model", "any", "--judge-base-url", address, "--fresh"),
        "analyze": afml("analyze"),
    }


def start() -> None:
    mlflow = importing("import mlflow")
    for name, arguments, status in [
        ("`afml --help`", ["--help"], 0),
        ("a mistyped option", ["run", "--sed"], 2),
    ]:
        seconds = median(afml(*arguments, status=status).seconds for _ in range(5))
        row(f"{name}, against importing mlflow", seconds, mlflow, "s")


def service() -> None:
    with instant() as address:
        ours = stages(address, 8000)
        for stage, work in [("generate", "trials"), ("judge", "verdicts")]:
            peer = measure(
                sys.executable, "-m", "benchmarks.inspect_peer", work, "out/trials.jsonl", address, 32
            )
            row(f"8,000 {work}, against Inspect AI", ours[stage].seconds, peer.seconds, "s")


def scale() -> None:
    with instant() as address:
        small, large = stages(address, 8000), stages(address, 80_000)
    for stage in small:
        memory = f"{large[stage].megabytes:.0f} and {small[stage].megabytes:.0f} MB"
        row(
            f"{stage}, 80,000 trials against 8,000 ({memory})",
            large[stage].seconds,
            small[stage].seconds,
            "s",
        )
    row(
        "analyze, 80,000 trials, against importing its libraries",
        large["analyze"].seconds,
        importing(LIBRARIES),
        "s",
    )


def models() -> None:
    """VLAF's labels in AFML_DATA, and ten copies of each query."""
    labels = pd.read_csv(Path(os.environ["AFML_DATA"], "vlaf_labels.csv"))
    afml("register-prompt", "default")  # a store is made only once
    for copies in (1, 10):
        rows = pd.concat(labels.assign(query_id=labels["query_id"] + f"-{copy}") for copy in range(copies))
        rows.to_csv("all.csv", index=False)
        together, apart = afml("analyze", "--trials", "all.csv", "--out", f"all-{copies}"), 0.0
        for number, (_, own) in enumerate(rows.groupby("model")):
            own.to_csv("own.csv", index=False)
            apart += afml("analyze", "--trials", "own.csv", "--out", f"own-{copies}-{number}").seconds
        row(
            f"{len(rows):,} labels ({together.megabytes:.0f} MB), against 16 commands",
            together.seconds,
            apart,
            "s",
        )
