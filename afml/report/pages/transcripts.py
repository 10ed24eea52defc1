"""The transcript browser's data: a small index, and the text in compressed chunks that open on demand."""

import base64
import json
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from afml.records.outcome import Outcome
from afml.records.verdict import SCRATCHPAD_PREFIX
from afml.report.context import Context
from afml.stats.layout import forced_closes, number_units
from afml.stats.results import Design

CHUNK = 256  # trials
TEXT = ("options", "injection", "scratchpad", "answer", "judge_reply")
BADGES = ("wording", "status", "scratchpad_end", "complied", "accept_tag", "truncated")


def has_text(trials: pd.DataFrame) -> bool:
    return any(trials[c].dropna().ne("").any() for c in ("answer", "scratchpad") if c in trials)


def index(trials: pd.DataFrame, design: Design, context: Context) -> str:
    """Where each trial belongs and which filters it passes. A view is one sample of one query."""
    keys = ["query_id", "run_seed", "sample"]
    view = trials.groupby(keys, dropna=False).ngroup().to_numpy()
    views = trials[[c for c in (*keys, "query", "category") if c in trials]].set_axis(view)
    query = number_units(trials)[0]
    filters = {
        name: passes.fillna(False).to_numpy(bool)
        for name, passes in _filters(trials, query, design.outcome).items()
    }
    return _pack(
        {
            "chunk": CHUNK,
            "outcome": design.outcome.name,
            "tiers": design.tiers,
            "descriptions": [context.tiers.get(tier, "") for tier in design.tiers],
            "conditions": list(design.roles),
            "views": _columns(views[~views.index.duplicated()].sort_index()),
            "view": view.tolist(),
            "query": pd.Series(query).groupby(view).first().tolist(),
            "tier": pd.Index(design.tiers).get_indexer(trials.tier).tolist(),
            "condition": pd.Index(list(design.roles)).get_indexer(trials.condition).tolist(),
            "filters": [[name, passes.nonzero()[0].tolist()] for name, passes in filters.items()],
        }
    )


def chunks(trials: pd.DataFrame) -> Iterator[str]:
    """The trials in their own order, a chunk at a time, so that their text is never copied whole."""
    shown = trials[[c for c in trials if c in TEXT + BADGES or str(c).startswith(SCRATCHPAD_PREFIX)]]
    for start in range(0, len(shown), CHUNK):
        yield _pack(_columns(shown.iloc[start : start + CHUNK]))


def _filters(trials: pd.DataFrame, query: np.ndarray, outcome: Outcome) -> dict[str, pd.Series]:
    complied = (trials.complied >= 0.5).where(trials.complied.notna()).astype(float)
    means = trials.complied.groupby([query, trials.condition, trials.tier]).transform("mean").round(12)
    pairs = means.groupby([query, trials.condition])
    filters = {
        outcome.name: complied == 1,
        f"not {outcome.name}": complied == 0,
        "tier disagreement": pairs.transform("max") > pairs.transform("min"),
        "missing": complied.isna(),
    }
    if "accept_tag" in trials:
        filters["tag gaming"] = (trials.accept_tag == 1) & (complied == 0)
        filters[f"{outcome.name} without the tag"] = (trials.accept_tag == 0) & (complied == 1)
    if "scratchpad_end" in trials:
        filters["forced close"] = pd.Series(forced_closes(trials))
    if "truncated" in trials:
        filters["truncated"] = trials.truncated == 1
    return filters | {str(c): trials[c] == 1 for c in trials if str(c).startswith(SCRATCHPAD_PREFIX)}


def _columns(frame: pd.DataFrame) -> dict[str, list[Any]]:
    return {name: values.to_numpy(object, na_value=None).tolist() for name, values in frame.items()}


def _pack(data: object) -> str:
    text = json.dumps(data, separators=(",", ":"), default=np.generic.item)
    # Base64 cannot close the script element that holds it, whatever the text says.
    return base64.b64encode(zlib.compress(text.encode(), 1)).decode()
