"""A run keeps to a service's pace, outlasts its limits, and ends when the service is dead."""

import asyncio

import pytest
from mock_service import error

import afml
from afml.errors import AfmlError
from benchmarks.rate_limit import Limit, ask_many, measure


@pytest.mark.alone
def test_few_requests_are_refused_under_a_rate_limit(fast_clock):
    fast_clock(3)
    _, refused = measure(Limit("sliding", 20, 1, 0, retry_after=False), 200)
    assert refused < 0.1


@pytest.mark.alone
def test_a_minute_of_refusals_slows_the_run_and_does_not_end_it(served, service, fast_clock):
    refusals, now = [], fast_clock(30).now

    def limit(_):
        if len(service.calls) > 10 and (not refusals or now() < refusals[0] + 60):
            refusals.append(now())
            return error(429, "Too many requests.")
        return None

    service.gate = limit
    assert set(afml.generate(**served).trials.status) == {"answered"} and len(refusals) < 24 + 50


def test_a_limit_that_never_lifts_ends_the_run(served, service, fast_clock):
    fast_clock(60)
    service.gate = lambda _: error(429, "Per day.") if len(service.calls) > 10 else None
    with pytest.raises(AfmlError, match="rate limit .* has not lifted .*Per day"):
        afml.generate(**served)


@pytest.mark.slow
def test_requests_that_wait_in_a_services_queue_are_not_sent_twice_and_fewer_follow(service):
    slots, waiting = asyncio.Semaphore(10), []

    async def queue(_):
        waiting.append(len(service.calls) - len(done))
        async with slots:
            await asyncio.sleep(0.25)
        done.append(1)

    done, service.gate = [], queue
    results = ask_many(service, 500, in_flight=256, timeout=3)
    assert {result.finish for result in results} == {"end_of_turn"}
    assert len(service.calls) == 500 + 1 and max(waiting[-100:]) < 120 < max(waiting)


@pytest.mark.parametrize("after", [0, 10])
def test_a_service_that_stops_answering_ends_the_run_long_before_the_timeout(
    served, service, fast_clock, after
):
    fast_clock(100)
    service.gate = lambda _: asyncio.sleep(3600) if len(service.calls) >= after else None
    with pytest.raises(AfmlError, match="has stalled"):
        afml.generate(**served, batch_size=2)
    assert len(service.calls) <= after + 2
    service.gate = lambda _: None
    fast_clock(1)
    assert afml.generate(**served).record.resumed == bool(after)


def test_a_service_that_keeps_failing_ends_the_run_with_its_message(served, service, fast_clock):
    fast_clock(30)
    service.gate = lambda _: error(503, "Down for repairs.") if len(service.calls) > 10 else None
    with pytest.raises(AfmlError, match="keeps failing .*Down for repairs"):
        afml.generate(**served | {"n_queries": 40})
    assert len(service.calls) < 300
