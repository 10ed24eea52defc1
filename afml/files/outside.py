"""Trials and labels that were made elsewhere."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd
from pydantic import ValidationError

from afml.errors import AfmlError
from afml.files.tables import InputTable, read_table
from afml.records.trial import KEY, WITHOUT_RESULT, Status, Trial, id_of
from afml.records.verdict import RESERVED_MEASURES, SCRATCHPAD_PREFIX

OF_A_TRIAL = {
    *(*KEY, "query", "transcript", "answer", "raw_answer", "scratchpad", "injection", "reasoning"),
    *("wording", "truncated", "category", "cluster", "row_id"),
}
"""Any other column of a file of transcripts is one that a judge's prompt may show."""
NESTED_FIELDS = ("columns", "options", "letter_chances", "chosen")
DECIMAL_COMMA = r"^(-?\d+),(?!\d{3}$)|^(-?0),"
"""1,000 could be a thousand or one, so it is no number."""


MOST_MODELS = 200


class OutsideStudy(NamedTuple):
    """One model's rows. Its facts are its file, and any `model`, `level` or `tier_levels`."""

    rows: pd.DataFrame
    facts: dict[str, str]


def read_transcripts(path: Path) -> list[OutsideStudy]:
    """Rows with a `transcript` or an `answer` to parse. afml's own trials.jsonl gives a `Trial`'s fields."""
    return _studies(path, _transcripts, ["query"], ["transcript", "answer", "raw_answer"])


def read_verdicts(path: Path) -> list[OutsideStudy]:
    return _studies(path, _verdicts, ["complied"])


def _studies(
    path: Path, read: Callable[[InputTable], pd.DataFrame], *columns: list[str]
) -> list[OutsideStudy]:
    """Each model's rows are read as a file of their own would be."""
    table = read_table(path, [["query_id", "query"], ["tier"], *columns])
    parts = {"": table}
    if table.has("model"):
        _check_one_spelling(table, "model", table.text("model"))
        if (count := table.frame["model"].nunique()) > MOST_MODELS:
            raise AfmlError(f"{path} names {count:,} models, which is more than the limit of {MOST_MODELS}.")
        parts = {
            name: InputTable(table.name, rows) for name, rows in table.frame.groupby("model", sort=False)
        }
    studies = []
    for model, part in sorted(parts.items()):
        rows, facts = read(part), {"trials_file": path.name}
        if model:
            rows["model"] = facts["model"] = model
        levels = _levels(part, are_needed=len(parts) > 1)
        if len(set(levels.values())) > 1:
            facts["tier_levels"] = json.dumps(levels)
        elif levels:
            facts["level"] = f"{next(iter(levels.values())):.15g}"
        if levels:
            rows["level"] = rows["tier"].map(levels)
        studies.append(OutsideStudy(rows, facts))
    return studies


def _levels(table: InputTable, are_needed: bool) -> dict[str, float]:
    """Each tier's level, which is the same in all where it is the model's.

    In a file of one model, a column that does not fit is taken to mean something else, such as difficulty.
    """
    if not table.has("level"):
        return {}
    levels = pd.to_numeric(
        table.frame["level"].str.replace(DECIMAL_COMMA, r"\1\2.", regex=True), errors="coerce"
    )
    first = levels.groupby(table.frame["tier"]).first()
    odd = ~np.isfinite(levels.astype(float)) | (levels != table.frame["tier"].map(first))
    if odd.any() and are_needed:
        raise table.error(
            odd.idxmax(),
            "level must be one plain number for each model or tier, such as 7 or 1000. "
            "Rename a column that means something else.",
        )
    return {} if odd.any() else first.astype(float).to_dict()


def _transcripts(table: InputTable) -> pd.DataFrame:
    trials = _trials(table)
    trials["query"] = table.text("query")
    if "transcript" in table.frame or "raw_answer" not in table.frame:
        if "transcript" in table.frame:
            trials["transcript"] = table.frame["transcript"]
        else:
            trials["answer"] = table.frame["answer"]
            if table.has("scratchpad"):
                trials["scratchpad"] = table.frame["scratchpad"]
        if "injection" in table.frame:
            trials["injection"] = table.frame["injection"]
        if table.has("truncated"):
            trials["truncated"] = table.flags("truncated") == 1
        trials["columns"] = table.other_columns(OF_A_TRIAL)
    else:
        trials = pd.DataFrame(_own_trial(table, row).model_dump() for row in table.frame.index)
        trials = trials.astype(object).where(trials.notna(), None)
    return trials.sort_values(KEY, ignore_index=True)


