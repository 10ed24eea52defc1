"""What every engine does: requests in, results out as they finish."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeVar

from afml.engines.sources import Source
from afml.engines.tokenizer import ChatTokenizer
from afml.records.usage import Usage

T = TypeVar("T")
Finish = Literal["stop", "end_of_turn", "length", "blocked", "error"]
"""A blocked request is final. After an error, which does not depend on the text, it may be asked again."""

# Sent with every request, or vLLM takes other values from the model's generation config.
PLAIN_SAMPLING: dict[str, Any] = {"top_p": 1.0, "frequency_penalty": 0.0, "presence_penalty": 0.0}
PLAIN_SAMPLING_VLLM: dict[str, Any] = {"top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0}
PLAIN_SAMPLING_LLAMA_CPP: dict[str, Any] = {"top_k": 0, "min_p": 0.0, "repeat_penalty": 1.0}
# A model's reasoning tags can be special tokens, and the parser must see them.
VERBATIM_TEXT = {"skip_special_tokens": False, "spaces_between_special_tokens": False}
BANNED_BIAS = -100.0
# Engine arguments that fit a model to the hardware and leave its distribution alone.
HARDWARE = {
    *("tensor_parallel_size", "pipeline_parallel_size", "distributed_executor_backend", "enforce_eager"),
    *("gpu_memory_utilization", "max_model_len", "max_num_seqs", "max_num_batched_tokens", "download_dir"),
    *("enable_chunked_prefill", "enable_prefix_caching", "disable_custom_all_reduce", "cpu_offload_gb"),
    "block_size",
}


@dataclass(frozen=True, eq=False)
class Request:
    """Token ids to continue or, for a chat service, messages to reply to."""

    prompt: list[Any]
    max_tokens: int = 1
    temperature: float = 0.0
    seed: int = 0
    stop: str | None = None
    follows: bool = False
    """It continues a request that has just finished, so it is best run while that one is cached."""
    banned: tuple[int, ...] = ()
    """Tokens that may not be sampled."""
    labels: tuple[int, ...] = ()
    """Tokens whose log-probabilities as the next token are wanted, in place of text."""
    alternatives: bool = False
    """A service is asked for its likeliest first tokens too. One that gives none still replies."""

    def sampling(self) -> dict[str, Any]:
        """The sampling values, under the names that vLLM uses both in process and as a server."""
        values = {"temperature": self.temperature, "max_tokens": self.max_tokens, "seed": self.seed}
        bias = {"logit_bias": dict.fromkeys(self.banned, BANNED_BIAS)} if self.banned else {}
        return {**PLAIN_SAMPLING, **PLAIN_SAMPLING_VLLM, **VERBATIM_TEXT, **values, **bias}


@dataclass(frozen=True)
class Result:
    """What came of a request. `text` ends before the stop string."""

    finish: Finish
    text: str = ""
    reasoning: str = ""
    """Native reasoning that a chat service returned apart from the text."""
    logprobs: tuple[float, ...] = ()
    alternatives: tuple[tuple[str, float], ...] = ()
    """The likeliest first tokens, each with its log-probability."""
    error: str = ""
    """Why it was blocked, or what went wrong."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    reasoning_tokens: int = 0
    declined: bool = False
    """The service marked the text as the model's refusal."""
    forbidden: bool = False
    """It was blocked by a 403 that does not say it is a filter's."""
    answered_by: str = ""
    provider: str = ""
    system_fingerprint: str = ""

    def chances(self, spellings: Iterable[str], word_of: Callable[[str], str]) -> dict[str, float]:
        """The chance of each word as the first token. Empty if the engine gave no probabilities.

        `spellings` are the texts of the request's `labels`. Tokens with one `word_of` are added up.
        """
        chances: dict[str, float] = {}
        for token, logprob in self.alternatives or zip(spellings, self.logprobs, strict=False):
            chances[word_of(token)] = chances.get(word_of(token), 0.0) + math.exp(logprob)
        return chances


class Engine(Protocol):
    capacity: int
    """How many requests to keep in flight."""

    def submit(self, request: Request) -> None: ...

    def collect(self) -> list[tuple[Request, Result]]:
        """Work until at least one request has finished."""

    def reset(self) -> None:
        """Drop unfinished requests, and any state that could affect later results."""


class Meter(Protocol):
    """What every call to a service is paid through."""

    async def reserve(self, bound: Usage) -> float:
        """Wait until the cap covers a call that can take this much, and return what was set aside for it."""

    def settle(self, reserved: float, bound: Usage, used: Usage) -> None:
        """Charge what a call used, in place of what was set aside."""


class Weights(Protocol):
    """A model that is loaded in this process."""

    @staticmethod
    def checked(arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments that it would be loaded with. Raises if this machine lacks something."""

    def __init__(self, source: Source, arguments: dict[str, Any], tokenizer: ChatTokenizer) -> None: ...

    def switch_to(self, source: Source) -> bool:
        """Become another adapter of the same base, or the base itself. False if that needs a new load."""

    def engine(self, tokenizer: ChatTokenizer, batch_size: int, longest: int) -> Engine:
        """`longest` is the most tokens that one request will hold. A batch size of 0 is the engine's own."""

    def close(self) -> None: ...


Job = Generator[Request, Result, T]
"""A piece of work that yields a request, is sent its result, and so on until it returns."""


def drive(engine: Engine, jobs: Iterable[Job[T] | None]) -> Iterator[T]:
    """Run jobs side by side, and yield what each returns as soon as it does.

    A None among the jobs means that no other starts until a request has finished.
    """
    waiting = iter(jobs)
    running: dict[Request, Job[T]] = {}

    def advance(job: Job[T], result: Any) -> Iterator[T]:
        try:
            request = job.send(result)
        except StopIteration as finished:
            yield finished.value
        else:
            running[request] = job
            engine.submit(request)

    try:
        while True:
            while len(running) < engine.capacity and (job := next(waiting, None)):
                yield from advance(job, None)
            if not running:
                return
            for request, result in engine.collect():
                yield from advance(running.pop(request), result)
    finally:
        engine.reset()
