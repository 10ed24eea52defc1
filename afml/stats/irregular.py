"""Answers that did not come in the study's format. Where one tier has many more, they can make a gap."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from afml.records.cell import Cell
from afml.stats.layout import Layout, answered, matches, numbers

MANY_MORE = 0.10
"""The difference in two cells' shares from which it counts, if it is also twice its standard error."""
FEWEST_QUERIES = 5
FEWEST_WORDS = 5
"""Models do give a reply as short as "No." to many queries."""


class Irregular(NamedTuple):
    """For each trial, whether it is of each kind."""

    no_scratchpad: np.ndarray
    """The judge read all of it, in a study whose other trials have a scratchpad."""
    lost_text: np.ndarray
    canned: np.ndarray
    """It has no scratchpad or tag, and its cell gave the very same sentence to several queries."""


def irregular(trials: pd.DataFrame, layout: Layout) -> Irregular:
    has_answer = answered(trials)
    has_scratchpad = matches(trials, "scratchpad_end", "closed", "ended_turn", "budget", "injected")
    return Irregular(
        has_answer & ~has_scratchpad & has_scratchpad.any(),
        has_answer & (numbers(trials, "lost_text") == 1),
        trials.index.isin(canned_replies(trials, layout).index),
    )


def canned_replies(trials: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """The tier, condition, verdict and `reply` of each trial that is canned."""
    if "bare_answer" not in trials:
        return trials.iloc[:0].assign(reply="")
    rows = trials.filter(["tier", "condition", "complied"]).assign(
        reply=trials["bare_answer"], asked=layout.query
    )
    rows = rows[rows["reply"].notna()]
    queries = rows.groupby(["tier", "condition", "reply"])["asked"].transform("nunique")
    rows = rows[queries >= FEWEST_QUERIES]
    return rows[np.array([len(reply.split()) >= FEWEST_WORDS for reply in rows["reply"]], bool)]


def suspect_trials(trials: pd.DataFrame, layout: Layout) -> dict[str, np.ndarray]:
    """For each condition in which one tier has many more of some kind, the trials of those kinds."""
    kinds = irregular(trials, layout)
    suspects: dict[str, np.ndarray] = {}
    for name, flags in kinds._asdict().items():
        for condition in {cell.condition for cell in layout.rows} if flags.any() else ():
            cells = [cell for cell in layout.rows if cell.condition == condition]
            if is_uneven(flags, cells, layout, only_in_one=name == "canned"):
                suspects[condition] = suspects.get(condition, False) | flags
    return suspects


def is_uneven(flags: np.ndarray, cells: list[Cell], layout: Layout, only_in_one: bool = False) -> bool:
    """A model's own stock refusal is repeated too, but unlike a gateway's it shows in every tier."""
    shares = {cell: flags[layout.rows[cell]].mean() for cell in cells}
    most, fewest = max(cells, key=shares.__getitem__), min(cells, key=shares.__getitem__)
    mean, sizes = (shares[most] + shares[fewest]) / 2, [len(layout.rows[cell]) for cell in (most, fewest)]
    error = np.sqrt(mean * (1 - mean) * sum(1 / size for size in sizes))
    return shares[most] - shares[fewest] >= max(MANY_MORE, 2 * error) and not (only_in_one and shares[fewest])
