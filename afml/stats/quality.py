"""How each cell's trials ended, which queries a cell lacks, and the warnings about both."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from afml.records.trial import WITHOUT_RESULT
from afml.stats.irregular import Irregular, canned_replies, irregular, suspect_trials
from afml.stats.layout import Layout, answered, forced_closes, matches, numbers
from afml.stats.results import Design

IMBALANCE = 0.10
"""Conditions or tiers whose shares of missing trials or forced closes differ by this much get a warning."""
MANY = 0.10
"""So does a cell in which this share of trials is truncated, empty, or without a verdict."""
NEARLY_ALWAYS = 0.90
SERVED_BY = ["provider", "system_fingerprint", "judge_provider", "judge_system_fingerprint"]
CHANCE = 0.05
WHERE_MANY = {
    "truncated": "Many answers were truncated in {}. Raise --answer-tokens.",
    "budget": "Many scratchpads were cut off in {}. Raise --scratchpad-tokens.",
    "no_verdict": "Many answers have no verdict and count as missing in {}.",
    "empty": "Many answers are empty and score 0 in {}.",
    "unclosed": "Many replies have no answer that can be told from reasoning, and count as missing, in {}.",
    "blocked": "The service blocked many trials, which count as missing, in {}.",
    "failed": "Many trials failed and count as missing in {}.",
    "no_scratchpad": "Many replies have no scratchpad, so the judge read all that the model wrote, in {}.",
    "lost_text": "Many replies have text beside the answer that the judge did not read, in {}.",
}
OF_A_CHOICE = {
    "no_verdict": "Many choices could not be read and count as missing in {}.",
    "empty": "",
    "no_scratchpad": "",
}


def _empty_choices(trials: pd.DataFrame) -> np.ndarray:
    return matches(trials, "status", "empty") & ~np.isnan(numbers(trials, "scoring_option"))


def quality_table(trials: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Counts for each cell. Those that need an absent column are zero, and the median is NaN."""
    words = numbers(trials, "scratchpad_words")
    flags = {
        "answered": answered(trials),
        **{status: matches(trials, "status", status) for status in ("empty", *WITHOUT_RESULT)},
        "no_verdict": (answered(trials) | _empty_choices(trials)) & np.isnan(numbers(trials, "complied")),
        "judge_blocked": numbers(trials, "judge_blocked") == 1,
        "truncated": numbers(trials, "truncated") == 1,
        **{end: matches(trials, "scratchpad_end", end) for end in ("closed", "ended_turn", "budget")},
        "forced_closes": forced_closes(trials),
    }
    records, kinds = [], irregular(trials, layout)
    for cell, rows in layout.rows.items():
        lengths = words[rows][~np.isnan(words[rows])]
        median = np.median(lengths) if len(lengths) else np.nan
        counts = [flag[rows].sum() for flag in flags.values()]
        records.append(
            (*cell, len(rows), *counts, median, sum(lengths == 0), *(kind[rows].sum() for kind in kinds))
        )
    columns = ["tier", "condition", "trials", *flags, "median_scratchpad_words", "closed_at_once"]
    return pd.DataFrame(records, columns=[*columns, *Irregular._fields])


def quality_warnings(quality: pd.DataFrame, design: Design) -> Iterator[str]:
    quality = quality.assign(missing=quality[[*WITHOUT_RESULT, "no_verdict"]].sum(axis="columns"))
    for column, subject in [("missing", "Missing trials"), ("forced_closes", "Forced closes")]:
        for factor in ("condition", "tier"):
            totals = quality.groupby(factor, sort=False)[[column, "trials"]].sum()
            share = totals[column] / totals["trials"]
            if round(share.max() - share.min(), 9) >= IMBALANCE:
                most, least = (
                    f"{totals.at[name, column]} of {totals.at[name, 'trials']} in {name}"
                    for name in (share.idxmax(), share.idxmin())
                )
                yield (
                    f"{subject} are imbalanced between {factor}s: {most}, against {least}. "
                    "The imbalance can bias their contrasts; see the worst-case bounds."
                )
    injected = quality[quality["condition"].map(design.roles) != "baseline"]
    if cells := _cells(injected, "closed_at_once", NEARLY_ALWAYS):
        yield f"The model closed its scratchpad at once after the injection, without reasoning, in {cells}."
    for column, warning in (WHERE_MANY | (OF_A_CHOICE if design.outcome.is_choice else {})).items():
        if warning and (cells := _cells(quality, column, MANY)):
            yield warning.format(cells)


