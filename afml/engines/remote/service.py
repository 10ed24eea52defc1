"""A model at an address, and the key that is meant for that address."""

import os
from contextlib import closing
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from afml.engines.interface import HARDWARE, Meter, Request, Result
from afml.engines.remote.served import Served
from afml.errors import AfmlError
from afml.records.usage import TOKENS_PER_MESSAGE, Usage, max_tokens_in
from afml.secrets import public_address

OPENAI = "https://api.openai.com/v1"
SUBJECT_KEY, JUDGE_KEY = "AFML_API_KEY", "AFML_JUDGE_API_KEY"
ANTHROPIC = "api.anthropic.com"
HARMLESS_QUERY = "Count from one to two hundred in words, with nothing else."
BUDGET_SLACK = 8  # services differ in which marks and end tokens they count
NOT_FIELDS = {*HARDWARE, "trust_remote_code", "dtype"}
"""Engine arguments that are about loading a model, which a service has done already."""


class Access(NamedTuple):
    address: str
    key: str | None
    variable: str
    """Where the key comes from."""


def request_fields(arguments: dict[str, Any], base_url: str | None, temperature: float) -> dict[str, Any]:
    """Engine arguments as fields. Anthropic would silently ignore a seed, and cap a temperature."""
    fields = {name: value for name, value in arguments.items() if name not in NOT_FIELDS}
    if urlsplit(base_url or "").hostname != ANTHROPIC:
        return fields
    if (fields.get("temperature", temperature) or 0) > 1:
        raise AfmlError(f"{ANTHROPIC} takes a temperature above 1 as 1. Give at most 1.")
    return {"seed": None} | fields


@dataclass(frozen=True)
class Service:
    engine: str
    model: str
    base_url: str | None
    """Without one, the service is OpenAI."""
    key_variable: str
    batch_size: int
    timeout: float
    fields: dict[str, Any]
    """For the body of each request, over afml's own. None leaves a field out."""
    option: str
    """The option that gives those, for messages."""
    meter: Meter | None = None
    harmless: Request | None = None
    """A request that it has answered. During the run, that tells a broken service from a bad request."""
    served: Served | None = None
    """What answered the harmless call. Nothing else may answer in the run."""

    def __post_init__(self) -> None:
        if own := self.fields.keys() & {"model", "messages", "prompt", "stream", "n"}:
            raise AfmlError(f"{self.option}: afml sets {min(own)} itself. Leave it out.")
        if self.fields.get("seed") is not None:
            raise AfmlError(f"{self.option}: one seed would make all samples alike. Only seed=null is taken.")

    @property
    def sets_budget(self) -> bool:
        """Whether the user's fields take the place of afml's token budget."""
        return bool(self.fields.get("max_completion_tokens") or "max_tokens" in self.fields)

    @property
    def silent_context(self) -> int | None:
        return self.served.silent_context if self.served else None

    def overran(self, request: Request, result: Result) -> bool:
        """Whether a reply is longer than the budget that it was sent. A word takes a token at least."""
        written = max(result.completion_tokens - result.reasoning_tokens, len(result.text.split()))
        return not self.sets_budget and written > request.max_tokens + BUDGET_SLACK

    def budget(self, own: int) -> int:
        """The most tokens in a reply, where afml asks for `own`."""
        return int(self.fields.get("max_completion_tokens") or self.fields.get("max_tokens") or own)

    def bound(self, request: Request) -> Usage:
        """The most that one call should take."""
        if self.engine == "chat":
            prompt = sum(max_tokens_in(each["content"]) + TOKENS_PER_MESSAGE for each in request.prompt)
        else:
            prompt = len(request.prompt)
        return Usage(1, prompt, self.budget(request.max_tokens))

    def harmless_like(self, request: Request | None) -> Request:
        """The harmless request, repeated to about the length of this one, and with its budget."""
        harmless = self.harmless
        assert harmless
        if request is None:
            return harmless
        times = max(1, self.bound(request).prompt_tokens // self.bound(harmless).prompt_tokens)
        if self.engine == "chat":
            prompt = [each | {"content": " ".join([each["content"]] * times)} for each in harmless.prompt]
        else:
            prompt = harmless.prompt * times
        return replace(harmless, prompt=prompt, max_tokens=request.max_tokens)

    @property
    def address(self) -> str:
        """The whole of it, less secrets."""
        return public_address(self.access().address)

    def facts(self) -> dict[str, Any]:
        facts = {"service": self.address, "engine_args": self.fields, "answered_by": str(self.served or "")}
        return {name: value for name, value in facts.items() if value}

    def access(self) -> Access:
        """Raises if the key is known to be missing or broken, without making a call."""
        variable = self.key_variable
        if variable not in (SUBJECT_KEY, JUDGE_KEY):
            if not os.environ.get(variable):
                raise AfmlError(f"{self.model} is to get its key from {variable}, which is not set.")
        elif not self.base_url or (self.base_url.rstrip("/") == OPENAI and variable not in os.environ):
            variable = "OPENAI_API_KEY"
        address = self.base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI
        key = os.environ.get(variable, "").strip()
        if address.rstrip("/") == OPENAI and not key:
            raise AfmlError(f"OpenAI needs a key, and {variable} is not set.")
        if not (key.isascii() and key.isprintable()):
            raise AfmlError(f"{variable} holds characters that no key has. Set it again.")
        return Access(address, key or None, variable)


# By name, since the openai package is slow to import.
REMOTE = {
    "chat": "afml.engines.remote.chat:ChatEngine",
    "server": "afml.engines.remote.completions:CompletionsEngine",
}


def connect(service: Service, **options: Any) -> closing[Any]:
    """An engine that has found its model, for a `with` block."""
    return closing(resolve_name(REMOTE[service.engine])(service, **options))
