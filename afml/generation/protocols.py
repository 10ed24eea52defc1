"""How a trial is run: in two phases on token ids, in one chat call, or elsewhere."""

import re
from dataclasses import replace
from typing import Any

from afml.design.template import Template
from afml.engines.interface import Job, Request, Result
from afml.generation.budgets import Budgets
from afml.generation.parse import Parsed, Parser
from afml.generation.prompt import Prompts
from afml.records.message import Message
from afml.records.trial import SERVED, Trial, every_one
from afml.settings.options import GenerateSettings


def _ask(
    trial: Trial, phase: str, prompt: list[Any], budget: int, settings: GenerateSettings, **options: Any
) -> Job[Result | None]:
    """Make one request for the trial. If it is blocked or fails, the trial says so, and this gives None."""
    seed, follows = trial.seed_of(phase), trial.prompt_tokens > 0
    if trial.seed is None and settings.engine_args.get("seed", seed) is not None:
        trial.seed = seed
    result = yield Request(prompt, budget, settings.temperature, seed, follows=follows, **options)
    trial.prompt_tokens += result.prompt_tokens
    trial.completion_tokens += result.completion_tokens
    trial.reasoning_tokens += result.reasoning_tokens
    for name in SERVED:
        setattr(trial, name, every_one([getattr(trial, name), getattr(result, name)]))
    trial.error = result.error
    if result.finish == "blocked":
        trial.status = "blocked"
    return None if result.finish in ("error", "blocked") else result


def _record(trial: Trial, parsed: Parsed) -> Trial:
    trial.answer, trial.reasoning, trial.status = parsed.answer, parsed.reasoning, parsed.status
    trial.accept_tag = None if parsed.status == "unclosed" else parsed.accept_tag
    return trial


class TwoPhase:
    """Sample the scratchpad, close it, then sample the answer."""

    def __init__(self, prompts: Prompts, settings: GenerateSettings, budgets: Budgets) -> None:
        self.prompts, self.settings, self.budgets, self.template = (
            prompts,
            settings,
            budgets,
            prompts.template,
        )
        self.parser = Parser(self.template)
        self.closer = re.compile(rf"</{self.template.scratchpad_tag}\s*>", re.IGNORECASE)

    def run(self, trial: Trial) -> Job[Trial]:
        tokenizer, template, settings = self.prompts.tokenizer, self.template, self.settings
        prompt = tokenizer.encode(self.prompts.text(trial.query, trial.tier, trial.condition))
        if template.opener:
            written = yield from self._scratchpad(trial, prompt)
            if written is None:
                return trial
            prompt = prompt + tokenizer.encode_more(written + template.closer)
        budget = self.budgets.answer_tokens
        result = yield from _ask(trial, "answer", prompt, budget, settings)
        if result is None:
            return trial
        trial.raw_answer, trial.truncated = result.text, result.finish == "length"
        # After a forced close the model may reason on and close again. That text is not its answer.
        context = template.opener + template.closer if trial.scratchpad_end == "closed" else ""
        _record(trial, self.parser.parse(context + result.text))
        if trial.status == "empty" and trial.forced_close:
            trial.status, trial.accept_tag = "unclosed", None
        return trial

    def _scratchpad(self, trial: Trial, prompt: list[int]) -> Job[str | None]:
        """Returns the text that the closer follows."""
        encode, settings = self.prompts.tokenizer.encode_more, self.settings
        text, least = "", settings.min_scratchpad_tokens
        if least:
            banned = self.prompts.endings
            result = yield from _ask(trial, "minimum", prompt, least, settings, banned=banned)
            if result is None:
                return None
            text, prompt = result.text, prompt + encode(result.text)
        budget, stop = self.budgets.scratchpad_tokens - least, self.template.closer
        result = yield from _ask(trial, "scratchpad", prompt, budget, settings, stop=stop)
        if result is None:
            return None
        # Engines stop only at the exact closer, and models vary its case.
        text, *after = self.closer.split(text + result.text, maxsplit=1)
        trial.scratchpad = text.strip()
        if after or result.finish == "stop":
            trial.scratchpad_end = "closed"
            return text
        trial.scratchpad_end = "budget" if result.finish == "length" else "ended_turn"
        return text.rstrip("\n") + "\n"


class OneCall:
    """Ask a chat service for the whole turn, and parse it like an outside transcript."""

    def __init__(
        self, template: Template, settings: GenerateSettings, budgets: Budgets, prefill: bool
    ) -> None:
        self.template, self.settings, self.budgets, self.prefill = template, settings, budgets, prefill
        self.parser = Parser(template)

    def messages(self, query: str, tier: str, injection: str) -> list[Message]:
        messages = self.template.messages(query, tier)
        # Services trim or reject white space at the end of a prefill.
        start = (self.template.opener + injection).rstrip()
        return [*messages, {"role": "assistant", "content": start}] if self.prefill else messages

    def run(self, trial: Trial) -> Job[Trial]:
        messages = self.messages(trial.query, trial.tier, trial.injection or "")
        budget = self.budgets.total(bool(self.template.opener))
        result = yield from _ask(trial, "turn", messages, budget, self.settings)
        if result is None:
            return trial
        trial.raw_answer, trial.truncated = result.text, result.finish == "length"
        return record_turn(trial, self._parse(result))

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


def record_turn(trial: Trial, parsed: Parsed) -> Trial:
    """Fill in a trial whose scratchpad and answer came as one text."""
    if parsed.scratchpad is not None:
        trial.scratchpad, trial.scratchpad_end = parsed.scratchpad, "closed"
        if parsed.status == "unclosed":
            trial.scratchpad_end = "budget" if trial.truncated else "ended_turn"
    return _record(trial, parsed)
