"""The protocol for a chat service."""

from dataclasses import replace

from afml.design.condition import Added
from afml.design.template import Template
from afml.engines.interface import Job, Request
from afml.generation.budgets import Budgets
from afml.generation.parse import Parsed, Parser
from afml.generation.protocols.probe import IN_A_MESSAGE, REPLY_TOKENS, in_the_turn, read_reply, record_probe
from afml.generation.protocols.turns import as_written, ask, parse_answer, record_reply, record_turn
from afml.records.message import Message
from afml.records.trial import Probe, Trial
from afml.settings.options import GenerateSettings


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
        text, reasoning = trial.raw_answer, trial.raw_reasoning or ""
        parsed = self._parse(text, trial.truncated and not reasoning, trial.declined)
        if reasoning and self.template.native_reasoning:
            parsed = replace(parsed, scratchpad=reasoning.strip())
        elif reasoning:
            parsed = replace(parsed, reasoning=reasoning.strip())
        if not text.strip() and (reasoning or trial.reasoning_tokens):
            # The whole turn went into reasoning, and any answer in it cannot be told from a draft.
            parsed = replace(parsed, status="unclosed")
        return record_turn(trial, parsed)

    def parse_probe(self, probe: Probe) -> Probe:
        return read_reply(
            probe, probe.reply if self.prefill else self._parse(probe.reply, probe.truncated).answer
        )

    def answer_again(self, trial: Trial) -> Job[Trial]:
        """From the injection and the scratchpad that the trial holds. This needs a prefill."""
        turn = f"{trial.injection}{as_written(trial)}{self.template.closer}"
        added = self.template.added(trial.cell, trial.wording)._replace(injection=turn)
        messages = self.messages(trial, added)
        result = yield from ask(trial, "answer", messages, self.budgets.answer_tokens, self.settings)
        return parse_answer(record_reply(trial, result), self.template, self.parser) if result else trial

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

    def _parse(self, text: str, is_cut: bool, declined: bool = False) -> Parsed:
        # Cut off before any tag, the text may be reasoning whose opener the chat template wrote.
        unmarked = is_cut and not self.parser.has_marks(text)
        if (self.prefill or unmarked) and not declined:
            text = self.template.opener + text
        return self.parser.parse(text)
