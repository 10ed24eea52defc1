"""The options that reproduce a stored run, and how the new run compares with it."""

import csv
import math
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from afml.engines.remote.service import JUDGE_KEY, SUBJECT_KEY
from afml.errors import AfmlError
from afml.files.jsonl import read_frame, read_jsonl
from afml.records.facts import identity
from afml.runs.changes import Change, changes_since
from afml.runs.formats import as_made_by, options_of
from afml.secrets import MASK
from afml.settings.options import AddressSettings
from afml.stats.results import TABLES
from afml.tracking.portable import IMPORTED_TAG
from afml.tracking.registry import still_holds
from afml.tracking.store import Store
from afml.tracking.stored import StoredRun

OUTPUTS = {
    "generate": ["trials.jsonl", "probes.jsonl"],
    "judge": ["verdicts.jsonl"],
    "analyze": [f"{name}.csv" for name in TABLES],
}
FROM_THE_STORE = ("stopped_in", "alpha_share")
"""These columns say what else had been run, and nothing of the model or the judge."""
ENGINE = {"generate": "engine", "judge": "judge_engine"}


@dataclass(frozen=True)
class Difference:
    file: str
    differing: int
    rows: int
    changes: list[Change]
    """The deliberate changes since the original that can explain it."""


@dataclass(frozen=True)
class Reproduction:
    old: StoredRun
    new: StoredRun
    same_input: bool

    @cached_property
    def differences(self) -> list[Difference]:
        found = []
        for name in OUTPUTS[self.old.stage]:
            before = _rows(self.old, name)
            if differing := _count_differing(before, as_made_by(self.old, name, _rows(self.new, name))):
                found.append(
                    Difference(name, differing, len(before), changes_since(self.old, self.new, name))
                )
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
            old.facts.get(ENGINE[old.stage], "transformers") == "transformers"
            and same_machine
            and not any(each.resumed or each.reused or "looks" in each.facts for each in (old, new))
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


def has_same_rows(before: StoredRun, after: StoredRun, name: str) -> bool:
    return not _count_differing(_rows(before, name), _rows(after, name))


def _rows(run: StoredRun, name: str) -> list[dict[str, Any]]:
    if not run.has(name):
        return []
    if name.endswith(".jsonl"):
        return [
            {column: value for column, value in row.items() if column not in FROM_THE_STORE}
            for row in read_jsonl(run.file(name))
        ]
    with run.file(name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _count_differing(before: list[dict[str, Any]], after: list[dict[str, Any]]) -> int:
    """A column that a later release added is no difference."""
    pairs = zip(before, after, strict=False)
    same = sum(all(name in new and _is_same(old[name], new[name]) for name in old) for old, new in pairs)
    return max(len(before), len(after)) - same


def _is_same(old: Any, new: Any) -> bool:
    """A sum in another order can change the last digits of a figure in a CSV file."""
    if old == new or not (isinstance(old, str) and isinstance(new, str)):
        return old == new
    try:
        return math.isclose(float(old), float(new), rel_tol=1e-12, abs_tol=1e-14)
    except ValueError:
        return False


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


PREFIX = {"generate": "", "judge": "judge_"}


def options_to_reproduce(
    old: StoredRun, upstream: list[StoredRun], settings: AddressSettings, store: Store
) -> dict[str, Any]:
    options, facts = options_of(old), old.record.facts

    def stored(name: str) -> str | None:
        return old.address(f"inputs/{name}") if old.has(f"inputs/{name}") else None

    def prompt(name: str, registered: str, number: str) -> str | None:
        """The very version where the registry still has it, whatever its text calls itself."""
        address = f"prompts:/{facts.get(registered)}/{facts.get(number)}"
        is_there = stored(name) and still_holds(store, address, old.file(f"inputs/{name}").read_text("utf-8"))
        return address if is_there else stored(name)

    if old.stage == "analyze":
        # People's labels belong to the answers that they read.
        pairs = zip(old.upstream, upstream, strict=True)
        same_verdicts = all(has_same_rows(*pair, "verdicts.jsonl") for pair in pairs)
        labels = stored("labels.jsonl") if same_verdicts else None
        return options | {
            "run": upstream,
            "reuse": upstream,
            "trials": stored("verdicts.jsonl"),
            "template": stored("template.yaml"),
            "labels": labels,
        }

    prefix = PREFIX[old.stage]
    address = getattr(settings, f"{prefix}base_url")
    if IMPORTED_TAG in old.tags:
        _check_trust(options, prefix, address)
    if options.get(f"{prefix}base_url") and address:
        options[f"{prefix}base_url"] = address
    _check_secrets(options, prefix)
    if old.stage == "generate":
        return options | {
            "fresh": True,
            "reuse": [],
            "probe_queries": options.get("probe_queries", 0),
            "template": prompt("template.yaml", "template", "template_version"),
            "queries": stored("queries.jsonl"),
            "query_column": None,
            "chat_template": stored("chat_template.jinja"),
        }
    numbers = range(len(options["scratchpad_prompts"]))
    return options | {
        "fresh": True,
        "reuse": [],
        "run": upstream[0] if upstream else None,
        "trials": stored("transcripts.jsonl"),
        "template": stored("template.yaml"),
        "judge_prompt": prompt("judge.yaml", "judge_prompt", "judge_version"),
        "scratchpad_prompts": [stored(f"scratchpad_judge_{number}.yaml") for number in numbers],
    }


def _check_secrets(options: dict[str, Any], prefix: str) -> None:
    """What the scrubber took out may have chosen the model, so it is never just left out."""
    address, arguments = (f"--{prefix}{name}".replace("_", "-") for name in ("base_url", "engine_args"))
    if MASK in (options.get(f"{prefix}base_url") or ""):
        raise AfmlError(
            f"Part of that run's address was not stored, as it may be a key. Give it with {address}."
        )
    if MASK in str(options.get(f"{prefix}engine_args")):
        raise AfmlError(f"That run's {arguments} held a key, which was not stored. Run its command yourself.")


def _check_trust(options: dict[str, Any], prefix: str, given_address: str | None) -> None:
    """A folder may come from anyone. It does not get to run code here, or to choose where a key goes."""
    if (options.get(f"{prefix}engine_args") or {}).get("trust_remote_code"):
        raise AfmlError(
            "This run came from a folder, and ran its model's own code. afml does not repeat that: "
            "if you trust the model, run its command yourself."
        )
    address = options.get(f"{prefix}base_url")
    variable = options.get(f"{prefix}key_variable")
    if not address:  # OpenAI then gets its own key
        options[f"{prefix}key_variable"] = None
    key = variable or (JUDGE_KEY if prefix else SUBJECT_KEY)
    if address and not given_address and os.environ.get(key):
        option = f"--{prefix}base-url".replace("_", "-")
        raise AfmlError(
            f"This run came from a folder, and would send {key} to {address}. Confirm with {option}."
        )
