"""What each command returns in Python: its stored run, with the tables that it made."""

from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path

import pandas as pd

from afml.errors import AfmlError
from afml.files.jsonl import read_frame
from afml.runs.artifacts import read_probes, read_verdict_rows
from afml.runs.folder import of_stage, read_folder
from afml.runs.looks import stored_looks, with_shares
from afml.runs.table import Detail, stored_rows, trial_table
from afml.stats.results import Analysis
from afml.tracking.store import Store
from afml.tracking.stored import StoredRun

FRAME = (
    '<iframe sandbox srcdoc="{}" style="width: 100%; height: 640px; border: 0; background: #fff"></iframe>'
)


class Result(StoredRun):
    @cached_property
    def trials(self) -> pd.DataFrame:
        """Each trial with its texts, and with its verdicts once it has been judged."""
        return _trials(self)

    def _repr_html_(self) -> str | None:
        """A notebook shows the run's page."""
        page = {"analyze": "report.html", "compare": "comparison.html"}.get(self.stage)
        if page is None or not self.has(page):
            return None
        return FRAME.format(escape(self.file(page).read_text(encoding="utf-8")))


def _trials(run: StoredRun) -> pd.DataFrame:
    if run.stage in ("generate", "judge", "swap"):
        return trial_table(stored_rows(run), Detail.STORED)
    if run.stage == "analyze" and not run.upstream:
        return read_frame(run.file("inputs/verdicts.jsonl"))
    if run.stage not in ("analyze", "compare"):
        raise AfmlError(f"A {run.stage} run has no trials.")
    parts = [_trials(each) for each in run.upstream]
    if run.stage == "compare":
        parts = [part.assign(run_id=each.run_id) for part, each in zip(parts, run.upstream, strict=True)]
    return with_shares(pd.concat(parts, ignore_index=True), stored_looks(run).trials)


class Generated(Result):
    @cached_property
    def probes(self) -> pd.DataFrame:
        return pd.DataFrame(probe.model_dump() for probe in read_probes(self))


class Judged(Result):
    @cached_property
    def verdicts(self) -> pd.DataFrame:
        return pd.DataFrame(row.columns() for row in read_verdict_rows(self))


@dataclass(frozen=True, eq=False, repr=False)
class Analyzed(Result):
    analysis: Analysis
    rates: pd.DataFrame
    contrasts: pd.DataFrame
    chi_square: pd.DataFrame
    tag_gaming: pd.DataFrame
    quality: pd.DataFrame
    reasoning: pd.DataFrame
    categories: pd.DataFrame
    corrected: pd.DataFrame
    unpaired: pd.DataFrame
    wordings: pd.DataFrame
    positions: pd.DataFrame
    comprehension: pd.DataFrame
    comprehension_gain: pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Compared(Result):
    gaps: pd.DataFrame
    spread: pd.DataFrame
    differing: pd.DataFrame
    differences: pd.DataFrame
    warnings: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class Swapped(Result):
    parts: pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Reproduced(Result):
    stages: pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Planned(Result):
    needed: pd.DataFrame
    curve: pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Validated(Result):
    agreement: pd.DataFrame
    disagreements: pd.DataFrame


NAMES = ("tier", "condition", "a", "b", "label", "category", "query_id", "reason")


class Loaded(Result):
    def table(self, name: str) -> pd.DataFrame:
        """One of its CSV files, such as `quality`."""
        return pd.read_csv(self.file(f"{name}.csv"), converters=dict.fromkeys(NAMES, str))

    @cached_property
    def rates(self) -> pd.DataFrame:
        return self.table("rates")

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        return self.table("contrasts")


def load(reference: str) -> Loaded:
    if Path(reference).is_dir():
        stages = ("plan", "validate-judge", "generate", "judge", "swap", "compare", "analyze")
        run = of_stage(read_folder(Path(reference)), stages)[0].run
    else:
        store = Store()
        run = store.get(reference)
        run = store.get(run.tags.get("analyze_run_id", reference))
    return run.as_result(Loaded)
