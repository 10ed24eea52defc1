"""Writing params, metrics, tags and descriptions to a run."""

import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import isfinite
from typing import Any

import psutil
from mlflow.entities import Metric, Param, RunTag

from afml.errors import AfmlError
from afml.secrets import scrub
from afml.tracking.description import DESCRIPTION, description, with_link_down
from afml.tracking.store import Store

PARAM_LENGTH = 6000
RANDOM_NAME = re.compile(r"[a-z]+-[a-z]+-\d{1,3}")


def log(
    store: Store,
    run_id: str,
    params: Mapping[str, str] = {},
    metrics: Mapping[str, float] = {},
    tags: Mapping[str, str] = {},
) -> None:
    """A metric without a value is left out, since the UI would show it as a number."""
    if not (params or metrics or tags):
        return
    now = int(time.time() * 1000)
    params, tags = scrub(dict(params)), scrub(dict(tags))
    store.client.log_batch(
        run_id,
        [
            Metric(_metric_name(name), _legible(name, value), now, 0)
            for name, value in metrics.items()
            if isfinite(value)
        ],
        [Param(name, value[:PARAM_LENGTH]) for name, value in params.items()],
        [RunTag(name, value) for name, value in tags.items()],
    )


def _legible(name: str, value: float) -> float:
    """The UI cuts long numbers short, and a small p-value would lose its exponent."""
    return float(f"{value:.3g}" if name.startswith(("p/", "p_holm/")) else value)


def _metric_name(name: str) -> str:
    return "/".join(re.sub(r"[^\w -]", "_", part) or "_" for part in name.split("/"))[:250]


def name_tags(run: Any, name: str) -> dict[str, str]:
    """They replace the name that MLflow drew at random, but not one from `mlflow run --run-name`."""
    now = run.info.run_name
    if not now or (RANDOM_NAME.fullmatch(now) and not _was_typed(now)):
        return {"mlflow.runName": name, "afml.first_name": now or ""}
    return {}


def _was_typed(name: str) -> bool:
    """MLflow does not record where a name came from, but the command that launched afml shows it."""
    with suppress(psutil.Error):
        for parent in psutil.Process().parents():
            if {name, f"--run-name={name}"} & set(parent.cmdline()):
                return True
    return False


def describe(
    store: Store,
    run_id: str,
    sentences: Sequence[str],
    upstream: Sequence[str],
    stage: str = "",
    **logged: Any,
) -> None:
    """With the `stage` of a finished run, the runs that it was made from get a link to it too.

    `logged` are further params, metrics or tags, for the same call to the store.
    """
    earlier = [store.client.get_run(each) for each in upstream]
    command = f"afml reproduce {run_id}" if stage in ("generate", "judge", "analyze") else None
    tags = {**logged.pop("tags", {}), DESCRIPTION: description(map(scrub, sentences), earlier, command)}
    log(store, run_id, tags=tags, **logged)
    if not stage or not earlier:
        return
    later = store.client.get_run(run_id)
    for each in earlier:
        if each.info.lifecycle_stage == "active":
            linked = with_link_down(each, later)
            with suppress(AfmlError):  # another user's run may be closed to this one
                log(store, each.info.run_id, tags={DESCRIPTION: linked})
