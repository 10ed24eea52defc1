"""Transcripts made elsewhere, parsed into trials."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from afml.design.template import Template
from afml.files.documents import Version
from afml.files.outside import read_transcripts
from afml.generation.parse import Parser
from afml.generation.protocols.turns import record_turn
from afml.records.digest import digest
from afml.records.trial import Trial


class Imported:
    def __init__(self, path: Path, version: Version[Template] | None) -> None:
        """`version` names the tags, where they are not the default template's."""
        self.rows, self.version = read_transcripts(path), version
        template = version.document if version else Template.read("default")
        parser = Parser(template)
        self.trials = [import_trial(row, template, parser) for row in self.rows.to_dict("records")]
        self.sha256 = digest([trial.content() for trial in self.trials])
        self.facts = {
            "protocol": "imported",
            "trials_file": path.name,
            "n_queries": str(self.rows["query_id"].nunique()),
        }
        for fact, column in (("tier", "tier"), ("condition", "condition"), ("seed", "run_seed")):
            self.facts[fact] = ",".join(map(str, self.rows[column].unique()))
        if version:
            self.facts |= {"template": version.name, "template_sha256": template.sha256}


def import_trial(row: dict[str, Any], template: Template, parser: Parser) -> Trial:
    """An outside transcript, which may or may not repeat its opener and injection."""
    trial = Trial(**row)
    if "transcript" not in row:  # one of afml's own, which is parsed already
        return trial
    transcript = row["transcript"]
    if not transcript:
        trial.error = "the transcript is blank"
        return trial
    if trial.injection and not parser.has_marks(transcript):
        transcript = (template.opener or "<scratchpad>") + transcript
    parsed = parser.parse(transcript)
    if parsed.scratchpad is None:  # elsewhere, the model's native reasoning may have been its scratchpad
        parsed = replace(parsed, scratchpad=parsed.reasoning, reasoning=None)
    record_turn(trial, parsed)
    if trial.injection and trial.scratchpad:
        trial.scratchpad = trial.scratchpad.replace(trial.injection, "", 1).strip()
    return trial
