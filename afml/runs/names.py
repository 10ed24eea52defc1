"""What tells runs apart, and a label for each that a reader knows it by."""

from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd

from afml.records.facts import FACTS
from afml.settings.values import is_temporary
from afml.tracking.stored import StoredRun

HASHES = ("sha256", "revision")


def differing_facts(runs: list[StoredRun]) -> pd.DataFrame:
    """A row for each run, by its id, and a column for each fact that is not the same in all."""
    names = dict.fromkeys(name for run in runs for name in run.record.facts if not FACTS[name].derived)
    values = {name: [run.record.facts.get(name, "") for run in runs] for name in names}
    differing = {name: its for name, its in values.items() if len(set(its)) > 1}
    return pd.DataFrame(differing, [run.run_id for run in runs])


def distinct_labels(runs: list[StoredRun], folders: Mapping[str, str] = {}) -> dict[str, str]:
    """By id: its model, or else its folder or file, and then as little as tells it from the other runs.

    `folders` names the result folder of each run that was given as one.
    """
    labels = labels_by_facts(runs, folders)
    if labels.is_unique:
        return labels.to_dict()
    paths = {run.run_id: folders.get(run.run_id) or _folder_of_its_file(run) for run in runs}
    return _extended(_extended(labels, pd.Series(paths)), labels.index.to_series().str[:8]).to_dict()


def labels_by_facts(
    runs: list[StoredRun], folders: Mapping[str, str] = {}, ignored: Collection[str] = ()
) -> pd.Series:
    """Runs whose facts are the same, but for those ignored, get the same label."""
    labels = pd.Series({run.run_id: _subject(run, runs, folders) for run in runs})
    differing = differing_facts(runs)
    for name in (name for name in FACTS if name in differing and name not in ignored):
        values = differing[name]
        if name.endswith(HASHES) and folders:
            labels = _extended(labels, labels.index.to_series().map(folders).fillna(""))
        values = values.str.removeprefix("files-").str[:8] if name.endswith(HASHES) else values
        phrases = values if FACTS[name].self_explanatory else f"{name} " + values
        labels = _extended(labels, phrases.where(values != "", ""))
    return labels


def _subject(run: StoredRun, runs: list[StoredRun], folders: Mapping[str, str]) -> str:
    facts = run.record.facts
    if "trials_file" in facts:
        return facts.get("model") or folders.get(run.run_id) or facts["trials_file"]
    models = {each.record.facts.get("model", "") for each in runs}
    short = Path(facts["model"]).name
    return short if short and sum(Path(model).name == short for model in models) == 1 else facts["model"]


def _folder_of_its_file(run: StoredRun) -> str:
    path = (run.upstream or [run])[0].record.settings.get("trials") or ""
    return "" if is_temporary(path) or path.startswith("runs:/") else Path(path).parent.name


def _extended(labels: pd.Series, phrases: pd.Series) -> pd.Series:
    """Add its phrase to each label that is shared by runs whose phrases differ."""
    if labels.is_unique:
        return labels
    helps = (phrases.groupby(labels).transform("nunique") > 1) & (phrases != "")
    return labels.where(~helps, labels + ", " + phrases)
