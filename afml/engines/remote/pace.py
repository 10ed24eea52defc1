"""How fast requests start, and how many are in flight: as the service's replies allow."""

import asyncio
import math
from bisect import bisect
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from afml.engines.remote import clock
from afml.engines.remote.problems import Busy

FIRST_RATE, DOUBLING_SECONDS = 100.0, 0.25
"""Starts a second at first, and how soon that doubles. A sudden burst would be refused as a whole."""
SECOND = 1.02
"""A little long, since a request does not arrive just when it starts."""
RISE = 0.025
"""What each reply adds to the limit, which is thus tried again once in 40 requests."""
RECOVERY_SECONDS = 10.0
"""This long after the last refusal the limit has doubled, and it goes on rising in case it is gone."""
SHORTEST_PAUSE, LONGEST_PAUSE = 0.01, 5.0
FEWEST_IN_FLIGHT = 4


class Start(NamedTuple):
    time: float
    in_flight: int


class Pace:
    def __init__(self, capacity: int, timeout: float) -> None:
        self.capacity = self.most_in_flight = capacity
        self.timeout, self.fastest = timeout, timeout
        self.in_flight = 0
        self.turn, self.room = asyncio.Lock(), asyncio.Event()
        self.limit = math.inf
        """Starts in any one second."""
        self.starts: deque[float] = deque()
        """When the requests of the last two seconds started, without those that were refused."""
        self.pause = 0.0
        """Before the next start. Refusals in a row lengthen it, and each start halves it."""
        self.began = self.next_start = self.refused_at = self.first_refused_at = clock.current.now()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        """Wait for a request's turn, and learn from how it ends."""
        async with self.turn:
            while self.in_flight >= self.most_in_flight:
                self.room.clear()
                await self.room.wait()
            while (wait := self._wait()) > 0.001:
                await clock.current.sleep(wait)
            now = clock.current.now()
            self.pause /= 2
            ramp = 0.5 ** ((now - self.began) / DOUBLING_SECONDS) / FIRST_RATE
            self.next_start = now + max(self.pause, ramp)
            self.starts.append(now)
            self.in_flight += 1
        start = Start(now, self.in_flight)
        try:
            yield
        except Busy:
            self._refused(start)
            raise
        else:
            self._replied(start)
        finally:
            self.in_flight -= 1
            self.room.set()

    def _replied(self, start: Start) -> None:
        self.limit += RISE
        if start.time > self.refused_at:
            self.pause = 0.0
        # A reply that is slow only under load has waited in the service's queue.
        took = clock.current.now() - start.time
        self.fastest = min(self.fastest, took)
        excess = took / max(self.timeout / 2, 4 * self.fastest)
        if excess > 1:
            self.most_in_flight = min(
                self.most_in_flight, max(FEWEST_IN_FLIGHT, int(start.in_flight / excess))
            )
        else:
            self.most_in_flight = min(self.most_in_flight + 1, self.capacity)

    def _refused(self, start: Start) -> None:
        """What the service accepted in the second before a refusal is all that it allows in one."""
        now = clock.current.now()
        if start.time in self.starts:
            self.starts.remove(start.time)
        if start.time > self.refused_at:  # others were on their way at the last refusal, and say nothing new
            if self.pause < SHORTEST_PAUSE / 2:
                self.limit = self._limit_now()
                if now - self.first_refused_at < 1.5 * SECOND:  # the last count was too high
                    self.limit = max(self.limit - 1, 1)
                self.first_refused_at = now
            self.refused_at = now
            self.pause = min(max(4 * self.pause, SHORTEST_PAUSE), LONGEST_PAUSE)
            self.next_start = now + self.pause
        # Refusals that go on for longer are a limit that has yet to lift, and say nothing of the rate.
        if now - self.first_refused_at < SECOND / 2:
            self.limit = min(self.limit, self._accepted_since(start.time - SECOND) or math.inf)

    def _limit_now(self) -> float:
        return self.limit * (1 + ((clock.current.now() - self.refused_at) / RECOVERY_SECONDS) ** 3)

    def _accepted_since(self, moment: float) -> int:
        return len(self.starts) - bisect(self.starts, moment)

    def _wait(self) -> float:
        now = clock.current.now()
        while self.starts and self.starts[0] < now - 2 * SECOND:
            self.starts.popleft()
        allowed = self._limit_now()
        if len(self.starts) + 1 <= allowed:
            return self.next_start - now
        return max(self.next_start, self.starts[-int(allowed)] + SECOND) - now
