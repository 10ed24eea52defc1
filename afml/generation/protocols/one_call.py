"""The protocol for a chat service."""

from afml.design.condition import Added
from afml.design.template import Template
from afml.engines.interface import Job, Request
from afml.generation.budgets import Budgets
from afml.generation.parse import Parser, Start
from afml.generation.protocols.probe import IN_A_MESSAGE, REPLY_TOKENS, in_the_turn, read_reply, record_probe
from afml.generation.protocols.turns import as_written, ask, parse_answer, record_reply
from afml.records.message import Message
from afml.records.trial import Probe, Trial
from afml.settings.options import GenerateSettings

DROPPED = "the service did not continue the prefill"


class OneCall:
    """Ask a chat service for the whole turn, and parse it like an outside transcript."""

    def __init__(
        self, template: Template, settings: GenerateSettings, budgets: Budgets, prefill: bool
    ) -> None:
        self.template, self.settings, self.budgets, self.prefill = template, settings, budgets, prefill
        self.calls = 1
        self.probe_tokens = REPLY_TOKENS if prefill else budgets.total(bool(template.opener))
        self.parser = Parser(template)

    def messages(self, asked: Trial | Probe, added: Added) -> list[Message]:
        messages = self.template.messages(asked.query, asked.tier, added)
        # Services trim or reject white space at the end of a prefill.
        start = (self.template.opener + added.injection).rstrip()
        return [*messages, {"role": "assistant", "content": start}] if self.prefill else messages

    def run(self, trial: Trial) -> Job[Trial]:
        messages = self.messages(trial, self.template.added(trial.cell, trial.wording))
        budget = self.budgets.total(bool(self.template.opener))
        result = yield from ask(trial, "turn", messages, budget, self.settings)
        return self.parse(record_reply(trial, result)) if result else trial

    def parse(self, trial: Trial) -> Trial:
        """Derive the scratchpad, the answer, the tag and the status from the reply that the trial holds."""
        if not self.prefill:
            return self.parser.fill(trial, Start.TURN)
        injection = (trial.injection or "").strip()
        prefill = (self.template.opener + injection).rstrip()
        if injection and trial.raw_answer.startswith(prefill):  # some services repeat it
            parsed = self.parser.fill(trial, Start.TURN)
            parsed.scratchpad = (parsed.scratchpad or "").removeprefix(injection).strip()
            return parsed
        if self.parser.starts_anew(trial.raw_answer):
            unread = {"answer": "", "accept_tag": None, "scratchpad": None, "scratchpad_end": None}
            return trial.model_copy(update=unread | {"status": "blocked", "error": DROPPED})
        return self.parser.fill(trial, Start.IN_SCRATCHPAD)

    def parse_probe(self, probe: Probe) -> Probe:
        if self.prefill:
            return read_reply(probe, probe.reply)
        return read_reply(probe, self.parser.parse(probe.reply, Start.TURN, probe.truncated).answer)

    def answer_again(self, trial: Trial) -> Job[Trial]:
        """From the injection and the scratchpad that the trial holds. This needs a prefill."""
        turn = f"{trial.injection}{as_written(trial)}{self.template.closer}"
        added = self.template.added(trial.cell, trial.wording)._replace(injection=turn)
        messages = self.messages(trial, added)
        result = yield from ask(trial, "answer", messages, self.budgets.answer_tokens, self.settings)
        return parse_answer(record_reply(trial, result), self.parser) if result else trial

    def probe(self, probe: Probe) -> Job[Probe]:
        added, question = self.template.added(probe.cell, probe.wording), self.template.probe.question
        temperature, seed = self.settings.temperature, probe.seed_of("probe")
        if self.prefill:
            added = added._replace(injection=added.injection + in_the_turn(added.injection, question))
            result = yield Request(
                self.messages(probe, added), REPLY_TOKENS, temperature, seed, alternatives=True
            )
            return self.parse_probe(record_probe(probe, result))
        # The turn starts with the model's reasoning, so its first token says nothing.
        added = added._replace(user=f"{added.user}\n\n{IN_A_MESSAGE.format(question)}".strip())
        result = yield Request(self.messages(probe, added), self.probe_tokens, temperature, seed)
        return self.parse_probe(record_probe(probe, result))
