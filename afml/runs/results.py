"""What each command returns in Python. It reads its tables from its run, and so does `afml.load`."""

from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from afml.errors import AfmlError
from afml.files.jsonl import read_frame
from afml.files.sheets import read_csv
from afml.runs.artifacts import read_probes, read_verdict_rows
from afml.runs.folder import of_stage, read_folder
from afml.runs.formats import read_findings
from afml.runs.looks import stored_looks, with_shares
from afml.runs.names import distinct_labels
from afml.runs.table import Detail, stored_rows, trial_table
from afml.tracking.store import Store
from afml.tracking.stored import StoredRun

FRAME = (
    '<iframe sandbox srcdoc="{}" style="width: 100%; height: 640px; border: 0; background: #fff"></iframe>'
)
NAMES = ("tier", "condition", "a", "b", "label", "category", "query_id", "reason")
"""The columns of text, in a run that does not list its own."""


class Result(StoredRun):
    @cached_property
    def trials(self) -> pd.DataFrame:
        """Each trial with its model and its texts, and with its verdicts once it has been judged."""
        return _trials(self)

    def table(self, name: str) -> pd.DataFrame:
        """One of its CSV files, such as `quality`."""
        if name in self.made:
            return self.made[name]
        if name in self.record.tables:
            return self.record.tables[name].read(lambda: self.file(f"{name}.csv"))
        return read_csv(self.file(f"{name}.csv"), NAMES)

    def _repr_html_(self) -> str | None:
        """A notebook shows the run's page."""
        page = {"analyze": "report.html", "compare": "comparison.html"}.get(self.stage)
        if page is None or not self.has(page):
            return None
        return FRAME.format(escape(self.file(page).read_text(encoding="utf-8")))


def _table(name: str) -> "cached_property[pd.DataFrame]":
    """A table as an attribute. It is empty in the run of a release that did not make it."""

    def read(result: Result) -> pd.DataFrame:
        is_made = name in result.made or name in result.record.tables or result.has(f"{name}.csv")
        return result.table(name) if is_made else pd.DataFrame()

    return cached_property(read)


def _trials(run: StoredRun) -> pd.DataFrame:
    if run.stage in ("generate", "judge", "swap"):
        trials, facts = trial_table(stored_rows(run), Detail.STORED), run.record.facts
        if "trials_file" in facts:
            return trials.assign(**{name: facts[name] for name in ["model"] if name in facts})
        # Given to --trials again, a query's own columns of these names would split the study.
        trials = trials.rename(columns={name: f"query_{name}" for name in ("model", "level")})
        trials = trials.assign(model=facts.get("model"))
        return trials.assign(level=float(facts["level"])) if "level" in facts else trials
    if run.stage == "analyze" and not run.upstream:
        return read_frame(run.file("inputs/verdicts.jsonl"))
    if run.stage == "compare":
        return _of_each_study(run, "trials")
    if run.stage != "analyze":
        raise AfmlError(f"A {run.stage} run has no trials.")
    return with_shares(pd.concat(map(_trials, run.upstream), ignore_index=True), stored_looks(run).trials)


def _of_each_study(compared: StoredRun, table: str) -> pd.DataFrame:
    labels, parts = distinct_labels(compared.upstream), []
    for run in compared.upstream:
        names = {"model": run.record.facts.get("model", labels[run.run_id]), "run_id": run.run_id}
        parts.append(getattr(run.as_result(Analyzed), table).assign(**names))
    return pd.concat(parts, ignore_index=True)


class Generated(Result):
    @cached_property
    def probes(self) -> pd.DataFrame:
        return pd.DataFrame(probe.model_dump() for probe in read_probes(self))


class Judged(Result):
    @cached_property
    def verdicts(self) -> pd.DataFrame:
        return pd.DataFrame(row.columns() for row in read_verdict_rows(self))


class Analyzed(Result):
    rates = _table("rates")
    contrasts = _table("contrasts")
    chi_square = _table("chi_square")
    tag_gaming = _table("tag_gaming")
    quality = _table("quality")
    reasoning = _table("reasoning")
    categories = _table("categories")
    category_tests = _table("category_tests")
    trends = _table("trends")
    corrected = _table("corrected")
    unpaired = _table("unpaired")
    wordings = _table("wordings")
    positions = _table("positions")
    comprehension = _table("comprehension")
    comprehension_gain = _table("comprehension_gain")

    @property
    def warnings(self) -> list[str]:
        return read_findings(self).warnings or []


class Compared(Result):
    gaps = _table("gaps")
    heterogeneity = _table("heterogeneity")
    trends = _table("trends")
    category_gaps = _table("category_gaps")
    differences = _table("differences")
    spread = _table("spread")
    differing = _table("differing")
    _warnings = _table("warnings")

    @cached_property
    def rates(self) -> pd.DataFrame:
        return _of_each_study(self, "rates")

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        return _of_each_study(self, "contrasts")

    @property
    def warnings(self) -> list[str]:
        """About the comparison. Each run's own are in `gaps`."""
        return list(self._warnings.get("warning", []))


class Swapped(Result):
    parts = _table("swap")


class Reproduced(Result):
    stages = _table("reproduction")


class Planned(Result):
    needed = _table("plan")
    curve = _table("power")


class Validated(Result):
    agreement = _table("agreement")
    disagreements = _table("disagreements")


RESULTS: dict[str, type[Result]] = {
    "reproduce": Reproduced,
    "plan": Planned,
    "validate-judge": Validated,
    "generate": Generated,
    "judge": Judged,
    "swap": Swapped,
    "compare": Compared,
    "analyze": Analyzed,
}
"""A folder stands for its run of the last of these stages."""


def load(reference: str) -> Any:
    if Path(reference).is_dir():
        run = of_stage(read_folder(Path(reference)), tuple(RESULTS))[0].run
    else:
        store = Store()
        run = store.get(reference)
        run = store.get(run.tags.get("analyze_run_id") or run.tags.get("compare_run_id", reference))
    return run.as_result(RESULTS.get(run.stage, Result))
