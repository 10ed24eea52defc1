"""One harmless call before any work, which finds what the service rejects and what model it serves."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, Protocol

from afml.engines.interface import Request, Result
from afml.engines.remote.advice import ABOUT_THE_BUDGET, ignored_budget
from afml.engines.remote.problems import Filtered, Problem, Rejected
from afml.engines.remote.replies import UNKNOWN_ENDING
from afml.engines.remote.served import Served
from afml.engines.remote.service import Service
from afml.errors import AfmlError

SMALL_BUDGET = 16
BLOCKED_TRIES = 3


class Connected(Protocol):
    service: Service
    address: str
    listing: dict[str, Any]

    def try_out(self, request: Request) -> Result: ...

    def served(self, reply: Result) -> Served: ...

    def stop(self, problem: Problem) -> AfmlError: ...


def preflight(engine: Connected, request: Request) -> Service:
    """`request` is harmless, asks for a long reply, and is otherwise like the run's own.

    Returns the service as the run is to connect to it.
    """
    try:
        result = _find_what_works(engine, request)
    except Problem as problem:
        raise engine.stop(problem) from None
    if result.error.startswith(UNKNOWN_ENDING):
        raise AfmlError(f"No reply from {engine.address} could count: on a harmless request, {result.error}.")
    return replace(engine.service, served=engine.served(result))


def _find_what_works(engine: Connected, request: Request) -> Result:
    given = engine.service
    services = [given]
    if given.engine == "chat" and "max_completion_tokens" not in given.fields:
        services.append(replace(given, fields=given.fields | {"max_completion_tokens": None}))
    if engine.listing.get("owned_by") == "library":  # Ollama would write for minutes on the first of them
        services.reverse()
    failure: Exception = ignored_budget(engine.address, services[-1])
    for service in services:
        # A small budget shows whether budgets are read, but a service may want more for its reasoning.
        for harmless in (replace(request, max_tokens=SMALL_BUDGET), request):
            engine.service = replace(service, harmless=harmless)
            try:
                result = _ask(engine, harmless)
            except Rejected as problem:
                if not ABOUT_THE_BUDGET.search(str(problem)):
                    raise
                failure = problem
                continue
            if not service.overran(harmless, result):
                return result
            break
    raise failure


def _ask(engine: Connected, request: Request) -> Result:
    """This reply is no data, so it may be asked for again."""
    for _ in range(BLOCKED_TRIES - 1):
        with suppress(Filtered):
            result = engine.try_out(request)
            if result.finish != "blocked":
                return result
    return engine.try_out(request)
