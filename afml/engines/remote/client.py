"""One try at an HTTP call, with keys kept in their place."""

import json
from base64 import b64encode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import parse_qsl, unquote, urlsplit

import openai
from aiohttp import ClientConnectorError

from afml.engines.remote.problems import (
    SPENT_ON_REASONING,
    Filtered,
    Problem,
    TransientError,
    Unreachable,
    error_of,
    kind_of,
    message_of,
)
from afml.engines.remote.replies import billed
from afml.engines.remote.service import Service
from afml.records.usage import Usage
from afml.secrets import MASK, PUBLIC_PARAMETERS, known_secrets, remember_secrets, scrub

T = TypeVar("T")

LONG_WORD = 16
GATEWAY_TIME_OUTS = (408, 504, 524)


@dataclass
class Bill:
    """What one call is charged. It stays at the call's bound unless something shows that it took less."""

    used: Usage

    def refused(self, content: bytes, status: int, problem: Problem) -> None:
        """An error is free, unless it gives numbers or shows that the model may have been at work."""
        counted = None
        with suppress(ValueError):
            counted = billed(json.loads(content), self.used)
        if counted:
            self.used = counted
        elif isinstance(problem, Filtered):
            self.used = Usage(1, self.used.prompt_tokens)
        elif status not in GATEWAY_TIME_OUTS and not SPENT_ON_REASONING.search(str(problem)):
            self.used = Usage()


class HttpClient:
    def __init__(self, service: Service) -> None:
        address, key, self.key_variable = service.access()
        url = urlsplit(address)
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        login, _, host = url.netloc.rpartition("@")
        self.address = url._replace(netloc=host, path=url.path.rstrip("/") or "/v1", query="").geturl()
        basic = b64encode(unquote(login).encode()).decode()
        private = [value for name, value in query.items() if name.lower() not in PUBLIC_PARAMETERS]
        secrets = [key, unquote(url.password or login), basic, *private]
        self.secrets = [secret for secret in secrets if secret and len(secret) >= 6]
        remember_secrets([key, basic], "key")
        # A key that is an ordinary word, as servers without a key are often given, may be the model's own.
        self.not_words = [
            each.encode() for each in known_secrets() if not each.isalpha() or len(each) >= LONG_WORD
        ]
        self.meter = service.meter
        self.openai = openai.AsyncOpenAI(
            base_url=self.address,
            api_key=key or "none",  # left out, the client would take OPENAI_API_KEY
            admin_api_key="",
            default_query=query,
            default_headers={"Authorization": f"Basic {basic}"} if login else None,
            timeout=openai.Timeout(None, connect=10),
            max_retries=0,
            http_client=openai.DefaultAioHttpClient(),
        )
        if self.key_variable != "OPENAI_API_KEY":
            self.openai.organization = self.openai.project = None

    async def get(self, path: str, read: Callable[[Any], T]) -> T:
        """Get `path`, and `read` the reply. Raises a `Problem` for anything else."""
        return await self._call(self.openai.get(self.address + path, cast_to=bytes), read, Bill(Usage()))

    async def post(self, path: str, body: dict[str, Any], read: Callable[[Any], T], bound: Usage) -> T:
        """The same for a call that is paid for, and that should take no more than `bound`."""
        reserved, bill = await self.meter.reserve(bound) if self.meter else 0.0, Bill(bound)
        try:
            # The client is slow to join the address and the path.
            return await self._call(
                self.openai.post(self.address + path, cast_to=bytes, body=body), read, bill
            )
        finally:
            if self.meter:
                self.meter.settle(reserved, bound, bill.used)

    async def _call(self, sending: Awaitable[bytes], read: Callable[[Any], T], bill: Bill) -> T:
        try:
            content = await sending
        except openai.APIStatusError as error:
            problem = self._problem(error.status_code, error_of(error.body))
            problem.retry_after = _retry_after(error.response.headers)
            bill.refused(error.response.content, error.status_code, problem)
            raise problem from None
        except openai.APIConnectionError as error:
            if _never_connected(error):
                bill.used = Usage()
            raise Unreachable("the connection failed") from None
        for secret in self.not_words:
            content = content.replace(secret, MASK.encode())
        try:
            reply = json.loads(content)
        except ValueError:
            raise TransientError("the reply was not JSON") from None
        bill.used = billed(reply, bill.used) or bill.used
        try:
            if inside := _error_inside(reply):
                code = inside.get("code")
                raise self._problem(code if isinstance(code, int) and 400 <= code < 600 else 200, inside)
            return read(reply)
        except (ValueError, LookupError, TypeError, AttributeError):
            # Some filters answer so, and asking again would select the texts that pass.
            raise Filtered("the reply held no completion") from None

    def _problem(self, status: int, error: dict[str, Any]) -> Problem:
        words = scrub(message_of(error), self.secrets)[:300]
        field = f" ({error['param']})" if error.get("param") and str(error["param"]) not in words else ""
        return kind_of(status, error)(f"HTTP {status}: {words}{field}")


def _never_connected(error: BaseException | None) -> bool:
    while error and not isinstance(error, ClientConnectorError):
        error = error.__cause__ or error.__context__
    return error is not None


def _error_inside(reply: Any) -> dict[str, Any] | None:
    """Routers answer 200 before their provider has, and then put its error in the body or in the choice."""
    first = reply[0] if isinstance(reply, list) and reply else reply
    if not isinstance(first, dict):
        return None
    for place in (first, *(first.get("choices") or [])[:1]):
        if place.get("error"):
            return error_of(place)
    return None


def _retry_after(headers: Any) -> float:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if headers.get(name, "").replace(".", "", 1).isdigit():
            return float(headers[name]) * unit
    return 0.0
