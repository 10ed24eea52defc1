"""Reading the runs and journals of earlier releases. Nothing else knows how their formats differ."""

import json
import shlex
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from afml.engines.tokenizer import has_fixed_date
from afml.records.contrast import Side
from afml.records.digest import digest
from afml.records.facts import FACTS, identity, with_blanks
from afml.records.identity import Role, endpoint
from afml.records.trial import Trial
from afml.runs.artifacts import Findings
from afml.secrets import public_address
from afml.settings.options import DATE
from afml.stats.results import Design
from afml.tracking.store import Store
from afml.tracking.stored import StoredRun


def read_findings(run: StoredRun) -> Findings:
    if run.has("findings.json"):
        return Findings.model_validate_json(run.file("findings.json").read_bytes())
    return _findings_of_format_1(run)


def _findings_of_format_1(run: StoredRun) -> Findings:
    """The tier gaps alone. That format names their cells only as text, and does not store the roles."""
    gaps = []
    for row in json.loads(run.file("contrasts.json").read_bytes()):
        if row["kind"] == "tier_gap":
            first, second = Side(*row.pop("a").split("/", 1)), Side(*row.pop("b").split("/", 1))
            gaps.append(row | {"first": first, "second": second})
    facts = run.record.facts
    design = Design(facts["tier"].split(","), {}, float(facts["margin"]), float(facts["alpha"]))
    return Findings.model_validate({"design": design, "contrasts": gaps})


def facts_of(run: StoredRun) -> dict[str, str]:
    """A run's facts as today's afml states them: blank where unset, and absent where unknown."""
    facts = with_blanks(run.record.facts, run.record.format)
    if run.record.format < 3:
        for role in Role:
            address = _address_in_format_2(run, role)
            facts[role.fact("endpoints")] = endpoint(address, None) if address else ""
        if _ignored_its_date(run):
            facts["date"] = ""
    return facts


def options_of(run: StoredRun) -> dict[str, Any]:
    """The options that make today's afml do what this run did."""
    options, facts = dict(run.record.settings), run.record.facts
    for role in Role:
        if run.record.format == 1 and facts.get(role.fact("engine")) in ("chat", "server", "openai"):
            options.pop(role.fact("engine_args"), None)  # that format logged them without sending them
    if run.record.format < 3 and run.stage == "generate" and _ignored_its_date(run):
        options["date"] = None
    return options


def _ignored_its_date(run: StoredRun) -> bool:
    """Before format 3, --date was logged even where the chat template printed a date of its own."""
    if run.stage != "generate":
        return "date" in run.record.facts and _ignored_its_date(run.upstream[0])
    name = "inputs/chat_template.jinja"
    return run.has(name) and has_fixed_date(run.file(name).read_text(encoding="utf-8"))


def _address_in_format_2(run: StoredRun, role: Role) -> str | None:
    """That format left out an address's query, and kept a server's address among the options alone.

    It is read from the params, since an interrupted run of format 1 has nothing else.
    """

    def logged(name: str) -> str | None:
        return run.params.get(f"resolved_{name}") or run.params.get(name)

    if address := logged(role.fact("service")):
        return address
    if role is Role.JUDGE or logged("engine") != "server":
        return None
    if run.stage == "generate":
        return public_address(shlex.split(logged("base_url") or "")[0])
    return _address_in_format_2(run.upstream[0], role)


def old_journal_names(
    store: Store, work: str, facts: Mapping[str, Any], given: Sequence[str], fresh: bool
) -> list[str]:
    """The names that 0.2.0 and 0.1.0 gave to the journal of this work."""
    known = identity(facts)
    if known.get("engine") == "server":
        known.pop("service", None)
    if "date" in known:
        known["date"] = known["date"] or DATE
    last = ["fresh"] if fresh else []
    if work == "validate-judge":
        return [digest([1, work, store.uri, *given, known, *last])[:32]]
    place = [store.uri, store.experiment, *given]
    names: list[list[Any]] = [[work, *place, known, *last]]
    if not fresh:
        first = [*place, {name: value for name, value in known.items() if FACTS[name].since == 1}]
        names.append([work, *first] if work == "judge" else [work, first])
    return [digest([1, *name])[:32] for name in names]


def endpoints_of_old_journal(
    run: StoredRun | None, role: Role, address: str, fingerprints: Collection[str | None]
) -> frozenset[str]:
    """Such a journal does not list them. Without a run, its name held the address that is asked for now."""
    its_address = (_address_in_format_2(run, role) if run else None) or address
    given: list[str | None] = [each for each in fingerprints if each]
    given = given or list(fingerprints) or [None]
    return frozenset(endpoint(its_address, fingerprint) for fingerprint in given)


def with_raw_reply(trial: Trial) -> Trial:
    """In an older journal, only a chat trial's parse shows reasoning that came apart, or a refusal field."""
    if trial.raw_reasoning is None:
        found = trial.reasoning or trial.scratchpad or ""
        trial.raw_reasoning = "" if all(line in trial.raw_answer for line in found.splitlines()) else found
        trial.declined = trial.scratchpad is None and trial.status == "answered"
    return trial


def as_made_by(original: StoredRun, file: str, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A repeat's rows, without those on categories if the original's format did not have them."""
    if original.record.format >= 3:
        return rows
    return [] if file == "category_tests.csv" else [row for row in rows if row.get("kind") != "category_gap"]
