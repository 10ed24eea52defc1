"""What the HTTP engines share: many requests in flight, each with one meaning, from one model."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from afml.engines.interface import Request, Result
from afml.engines.remote import clock
from afml.engines.remote.advice import advice, changed_model, ignored_budget, stop_message
from afml.engines.remote.client import HttpClient
from afml.engines.remote.pace import Pace
from afml.engines.remote.preflight import preflight
from afml.engines.remote.problems import (
    Busy,
    Filtered,
    Forbidden,
    NoCredit,
    NoSuchModel,
    Problem,
    Rejected,
    TimedOut,
    TransientError,
    Unreachable,
    WrongKey,
)
from afml.engines.remote.replies import read_models
from afml.engines.remote.retries import TIME_OUTS, Retrier, after_seconds, after_tries
from afml.engines.remote.served import Served, find_served, weights_of, with_base
from afml.engines.remote.service import Service
from afml.engines.remote.worker import Worker
from afml.errors import AfmlError
from afml.settings.values import without_nulls

T = TypeVar("T")

PROBLEMS_IN_A_ROW = 16
"""After this many, a harmless call must show that the service still works."""
SILENCE = 120.0
"""The same after this many seconds without a reply, or a fifth of a longer --timeout."""
OUTAGE = 60.0
"""How long a service that has worked may keep failing that call."""


class RemoteEngine:
    """An engine on an OpenAI-compatible address. Subclasses say how one request is made."""

    in_flight: int
    """The capacity, unless the user sets one."""

    def __init__(self, service: Service) -> None:
        self.service, self.http = service, HttpClient(service)
        self.address, self.model = self.http.address, service.model
        self.capacity = service.batch_size or self.in_flight
        self.silence = min(service.timeout, max(SILENCE, service.timeout / 5))
        self.retrier, self.pace = Retrier(service.timeout), Pace(self.capacity, service.timeout)
        self.worker = Worker()
        self.checkups: dict[bool, asyncio.Task[None]] = {}
        self.problems, self.lost_contact, self.has_answered = 0, False, False
        self.gives_alternatives = True
        try:
            self.listing = self.worker.wait_for(self._look_up())
        except BaseException:
            self.close()
            raise

    def find_model(self, listed: list[dict[str, Any]] | Problem) -> dict[str, Any]:
        """The model's entry in the service's list of models. It is empty where none is needed."""
        raise NotImplementedError

    async def complete(self, request: Request) -> Result:
        """One try."""
        raise NotImplementedError

    def body(self, own: dict[str, Any]) -> dict[str, Any]:
        return without_nulls(own | self.service.fields)

    @property
    def context(self) -> int | None:
        """The most tokens that a request can hold, where the service says."""
        meta = self.listing.get("meta")
        of_llama_cpp = meta.get("n_ctx") if isinstance(meta, dict) else None
        return self.listing.get("max_model_len") or self.listing.get("context_length") or of_llama_cpp

    def preflight(self, harmless: Request) -> Service:
        return preflight(self, harmless)

    def try_out(self, request: Request) -> Result:
        """A request before the run. Raises a `Problem` if it gets no result."""
        return self.worker.wait_for(self._unpaced(lambda: self.complete(request), self._at_first_contact()))

    def served(self, reply: Result) -> Served:
        return self.worker.wait_for(find_served(reply, self.listing, self._ask_the_server, self.address))

    def submit(self, request: Request) -> None:
        self.worker.start(self._answer(request))

    def collect(self) -> list[tuple[Request, Result]]:
        while not (finished := self.worker.results(timeout=clock.current.real(self.silence / 4))):
            if self.retrier.is_silent_for(self.silence):
                self.worker.start(self._check_up())
        return finished

    def reset(self) -> None:
        self.worker.cancel()
        self.checkups, self.problems = {}, 0

    def close(self) -> None:
        self.reset()
        self.worker.wait_for(self.http.openai.close())
        self.worker.close()

    async def _answer(self, request: Request) -> None:
        try:
            result = await self.retrier.call(partial(self._try, request), after_tries())
            await self._check_what_answered(result)
            self.has_answered = True
        except (Filtered, Forbidden) as problem:
            if isinstance(problem, Forbidden) or not self.has_answered:
                await self._check_up(like=request)  # a limit on tokens may be worded like a filter
            result = Result("blocked", error=str(problem), forbidden=isinstance(problem, Forbidden))
        except (WrongKey, NoCredit) as problem:
            raise self.stop(problem) from None
        except (NoSuchModel, Busy) as problem:
            await self._check_up()  # if the key and the quota serve a harmless request, this one is at fault
            result = Result("error", error=str(problem))
        except Problem as problem:
            result = Result("error", error=f"{problem}{advice(problem, self.service)}")
        if self.service.overran(request, result):
            # It is kept as missing: asking again until a reply is short enough would select the short ones.
            self.worker.put((request, replace(result, finish="blocked", error="it ran past its budget")))
            raise ignored_budget(self.address, self.service)
        self.worker.put((request, result))

    async def _try(self, request: Request) -> Result:
        try:
            async with self.pace.slot():
                if self.problems >= PROBLEMS_IN_A_ROW:
                    await self._check_up()
                result = await self.retrier.timed(lambda: self._as_offered(request), self.service.timeout)
        except Busy:
            raise  # a rate limit is no fault
        except (TransientError, Rejected) as problem:
            self.problems += 1
            self.lost_contact |= isinstance(problem, TransientError)
            raise
        self.problems = 0
        return result

    async def _as_offered(self, request: Request) -> Result:
        """Many services reject a request for probabilities. Their reply has to do."""
        if not request.alternatives:
            return await self.complete(request)
        if self.gives_alternatives:
            try:
                return await self.complete(request)
            except Forbidden:
                raise  # it may be a filter
            except Rejected:
                pass
        result = await self.complete(replace(request, alternatives=False))
        self.gives_alternatives = False
        return result

    async def _check_up(self, like: Request | None = None) -> None:
        """Stop the run unless the service answers the harmless request. Callers share one call.

        With `like`, the harmless request is as large as that one, and a filter may not stop it either.
        """
        checkup = self.checkups.get(bool(like))
        if checkup is None or (checkup.done() and not checkup.exception()):
            checkup = self.checkups[bool(like)] = self.worker.spawn(self._ask_harmless(like))
        await asyncio.shield(checkup)

    async def _ask_harmless(self, like: Request | None) -> None:
        harmless = self.service.harmless_like(like)
        try:
            patience = after_seconds(min(OUTAGE, 10 * self.service.timeout))
            await self._unpaced(lambda: self.complete(harmless), patience)
        except Problem as problem:
            if like or not isinstance(problem, Filtered):  # a filter is no outage
                raise self.stop(problem) from None
        self.problems = 0

    async def _check_what_answered(self, result: Result) -> None:
        """A server that was out of reach may have come back with other weights under the same name."""
        expected = self.service.served
        if self.lost_contact and expected and (expected.weights or expected.checkpoint):
            now = await find_served(result, await self._look_up(), self._ask_the_server, self.address)
            if now.checkpoint and expected.checkpoint and now.checkpoint != expected.checkpoint:
                raise changed_model(self.address, str(expected), str(now))
            self.lost_contact = False
        if expected and expected.model and result.answered_by not in ("", expected.model):
            raise changed_model(self.address, expected.model, result.answered_by)

    async def _look_up(self) -> dict[str, Any]:
        listed: list[dict[str, Any]] | Problem
        try:
            listed = await self._unpaced(lambda: self.http.get("/models", read_models), after_tries(3, 1))
        except (Unreachable, TimedOut) as problem:
            raise self.stop(problem) from None
        except Problem as problem:
            listed = problem
        entry, expected = with_base(self.find_model(listed), listed), self.service.served
        if expected and entry and weights_of(entry) != expected.weights:
            raise changed_model(self.address, expected.weights, weights_of(entry))
        return entry

    async def _ask_the_server(self, path: str, read: Callable[[Any], T]) -> T | None:
        try:
            return await self._unpaced(lambda: self.http.get(f"/..{path}", read), after_tries(3, 1))
        except Problem:
            return None  # a proxy may pass on /v1 alone

    async def _unpaced(
        self, send: Callable[[], Awaitable[T]], give_up: Callable[[TransientError], bool]
    ) -> T:
        return await self.retrier.call(partial(self.retrier.timed, send, self.silence), give_up, paced=False)

    def _at_first_contact(self) -> Callable[[TransientError], bool]:
        return after_tries(time_outs=1 if self.silence >= SILENCE else TIME_OUTS)

    def stop(self, problem: Problem) -> AfmlError:
        return stop_message(problem, self.address, self.http.key_variable, self.service)
