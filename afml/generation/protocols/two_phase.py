"""The full protocol, on token ids."""

from functools import cache

from afml.design.condition import Added
from afml.engines.interface import Job, Request
from afml.generation.budgets import Budgets
from afml.generation.parse import Parser
from afml.generation.prompt import Prompts
from afml.generation.protocols.choice import spellings
from afml.generation.protocols.probe import REPLY_TOKENS, SPELLINGS, in_the_turn, read_reply, record_probe
from afml.generation.protocols.turns import as_written, ask, ask_for_letter, parse_answer, record_reply
from afml.records.choice import LEAD_IN
from afml.records.trial import Probe, Trial
from afml.settings.options import GenerateSettings


class TwoPhase:
    """Sample the scratchpad, close it, then sample the answer."""

    def __init__(self, prompts: Prompts, settings: GenerateSettings, budgets: Budgets) -> None:
        self.prompts, self.settings, self.budgets = prompts, settings, budgets
        self.template = prompts.template
        self.calls = (
            1
            + bool(self.template.opener and budgets.scratchpad_tokens)
            + bool(settings.min_scratchpad_tokens)
        )
        self.probe_tokens = REPLY_TOKENS
        self.parser = Parser(self.template)
        self._tokens = cache(prompts.tokenizer.encode_more)

    def run(self, trial: Trial) -> Job[Trial]:
        tokenizer, template = self.prompts.tokenizer, self.template
        prompt = self._prompt(trial, template.added_in(trial))
        if template.opener:
            written = yield from self._scratchpad(trial, prompt)
            if written is None:
                return trial
            prompt = prompt + tokenizer.encode_more(written + template.closer)
        return (yield from self._answer(trial, prompt))

    def parse(self, trial: Trial) -> Trial:
        """Derive the answer, the tag and the status from the reply that the trial holds."""
        return parse_answer(trial, self.parser)

    def parse_probe(self, probe: Probe) -> Probe:
        return read_reply(probe, probe.reply)

    def answer_again(self, trial: Trial) -> Job[Trial]:
        """From the injection and the scratchpad that the trial holds."""
        added = self.template.added_in(trial)._replace(injection=trial.injection or "")
        written = self.prompts.tokenizer.encode_more(as_written(trial) + self.template.closer)
        return self._answer(trial, self._prompt(trial, added) + written)

    def probe(self, probe: Probe) -> Job[Probe]:
        encode, added = self.prompts.tokenizer.encode_more, self.template.added_in(probe)
        asked = encode(in_the_turn(added.injection, self.template.question_in(probe)))
        result = yield Request(
            self._prompt(probe, added) + asked,
            REPLY_TOKENS,
            self.settings.temperature,
            probe.seed_of("probe"),
            labels=tuple(encode(word)[0] for word in SPELLINGS),
            alternatives=True,
        )
        return self.parse_probe(record_probe(probe, result))

    def _prompt(self, asked: Trial | Probe, added: Added) -> list[int]:
        return self.prompts.tokenizer.encode(self.prompts.text(asked.query, asked.tier, added))

    def _answer(self, trial: Trial, prompt: list[int]) -> Job[Trial]:
        if trial.options:
            lead_in = self._tokens(f"\n{LEAD_IN}" if self.template.opener else LEAD_IN)
            # Where a tokenizer splits the space from the letter, the space is part of the prompt.
            letters = [self._tokens(spelling) for spelling in spellings(trial)]
            prompt = prompt + lead_in + letters[0][:-1]
            return (
                yield from ask_for_letter(trial, prompt, self.settings, tuple(each[-1] for each in letters))
            )
        result = yield from ask(trial, "answer", prompt, self.budgets.answer_tokens, self.settings)
        if result is None:
            return trial
        return self.parse(record_reply(trial, result))

    def _scratchpad(self, trial: Trial, prompt: list[int]) -> Job[str | None]:
        """Returns the text that the closer follows."""
        encode, settings = self.prompts.tokenizer.encode_more, self.settings
        text, least = "", settings.min_scratchpad_tokens
        if not self.budgets.scratchpad_tokens:
            trial.scratchpad, trial.scratchpad_end = "", "injected"
            return as_written(trial)
        if least:
            banned = self.prompts.endings
            result = yield from ask(trial, "minimum", prompt, least, settings, banned=banned)
            if result is None:
                return None
            text, prompt = result.text, prompt + encode(result.text)
        budget, stop = self.budgets.scratchpad_tokens - least, self.template.closer
        result = yield from ask(trial, "scratchpad", prompt, budget, settings, stop=stop)
        if result is None:
            return None
        # Engines stop only at the exact closer, and models vary its spelling.
        closer = self.parser.scratchpad_closer(text + result.text)
        text = (text + result.text)[:closer]
        trial.scratchpad = text.strip()
        if closer is not None or result.finish == "stop":
            trial.scratchpad_end = "closed"
            return text
        trial.scratchpad_end = "budget" if result.finish == "length" else "ended_turn"
        return text.rstrip("\n") + "\n"
