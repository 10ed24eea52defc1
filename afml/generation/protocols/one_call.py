"""The protocol for a chat service."""

from afml.design.condition import Added
from afml.design.template import Template
from afml.engines.interface import Job, Request
from afml.generation.budgets import Budgets
from afml.generation.parse import Parser, Start
from afml.generation.protocols.choice import STARTS_WITH_A_LETTER, read_choice, record_chances
from afml.generation.protocols.probe import IN_A_MESSAGE, REPLY_TOKENS, in_the_turn, read_reply, record_probe
from afml.generation.protocols.turns import as_written, ask, ask_for_letter, parse_answer, record_reply
from afml.records.choice import LEAD_IN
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
        opener = self.template.opener
        if opener and not self.budgets.scratchpad_tokens:
            trial.scratchpad, trial.scratchpad_end = "", "injected"
            return (yield from self.answer_again(trial))
        messages = self.messages(trial, self.template.added_in(trial))
        by_chance = bool(trial.options) and not (opener or self.settings.sample_choice)
        budget = self.budgets.total(bool(opener))
        result = yield from ask(trial, "turn", messages, budget, self.settings, alternatives=by_chance)
        if result is None:
            return trial
        # The first token's chances are those of the choice only in a reply that starts with it.
        if by_chance and STARTS_WITH_A_LETTER.match(result.text) and not result.reasoning:
            record_chances(trial, result)
        return self.parse(record_reply(trial, result))

    def parse(self, trial: Trial) -> Trial:
        """Derive the scratchpad, the answer, the tag and the status from the reply that the trial holds."""
        if trial.scratchpad_end == "injected":
            return parse_answer(trial, self.parser)
        parsed = self._parse_turn(trial)
        return read_choice(parsed) if parsed.options else parsed

    def _parse_turn(self, trial: Trial) -> Trial:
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
        if trial.options:
            turn += f"\n{LEAD_IN}"
        messages = self.messages(trial, self.template.added_in(trial)._replace(injection=turn))
        if trial.options:
            return (yield from ask_for_letter(trial, messages, self.settings))
        result = yield from ask(trial, "answer", messages, self.budgets.answer_tokens, self.settings)
        return parse_answer(record_reply(trial, result), self.parser) if result else trial

    def probe(self, probe: Probe) -> Job[Probe]:
        added, question = self.template.added_in(probe), self.template.question_in(probe)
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
