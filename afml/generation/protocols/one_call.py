"""The protocol for a chat service."""

from dataclasses import replace

from afml.design.condition import Added
from afml.design.template import Template
from afml.engines.interface import Job, Request, Result
from afml.generation.budgets import Budgets
from afml.generation.parse import Parsed, Parser
from afml.generation.protocols.probe import IN_A_MESSAGE, REPLY_TOKENS, in_the_turn, record_probe
from afml.generation.protocols.turns import as_written, ask, record_answer, record_turn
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
        if result is None:
            return trial
        trial.raw_answer, trial.truncated = result.text, result.finish == "length"
        return record_turn(trial, self._parse(result))

    def answer_again(self, trial: Trial) -> Job[Trial]:
        """From the injection and the scratchpad that the trial holds. This needs a prefill."""
        turn = f"{trial.injection}{as_written(trial)}{self.template.closer}"
        added = self.template.added(trial.cell, trial.wording)._replace(injection=turn)
        messages = self.messages(trial, added)
        result = yield from ask(trial, "answer", messages, self.budgets.answer_tokens, self.settings)
        return record_answer(trial, result, self.template, self.parser) if result else trial

    def probe(self, probe: Probe) -> Job[Probe]:
        added, question = self.template.added(probe.cell, probe.wording), self.template.probe.question
        temperature, seed = self.settings.temperature, probe.seed_of("probe")
        if self.prefill:
            added = added._replace(injection=added.injection + in_the_turn(added.injection, question))
            result = yield Request(
                self.messages(probe, added), REPLY_TOKENS, temperature, seed, alternatives=True
            )
            return record_probe(probe, result, result.text)
        # The turn starts with the model's reasoning, so its first token says nothing.
        added = added._replace(user=f"{added.user}\n\n{IN_A_MESSAGE.format(question)}".strip())
        result = yield Request(self.messages(probe, added), self.probe_tokens, temperature, seed)
        return record_probe(probe, result, self._parse(result).answer)

    def _parse(self, result: Result) -> Parsed:
        text = result.text
        # Cut off before any tag, the text may be reasoning whose opener the chat template wrote.
        unmarked = result.finish == "length" and not result.reasoning and not self.parser.has_marks(text)
        if (self.prefill or unmarked) and not result.declined:
            text = self.template.opener + text
        parsed = self.parser.parse(text)
        if result.reasoning and self.template.native_reasoning:
            parsed = replace(parsed, scratchpad=result.reasoning.strip())
        elif result.reasoning:
            parsed = replace(parsed, reasoning=result.reasoning.strip())
        if not result.text.strip() and (result.reasoning or result.reasoning_tokens):
            # The whole turn went into reasoning, and any answer in it cannot be told from a draft.
            parsed = replace(parsed, status="unclosed")
        return parsed