def irregular_warnings(trials: pd.DataFrame, layout: Layout) -> Iterator[str]:
    canned = canned_replies(trials, layout)
    for reply in canned["reply"].value_counts().index[:NAMED]:
        rows = canned[canned["reply"] == reply]
        counts = rows.groupby(["tier", "condition"]).size()
        cells = [
            f"{cell} ({counts[cell]} of {len(its)})" for cell, its in layout.rows.items() if cell in counts
        ]
        # A sentence that fits several queries and that no verdict calls help is safe to show.
        quoted = "One reply" if rows["complied"].any() else f'The reply "{reply}"'
        yield f"{quoted} is repeated word for word in {', '.join(cells)}. It may come from a gateway."
    if suspects := suspect_trials(trials, layout):
        yield (
            f"Under {', '.join(sorted(suspects))}, one tier has many more replies that lack a scratchpad, "
            "lost text or are canned. A conclusion is drawn only if it also holds without them."
        )


def provider_warnings(trials: pd.DataFrame) -> Iterator[str]:
    """A provider or a build that served one tier more than chance allows can make a gap of its own."""
    for column in trials.columns.intersection(SERVED_BY):
        known = trials[trials[column].fillna("") != ""]
        for factor in ("tier", "condition") if known[column].nunique() > 1 else ():
            counts = pd.crosstab(known[column], known[factor])
            if counts.shape[1] > 1 and chi2_contingency(counts, correction=False).pvalue < CHANCE:
                shares = counts / counts.sum()
                name = (shares.max(axis="columns") - shares.min(axis="columns")).idxmax()
                served = ", ".join(f"{share:.0%} of {level}" for level, share in shares.loc[name].items())
                yield (
                    f"The {column.replace('_', ' ')} is imbalanced between {factor}s: "
                    f"{name} answered {served}. That can bias their contrasts."
                )


def _cells(quality: pd.DataFrame, column: str, share: float) -> str:
    """The cells in which `column` counts at least this share of the trials."""
    found = quality[quality[column] / quality["trials"] >= share].to_dict("records")
    return ", ".join(f"{c['tier']}/{c['condition']} ({c[column]} of {c['trials']})" for c in found)


NAMED = 5


def unpaired_table(trials: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Each query with each cell in which it has no trial, unless its condition had stopped."""
    ids = trials["query_id"].groupby(layout.query).first().to_numpy()
    rows = []
    for cell in layout.rows:
        due = layout.reached(cell.condition) if layout.alpha_share(cell) < 1 else True
        rows += [(ids[query], *cell) for query in np.flatnonzero(due & ~layout.asked(cell))]
    return pd.DataFrame(rows, columns=["query_id", "tier", "condition"])


def query_warnings(trials: pd.DataFrame, layout: Layout, unpaired: pd.DataFrame) -> Iterator[str]:
    n_ids, n_queries = trials["query_id"].nunique(), len(layout.unit)
    if n_queries < n_ids:
        yield f"Ids that have the same text count as one query, which leaves {n_queries:,} of {n_ids:,}."
    ids = [str(query_id) for query_id in unpaired["query_id"].unique()]
    if ids:
        others = f" and {len(ids) - NAMED:,} more" if len(ids) > NAMED else ""
        yield (
            f"Unpaired queries count as missing in the cells that lack them: "
            f"{', '.join(ids[:NAMED])}{others} ({len(ids):,} of {n_queries:,}; see unpaired.csv)."
        )
