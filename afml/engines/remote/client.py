"""What the HTTP engines share: many requests in flight, bounded retries, and keys kept in their place."""

import asyncio
import json
import queue
import threading
from base64 import b64encode
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar
from urllib.parse import parse_qsl, unquote, urlsplit

import openai

from afml.console import scrub
from afml.engines.interface import Request, Result
from afml.engines.remote.service import Service
from afml.errors import AfmlError

T = TypeVar("T")

ROUNDS = 8  # in each of which the openai client makes up to three tries of its own
FAILURES_IN_A_ROW = 16
NO_REPLY = "the connection failed or timed out"


class Failure(Exception):
    """One request got no usable reply. Others still may."""


class RemoteEngine:
    """An engine on an OpenAI-compatible address. Subclasses say how one request is made."""

    in_flight: int
    """The capacity, unless the user sets one."""

    def __init__(self, service: Service) -> None:
        address, key, variable = service.access()
        self.model, capacity, timeout = service.model, service.batch_size or self.in_flight, service.timeout
        url = urlsplit(address)
        query = dict(parse_qsl(url.query))
        login, _, host = url.netloc.rpartition("@")
        self.address = url._replace(netloc=host, path=url.path.rstrip("/") or "/v1", query="").geturl()
        self.variable, self.capacity = variable, capacity
        basic = b64encode(unquote(login).encode()).decode()
        secrets = [key, unquote(url.password or login), basic, *query.values()]
        self.secrets = [secret for secret in secrets if secret and len(secret) >= 6]
        self.finished: queue.SimpleQueue[tuple[Request, Result] | Exception] = queue.SimpleQueue()
        self.tasks: set[asyncio.Task[None]] = set()
        self.successes = self.failures = 0
        self.client = openai.AsyncOpenAI(
            base_url=self.address,
            api_key=key or "none",  # left out, the client would take OPENAI_API_KEY
            admin_api_key="",
            default_query=query,
            default_headers={"Authorization": f"Basic {basic}"} if login else None,
            timeout=openai.Timeout(timeout, connect=10),
            http_client=openai.DefaultAioHttpClient(),
        )
        if variable != "OPENAI_API_KEY":
            self.client.organization = self.client.project = None
        # A loop of its own also works in a notebook, whose thread already runs one.
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()
        try:
            self.find_model()
        except BaseException:
            self.close()
            raise

    def find_model(self) -> None:
        raise NotImplementedError

    async def complete(self, request: Request) -> Result:
        raise NotImplementedError

    async def call(self, path: str, body: dict[str, Any] | None, read: Callable[[Any], T]) -> T:
        """Post `body`, or get `path`, until `read` can make sense of the reply."""
        rounds = 0.0
        while True:
            successes, cost = self.successes, 1.0
            try:
                options: dict[str, Any] = {"body": body} if body else {}
                reply = await (self.client.post if body else self.client.get)(path, cast_to=bytes, **options)
                return read(json.loads(reply))
            except openai.APIStatusError as error:
                problem = self._refusal(error)
                # A rate limit that lets other requests through is a queue, not an outage.
                cost = 0.1 if error.status_code == 429 and self.successes > successes else 1.0
            except openai.APIConnectionError:
                problem = NO_REPLY
                cost = 1.0 if body else ROUNDS / 2  # at the first contact, most likely a wrong address
            except (ValueError, LookupError, TypeError, AttributeError):
                problem = "the reply was not a completion"
            if (rounds := rounds + cost) >= ROUNDS:
                raise Failure(problem)
            await asyncio.sleep(min(0.05 * 2**rounds, 4))

    def _refusal(self, error: openai.APIStatusError) -> str:
        """Describe an error status that is worth another try, and raise for any other."""
        status, body = error.status_code, error.body
        message = body.get("message", body) if isinstance(body, dict) else body
        problem = f"HTTP {status}: {' '.join(scrub(str(message), self.secrets).split())[:200]}"
        if status == 401:  # its message may quote part of the key
            raise AfmlError(f"{self.address} did not accept the key. Set {self.variable} to a valid one.")
        if status == 402 or "insufficient_quota" in (error.code, error.type):
            raise AfmlError(f"The quota at {self.address} is used up. Add credit, then run this again.")
        if status < 500 and status not in (408, 409, 429):
            fatal = status in (403, 404) or error.code == "model_not_found"
            if fatal and error.request.method == "POST":
                raise AfmlError(f"{self.address} refuses the model or the key ({problem}).")
            raise Failure(problem)
        return problem

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self.loop).result()

    def models(self) -> list[dict[str, Any]]:
        return self.wait_for(
            self.call("/models", None, lambda reply: [{"id": m["id"], **m} for m in reply["data"]])
        )

    def submit(self, request: Request) -> None:
        self.loop.call_soon_threadsafe(self._start, request)

    def _start(self, request: Request) -> None:
        task = self.loop.create_task(self._run(request))
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)

    async def _run(self, request: Request) -> None:
        try:
            self.finished.put((request, await self.complete(request)))
            self.successes, self.failures = self.successes + 1, 0
        except Failure as failure:
            self.finished.put((request, Result("error", error=str(failure))))
            self.failures += 1
            if self.failures == FAILURES_IN_A_ROW:
                self.finished.put(
                    AfmlError(f"{self.address} failed {self.failures} requests in a row: {failure}.")
                )
        except Exception as error:
            self.finished.put(error)

    def collect(self) -> list[tuple[Request, Result]]:
        items = [self.finished.get(), *(self.finished.get() for _ in range(self.finished.qsize()))]
        results = [item for item in items if not isinstance(item, Exception)]
        if errors := [item for item in items if isinstance(item, Exception)]:
            if not results:
                raise errors[0]
            self.finished.put(errors[0])  # what is done gets saved first
        return results

    def reset(self) -> None:
        async def cancel() -> None:
            for task in self.tasks:
                task.cancel()
            await asyncio.gather(*self.tasks, return_exceptions=True)

        self.wait_for(cancel())
        self.finished, self.failures = queue.SimpleQueue(), 0

    def close(self) -> None:
        self.reset()
        self.wait_for(self.client.close())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()


def usage(reply: dict[str, Any]) -> dict[str, Any]:
    counts = reply.get("usage") or {}
    return {name: int(counts.get(name) or 0) for name in ("prompt_tokens", "completion_tokens")}


def text_of(value: str) -> str:
    """Raises unless it is text. JSON can hold half of a surrogate pair, which UTF-8 cannot."""
    return value.encode(errors="replace").decode()
