"""The one retry policy: what is tried again, for how long, and when a service counts as dead."""

import asyncio
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from typing import TypeVar

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_random_exponential

from afml.engines.remote import clock
from afml.engines.remote.problems import Busy, TimedOut, TransientError

T = TypeVar("T")

TRIES, TIME_OUTS = 10, 3
LIMIT_PATIENCE = 300.0
"""Seconds without any reply after which a rate limit is not one that lifts every minute."""
LONGEST_WAIT = 60.0
BACKOFF = wait_random_exponential(multiplier=0.1, max=3)


class Retrier:
    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.last_reply = self.last_heard = clock.current.now()
        """When the service last gave a result, and when it last said anything at all."""
        self.slowest = 0.0
        self.recent: deque[tuple[float, float]] = deque(maxlen=1024)
        """The start and end of the latest replies."""

    async def call(
        self, once: Callable[[], Awaitable[T]], give_up: Callable[[TransientError], bool], paced: bool = True
    ) -> T:
        """Try `once` until it works, or raise its last problem. The pace spaces a `paced` call's tries."""
        try:
            return await once()  # most work at once, and tenacity would add a twentieth to their time
        except TransientError as problem:
            unhandled = [problem]

        async def again() -> T:
            if unhandled:
                raise unhandled.pop()
            return await once()

        def stop(state: RetryCallState) -> bool:
            problem = _problem(state)
            if isinstance(problem, Busy):
                return clock.current.now() + problem.retry_after - self.last_reply > LIMIT_PATIENCE
            return give_up(problem)

        def wait(state: RetryCallState) -> float:
            problem = _problem(state)
            if isinstance(problem, Busy):
                return problem.retry_after if paced else max(BACKOFF(state), problem.retry_after)
            return max(BACKOFF(state), min(problem.retry_after, LONGEST_WAIT))

        return await AsyncRetrying(
            stop=stop,
            wait=wait,
            retry=retry_if_exception_type(TransientError),
            sleep=clock.current.sleep,
            reraise=True,
        )(again)

    def is_silent_for(self, seconds: float) -> bool:
        """A service whose replies have been slow gets longer."""
        return clock.current.now() - self.last_heard > max(seconds, min(3 * self.slowest, self.timeout))

    async def timed(self, send: Callable[[], Awaitable[T]], timeout: float) -> T:
        """One try. Its time runs only once the requests that were ahead of it have been answered."""
        start, loop = clock.current.now(), asyncio.get_running_loop()
        alarm: asyncio.TimerHandle

        def expire_unless_queued() -> None:
            nonlocal alarm
            its_turn = max((end for began, end in self.recent if began < start), default=start)
            left = its_turn + timeout - clock.current.now()
            if left > 0:
                alarm = loop.call_later(clock.current.real(left), expire_unless_queued)
            else:
                limit.reschedule(loop.time())

        alarm = loop.call_later(clock.current.real(timeout), expire_unless_queued)
        try:
            async with asyncio.timeout(None) as limit:
                result = await send()
        except TimeoutError:
            raise TimedOut(f"no reply in {timeout:g} seconds") from None
        except Busy:
            self.last_heard = clock.current.now()
            raise
        finally:
            alarm.cancel()
        self.last_reply = self.last_heard = clock.current.now()
        self.slowest = max(self.slowest, self.last_reply - start)
        self.recent.append((start, self.last_reply))
        return result


def after_tries(tries: int = TRIES, time_outs: int = TIME_OUTS) -> Callable[[TransientError], bool]:
    """When one request is given up."""
    seen: Counter[bool] = Counter()

    def give_up(problem: TransientError) -> bool:
        seen[isinstance(problem, TimedOut)] += 1
        return seen.total() >= tries or seen[True] >= time_outs

    return give_up


def after_seconds(seconds: float) -> Callable[[TransientError], bool]:
    """When a service that has worked is given up."""
    deadline = clock.current.now() + seconds
    return lambda _: clock.current.now() >= deadline


def _problem(state: RetryCallState) -> TransientError:
    problem = state.outcome.exception() if state.outcome else None
    assert isinstance(problem, TransientError)
    return problem
