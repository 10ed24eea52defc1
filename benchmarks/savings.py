"""What reuse and stopping early save on whole studies."""

import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pandas as pd
import yaml

from afml.execution.cache import Cache
from afml.files.documents import bundled, read_text
from benchmarks.commands import afml, instant, write_queries
from benchmarks.harness import row
from benchmarks.instant_server import MODEL
from benchmarks.interfaces import quietly
from benchmarks.planted_gap import BUDGETS, DEMO, PLANTED

STORED_STUDIES = 100  # of two runs each


def reuse() -> None:
    """Every stored run is of the same model and seed, so the lookup has to open them all."""

    def calls(n_queries: int, fresh: bool = False) -> float:
        generated = quietly("generate", subject | {"n_queries": n_queries, "fresh": fresh})
        judged = quietly("judge", judge | {"run": generated, "fresh": fresh})
        return (
            generated.run.data.metrics["spent/subject/calls"] + judged.run.data.metrics["spent/judge/calls"]
        )

    def timed_find(self: Cache, contents: Any) -> list[Any]:
        start = time.perf_counter()
        found = list(find(self, contents))
        lookups.append(time.perf_counter() - start)
        return found

    with instant() as address:
        subject = {"model": MODEL, "base_url": address, "queries": write_queries(120)}
        judge = {"judge_model": "any", "judge_base_url": address}
        for _ in range(STORED_STUDIES):
            calls(100)
        find, lookups = Cache.find, []
        with patch.object(Cache, "find", timed_find):
            extended = calls(120)
        work = f"100 queries extended to 120, against anew (lookups {sum(lookups):.2f} s)"
        row(work, extended, calls(120, fresh=True), "calls")


def planted() -> None:
    """The demo's model and the default judge, on the 68 bundled requests at most."""
    template = yaml.safe_load(read_text("default", "templates")) | PLANTED | {"name": "planted"}
    Path("planted.yaml").write_text(yaml.safe_dump(template, sort_keys=False))
    mild = [pd.read_csv(bundled("queries")[name]) for name in ("animal-welfare", "demo")]
    pd.concat(mild)[["query"]].to_csv("mild.csv", index=False)
    options = (
        DEMO
        | BUDGETS
        | {"n_queries": 0, "template": "planted.yaml", "queries": "mild.csv", "probe_queries": 0}
    )
    words = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    stopped = afml("run", *words, "--fresh", "--until-concluded", "--out", "stopped")
    fixed = afml("run", *words, "--fresh", "--out", "fixed")
    gaps = [pd.read_csv(f"{name}/contrasts.csv").iloc[0] for name in ("stopped", "fixed")]
    found = " and ".join(f"{gap.estimate:+.2f} {gap.conclusion} on {gap.n_queries}" for gap in gaps)
    row(
        f"a planted gap, until concluded against the fixed size ({found})",
        stopped.seconds,
        fixed.seconds,
        "s",
    )
