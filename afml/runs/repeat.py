"""What it takes to repeat a stored run, and how the repeat compares with it."""

import csv
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from afml.files.jsonl import read_frame, read_jsonl
from afml.records.facts import identity
from afml.runs.releases import Change, changes_since, had_retired_judge
from afml.settings.options import ReproduceSettings
from afml.stats.results import TABLES
from afml.tracking.stored import StoredRun

OUTPUTS = {
    "generate": ["trials.jsonl"],
    "judge": ["verdicts.jsonl"],
    "analyze": [f"{name}.csv" for name in TABLES],
}
ENGINE = {"generate": "engine", "judge": "judge_engine"}
DEFAULT_JUDGE = dict.fromkeys(
    f"judge_{name}" for name in ("model", "engine", "prompt", "threshold", "revision")
)
"""Blank options take their defaults."""


@dataclass(frozen=True)
class Difference:
    file: str
    differing: int
    rows: int
    changes: list[Change]
    """The deliberate changes since the original that can explain it."""


@dataclass(frozen=True)
class Repeat:
    old: StoredRun
    new: StoredRun
    same_input: bool

    @cached_property
    def differences(self) -> list[Difference]:
        found = []
        for name in OUTPUTS[self.old.stage]:
            before = _rows(self.old, name)
            if differing := _count_differing(before, _rows(self.new, name)):
                found.append(Difference(name, differing, len(before), changes_since(self.old, name)))
        return found

    @property
    def identical(self) -> bool:
        return not self.differences

    @property
    def must_be_identical(self) -> bool:
        explained = bool(self.differences) and all(difference.changes for difference in self.differences)
        return self.same_input and self._is_steady() and not explained

    def _is_steady(self) -> bool:
        """Only the embedded engine batches in a fixed order, and only when it runs from start to end."""
        old, new = self.old.record, self.new.record
        if old.stage == "analyze":
            return True
        same_machine = all(old.environment[name] == new.environment[name] for name in ("machine", "threads"))
        return (
            old.facts[ENGINE[old.stage]] == "transformers"
            and same_machine
            and not (old.resumed or new.resumed)
        )

    def surroundings(self) -> pd.DataFrame:
        """The facts, code, packages and machine that are not as they were."""
        before, after = _described(self.old), _described(self.new)
        rows = [
            (self.old.stage, name, before.get(name), after.get(name))
            for name in before | after
            if before.get(name) != after.get(name)
        ]
        return pd.DataFrame(rows, columns=["stage", "name", "old", "new"], dtype=object)

    def rates(self) -> pd.DataFrame:
        return pd.concat({"old": _rates(self.old), "new": _rates(self.new)}, axis=1).reset_index()


def options_to_repeat(
    old: StoredRun, upstream: list[StoredRun], settings: ReproduceSettings
) -> dict[str, Any]:
    """The run's options, pointed at its own copies, since files and aliases may have moved."""
    options = dict(old.record.settings)

    def stored(name: str) -> str | None:
        return old.address(f"inputs/{name}") if old.has(f"inputs/{name}") else None

    for address in ("base_url", "judge_base_url"):
        if options.get(address) and getattr(settings, address):
            options[address] = getattr(settings, address)
    # Format 1 logged these for a service without sending them.
    if old.record.format == 1 and old.record.facts.get(ENGINE.get(old.stage, "")) in (
        "chat",
        "server",
        "openai",
    ):
        options.pop("engine_args" if old.stage == "generate" else "judge_engine_args")
    if old.stage == "generate":
        return options | {
            "template": stored("template.yaml"),
            "queries": stored("queries.jsonl"),
            "query_column": None,
            "chat_template": stored("chat_template.jinja"),
        }
    if old.stage == "judge":
        numbers = range(len(options["scratchpad_prompts"]))
        return options | {
            "run": upstream[0] if upstream else None,
            "trials": stored("transcripts.jsonl"),
            "template": stored("template.yaml"),
            **(DEFAULT_JUDGE if had_retired_judge(old) else {"judge_prompt": stored("judge.yaml")}),
            "scratchpad_prompts": [stored(f"scratchpad_judge_{number}.yaml") for number in numbers],
        }
    # People's labels belong to the answers that they read.
    same_verdicts = not any(
        _count_differing(_rows(before, "verdicts.jsonl"), _rows(after, "verdicts.jsonl"))
        for before, after in zip(old.upstream, upstream, strict=True)
    )
    labels = stored("labels.jsonl") if same_verdicts else None
    return options | {"run": upstream, "trials": stored("verdicts.jsonl"), "labels": labels}


def _rows(run: StoredRun, name: str) -> list[dict[str, Any]]:
    if not run.has(name):
        return []
    if name.endswith(".jsonl"):
        return list(read_jsonl(run.file(name)))
    with run.file(name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _count_differing(before: list[dict[str, Any]], after: list[dict[str, Any]]) -> int:
    """A column that a later release added is no difference."""
    same = sum(old.items() <= new.items() for old, new in zip(before, after, strict=False))
    return max(len(before), len(after)) - same


def _described(run: StoredRun) -> dict[str, str]:
    return identity(run.record.facts) | run.record.environment


def _rates(run: StoredRun) -> pd.Series:
    """Each cell's rate: by tag for generate, which has no verdicts."""
    if run.stage == "analyze":
        rates = pd.read_csv(run.file("rates.csv"), dtype={"tier": str, "condition": str})
        return rates[rates["scoring"] == "judge"].set_index(["tier", "condition"])["rate"]
    rows = read_frame(run.file(OUTPUTS[run.stage][0]))
    values = rows["complied" if run.stage == "judge" else "accept_tag"].astype(float)
    return values.groupby([rows["tier"], rows["condition"]], sort=False).mean()