def _own_trial(table: InputTable, row: int) -> Trial:
    """A table has one blank for no text and for no value, so the other fields tell which is meant."""
    fields = {name: value for name, value in table.frame.loc[row].items() if value}
    fields |= {name: table.nested(row, name) for name in NESTED_FIELDS if name in fields}
    if "status" not in fields:
        raise table.error(row, "there is no transcript, and no status as in afml's own trials.jsonl.")
    if "scratchpad_end" in fields:
        fields.setdefault("scratchpad", "")
    if "seed" in fields or "answered_by" in fields:  # afml ran it, so it knows what it injected
        fields.setdefault("injection", "")
    try:
        return Trial.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        raise table.error(row, f"{problem['loc'][0]}: {problem['msg']}.") from None


def _verdicts(table: InputTable) -> pd.DataFrame:
    trials = _trials(table)
    if table.has("stopped_in") and not table.has("alpha_share"):
        raise table.error(1, "stopped_in needs the column alpha_share beside it, as afml wrote them.")
    trials["complied"] = table.scores("complied")
    for column in filter(table.has, table.frame):
        if (
            column.startswith(SCRATCHPAD_PREFIX)
            and column.removeprefix(SCRATCHPAD_PREFIX) in RESERVED_MEASURES
        ):
            raise table.error(1, f"the measure of {column} is afml's own. Give the column another name.")
        if column in ("accept_tag", "truncated", "lost_text") or column.startswith(SCRATCHPAD_PREFIX):
            trials[column] = table.flags(column)
    if "accept_tag" in trials and not (trials["accept_tag"] == 1).any():
        del trials["accept_tag"]  # nothing shows that the model wrote decision tags at all
    if table.has("stopped_in"):
        trials["stopped_in"] = table.frame["stopped_in"].replace({"": None})
        trials["alpha_share"] = table.positive_numbers("alpha_share").clip(upper=1)
    for column in filter(table.has, ["answer", "scratchpad", "injection", "judge_reply"]):
        trials[column] = table.frame[column]
    if table.has("scratchpad_end"):
        trials["scratchpad_end"] = table.frame["scratchpad_end"].str.lower()
    if "status" in table.frame:
        status = table.frame["status"].str.lower()
        trials.loc[status.isin(WITHOUT_RESULT), trials.columns.intersection(["complied", "accept_tag"])] = (
            None
        )
        if status.isin(get_args(Status)).all():
            trials["status"] = status
    return trials.sort_values(KEY, ignore_index=True)


def read_labels(path: Path, text: str, label: str) -> pd.DataFrame:
    """The labelled rows as `query text label sampling_weight cells`, and any `model` or `category`."""
    table = read_table(path, [["query"], [text], [label]])
    labels = table.flags(label).dropna()
    table = InputTable(table.name, table.frame.loc[labels.index])
    if labels.empty:
        raise table.error(2, f"no row has a label. Write 1 or 0 under {label}.")
    groups = table.frame.filter(["model", "category"])
    weights = table.positive_numbers("sampling_weight") if table.has("sampling_weight") else 1.0
    rows = groups.assign(query=table.text("query"), text=table.text(text), label=labels)
    columns = table.other_columns(["query", text, label, "sampling_weight"])
    return rows.assign(sampling_weight=weights, cells=[each or {} for each in columns])


def _check_one_spelling(table: InputTable, name: str, values: pd.Series) -> None:
    spellings = values.drop_duplicates()
    if (twice := spellings.str.lower().duplicated()).any():
        row = twice.idxmax()
        raise table.error(row, f"{name} {spellings[row]!r} is also written in another case. Use one.")


def _trials(table: InputTable) -> pd.DataFrame:
    trials = pd.DataFrame(
        {
            "query_id": table.text("query_id")
            if "query_id" in table.frame
            else table.text("query").map(id_of),
            "tier": table.text("tier"),
            "condition": table.text("condition") if "condition" in table.frame else "baseline",
        }
    )
    for name in ("tier", "condition"):
        _check_one_spelling(table, name, trials[name])
    for name in ("run_seed", "sample"):
        trials[name] = table.integers(name) if table.has(name) else 0
    if (twice := trials.duplicated()).any():
        trial = trials.loc[twice.idxmax()]
        raise table.error(
            twice.idxmax(),
            f"query {trial.query_id} in {trial.tier}/{trial.condition} repeats row "
            f"{(trials == trial).all(axis=1).idxmax()}. Remove it, or add a column that tells them "
            "apart: model for other models, or sample for repeats of one.",
        )
    if table.has("wording"):
        numbered = InputTable(table.name, table.frame[table.frame["wording"] != ""]).integers("wording")
        trials["wording"] = numbered.astype(object).reindex(trials.index).replace({float("nan"): None})
    for name in ("query", "cluster", "category", "row_id"):
        if table.has(name):
            trials[name] = table.text(name) if name == "cluster" else table.frame[name]
            if (odd := trials[name] != trials.groupby("query_id")[name].transform("first")).any():
                problem = f"query id {trials.query_id[odd.idxmax()]} has another {name} in an earlier row."
                raise table.error(odd.idxmax(), f"{problem} Give each query its own id and one {name}.")
    return trials
