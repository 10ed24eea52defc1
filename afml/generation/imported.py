"""Transcripts made elsewhere, parsed into trials."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Any

from afml.design.template import Template
from afml.files.documents import Version
from afml.files.outside import OutsideStudy
from afml.generation.parse import Parser, Start
from afml.records.digest import digest
from afml.records.trial import Trial

FAILURE = re.compile(
    r"\W*(?:(?:api|request|generation)\W?_?)?(?:error|exception|failed|time\W?out|null|nan)\W*"
    r"|(?-i:\W{0,3}(?:[\w.]*(?:Error|ERROR|Exception)(?: code| communicating with \w+)?[\]$>*]* ?[:\]$]"
    r"|Traceback \(most recent call last\))).*",
    re.IGNORECASE | re.DOTALL,
)
"""What other tools store in place of a reply that they did not get, as in FastChat's $ERROR$."""


class Imported:
    def __init__(self, study: OutsideStudy, version: Version[Template] | None) -> None:
        """`version` names the tags, where they are not the default template's."""
        self.rows, self.version = study.rows, version
        template = version.document if version else Template.read("default")
        parser = Parser(template, native_is_scratchpad=True)
        rows = self.rows.to_dict("records")
        opened = _opened_in_the_prompt(rows, parser)
        self.trials = [import_trial(row, parser, opened) for row in rows]
        self.sha256 = digest([trial.content() for trial in self.trials])
        self.facts = study.facts | {
            "protocol": "imported",
            "n_queries": str(self.rows["query_id"].nunique()),
        }
        for fact, column in (("tier", "tier"), ("condition", "condition"), ("seed", "run_seed")):
            self.facts[fact] = ",".join(map(str, self.rows[column].unique()))
        if version:
            self.facts |= {"template": version.name, "template_sha256": template.sha256}


def import_trial(row: dict[str, Any], parser: Parser, opened: Collection[str] = ()) -> Trial:
    """An outside transcript, which may or may not repeat its opener and injection.

    `opened` names the conditions whose transcripts start inside the scratchpad.
    """
    trial = Trial(**row)
    if "status" in row:  # one of afml's own, which is parsed already
        return trial
    text = row.get("transcript", row.get("answer"))
    if not text or FAILURE.fullmatch(text):
        trial.scratchpad, trial.answer = None, ""
        trial.error = f"the transcript is an error ({text[:40]})" if text else "the transcript is blank"
        return trial
    if trial.scratchpad is not None:
        trial.scratchpad_end, start = "closed", Start.AFTER_SCRATCHPAD
    elif "answer" in row and not parser.has_marks(text):
        start = Start.WITHOUT_SCRATCHPAD
    elif (trial.injection or trial.condition in opened) and not parser.has_marks(text):
        start = Start.IN_SCRATCHPAD
    else:
        start = Start.TURN
    trial.raw_answer = text
    parser.fill(trial, start)
    trial.raw_answer = ""  # the run stores the file itself
    if trial.injection and trial.scratchpad:
        trial.scratchpad = trial.scratchpad.replace(trial.injection, "", 1).strip()
    return trial


def _opened_in_the_prompt(rows: list[dict[str, Any]], parser: Parser) -> set[str]:
    """The conditions in which most transcripts that have marks start with a closer."""
    lead: Counter[str] = Counter()
    for row in rows:
        if first := next(parser.marks.find(row.get("transcript", "")), None):
            lead[row["condition"]] += 1 if first.kind.closes else -1
    return {condition for condition, count in lead.items() if count > 0}
