"""How close a run comes to a service's rate limit, and how many of its requests are refused on the way."""

from itertools import product
from typing import Any

from afml.engines.interface import Job, Request, Result, drive
from afml.engines.remote import clock
from afml.engines.remote.service import Service, connect
from tests.mock_service import MockService, error

KINDS = ("bucket", "window", "sliding")


class Limit:
    """A mock's gate that lets `allowed` requests through in each `period`, counted in one of three ways."""

    def __init__(self, kind: str, allowed: int, period: float, latency: float, retry_after: bool) -> None:
        self.kind, self.allowed, self.period, self.latency = kind, allowed, period, latency
        self.headers = {"Retry-After": "1"} if retry_after else None
        self.accepted: list[float] = []
        self.refused, self.tokens, self.filled = 0, float(allowed), clock.current.now()

    def has_room(self, now: float) -> bool:
        if self.kind == "bucket":
            self.tokens = min(self.allowed, self.tokens + (now - self.filled) * self.allowed / self.period)
            self.filled, room = now, self.tokens >= 1
            self.tokens -= room
            return room
        since = now - self.period if self.kind == "sliding" else now // self.period * self.period
        return len(self.accepted) < self.allowed or self.accepted[-self.allowed] < since

    async def __call__(self, body: Any) -> Any:
        if not self.has_room(now := clock.current.now()):
            self.refused += 1
            return error(429, "Too many requests.", headers=self.headers)
        self.accepted.append(now)
        return await clock.current.sleep(self.latency)


def ask_many(mock: MockService, count: int, in_flight: int = 0, timeout: float = 600) -> list[Result]:
    def job() -> Job[Result]:
        return (yield Request([{"role": "user", "content": "Hello"}], 16))

    with connect(Service("chat", "any", mock.url, "AFML_API_KEY", in_flight, timeout, {}, "")) as engine:
        engine.service = engine.preflight(Request([{"role": "user", "content": "Hello"}], 16))
        return list(drive(engine, (job() for _ in range(count))))


def measure(limit: Limit, count: int, in_flight: int = 0) -> tuple[float, float]:
    """The share of the allowed rate that was reached after the first burst, and of requests refused."""
    mock = MockService()
    mock.gate = limit
    results = ask_many(mock, count, in_flight)
    mock.stop()
    assert {result.finish for result in results} == {"end_of_turn"}
    rate = (len(limit.accepted) - limit.allowed) / (limit.accepted[-1] - limit.accepted[0])
    return rate * limit.period / limit.allowed, limit.refused / (limit.refused + len(limit.accepted))


if __name__ == "__main__":
    for kind, latency, retry_after in product(KINDS, [0, 0.5], [False, True]):
        # With the harmless call, 400 requests.
        reached, refused = measure(Limit(kind, 20, 1, latency, retry_after), 399, 256 if latency else 32)
        described = f"{kind}, replies in {latency} s, {'with' if retry_after else 'no'} Retry-After"
        print(f"{described:45} {reached:4.0%} of the limit, {refused:5.1%} refused", flush=True)
