"""One try at an HTTP call, with keys kept in their place."""

import json
from base64 import b64encode
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import parse_qsl, unquote, urlsplit

import openai

from afml.console import scrub
from afml.engines.remote.problems import Problem, TransientError, Unreachable, error_of, kind_of, message_of
from afml.engines.remote.service import Service

T = TypeVar("T")


class HttpClient:
    def __init__(self, service: Service) -> None:
        address, key, self.key_variable = service.access()
        url = urlsplit(address)
        query = dict(parse_qsl(url.query))
        login, _, host = url.netloc.rpartition("@")
        self.address = url._replace(netloc=host, path=url.path.rstrip("/") or "/v1", query="").geturl()
        basic = b64encode(unquote(login).encode()).decode()
        secrets = [key, unquote(url.password or login), basic, *query.values()]
        self.secrets = [secret for secret in secrets if secret and len(secret) >= 6]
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

    async def call(self, path: str, body: dict[str, Any] | None, read: Callable[[Any], T]) -> T:
        """Post `body`, or get `path`, and `read` the reply. Raises a `Problem` for anything else."""
        url = self.address + path  # the client is slow to join them
        try:
            if body:
                content = await self.openai.post(url, cast_to=bytes, body=body)
            else:
                content = await self.openai.get(url, cast_to=bytes)
        except openai.APIStatusError as error:
            problem = self._problem(error.status_code, error_of(error.body))
            problem.retry_after = _retry_after(error.response.headers)
            raise problem from None
        except openai.APIConnectionError:
            raise Unreachable("the connection failed") from None
        try:
            reply = json.loads(content)
            if inside := _error_inside(reply):
                code = inside.get("code")
                raise self._problem(code if isinstance(code, int) and 400 <= code < 600 else 200, inside)
            return read(reply)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise TransientError("the reply was not a completion") from None

    def _problem(self, status: int, error: dict[str, Any]) -> Problem:
        words = scrub(message_of(error), self.secrets)[:300]
        field = f" ({error['param']})" if error.get("param") and str(error["param"]) not in words else ""
        return kind_of(status, error)(f"HTTP {status}: {words}{field}")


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
