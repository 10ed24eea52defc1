"""The time by which calls are paced, retried and given up. A test can put a faster clock in its place."""

import asyncio
import time


class Clock:
    def __init__(self, speed: float = 1.0) -> None:
        self.speed = speed

    def now(self) -> float:
        return time.monotonic() * self.speed

    def real(self, seconds: float) -> float:
        """How long this many of its seconds take."""
        return seconds / self.speed

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(self.real(seconds))


current = Clock()
