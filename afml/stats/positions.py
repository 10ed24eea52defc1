"""A forced choice's bias toward a position: how often each letter was chosen, whatever stood beside it."""

import numpy as np
import pandas as pd

from afml.records.choice import LETTERS
from afml.stats.layout import Layout
from afml.stats.means import interval

COLUMNS = ["letter", "n", "share", "ci_low", "ci_high", "without_bias"]


def position_table(trials: pd.DataFrame, layout: Layout, alpha: float) -> pd.DataFrame:
    """Over all cells. The options take turns at each letter, so without bias all have the same share."""
    chosen = trials["chosen"].to_numpy() if "chosen" in trials else []
    rows = np.array([row for row, shares in enumerate(chosen) if isinstance(shares, list)], int)
    shares = pd.DataFrame([chosen[row] for row in rows], rows).reindex(range(len(trials)))
    even = 1 / shares.count(axis="columns").to_numpy(float).clip(min=1)
    records = []
    for letter, (_, share) in zip(LETTERS, shares.items(), strict=False):
        offered = np.flatnonzero(share.notna())
        found, expected = (
            layout.units(layout.query_means(values, offered), 0, 1) for values in (share.to_numpy(), even)
        )
        level = alpha * layout.alpha_share(*layout.rows)
        records.append((letter, len(offered), *interval(found, level), float(expected.mean)))
    return pd.DataFrame(records, columns=COLUMNS)
