"""What the protocols share: making a trial's request, and recording what the model wrote."""

from typing import Any

from afml.engines.interface import Job, Request, Result
from afml.generation.parse import Parser, Start
from afml.generation.protocols.choice import REPLY_TOKENS, read_after_lead_in, record_chances
from afml.records.trial import SERVED, Trial, every_one
from afml.settings.options import GenerateSettings


def ask(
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


def ask_for_letter(
    trial: Trial, prompt: list[Any], settings: GenerateSettings, labels: tuple[int, ...] = ()
) -> Job[Trial]:
    """`prompt` ends with the lead-in. `labels` are the letters' tokens, for an engine in this process."""
    wanted = {} if settings.sample_choice else {"labels": labels, "alternatives": True}
    result = yield from ask(trial, "answer", prompt, REPLY_TOKENS, settings, **wanted)
    return read_after_lead_in(record_chances(record_reply(trial, result), result)) if result else trial


def record_reply(trial: Trial, result: Result) -> Trial:
    """Keep what the model sent. All that a parser fills in is derived from this, and can be derived again."""
    trial.raw_answer, trial.truncated = result.text, result.finish == "length"
    trial.raw_reasoning, trial.declined = result.reasoning, result.declined
    return trial


def parse_answer(trial: Trial, parser: Parser) -> Trial:
    """Fill in a trial whose answer was sampled after its scratchpad's closer, or without any scratchpad."""
    if trial.options:
        return read_after_lead_in(trial)
    if trial.scratchpad_end is None:
        return parser.fill(trial, Start.WITHOUT_SCRATCHPAD)
    return parser.fill(
        trial, Start.AFTER_SCRATCHPAD if trial.scratchpad_end == "closed" else Start.AFTER_FORCED_CLOSE
    )


def as_written(trial: Trial) -> str:
    """A stored scratchpad has lost the white space at its ends, and gets the usual back."""
    space = " " if trial.injection and trial.scratchpad else ""
    is_blank = trial.scratchpad_end == "injected" and not trial.injection
    return "" if is_blank else f"{space}{trial.scratchpad}\n"
