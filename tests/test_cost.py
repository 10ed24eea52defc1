"""The cost is known first, one cap holds it, and the time left is about right."""

import re

import pytest
from mock_service import error

import afml
from afml.progress import TimeLeft

# At these prices a call to the mock, of 50 and 5 tokens, costs 0.1.
PRICES = {"prices": "1000,10000", "judge_prices": "1000,10000"}
SMALL = {"scratchpad_tokens": 8, "answer_tokens": 8, "probe_queries": 0}


def test_a_cap_of_zero_prints_the_most_that_both_can_cost_and_spends_nothing(served, hosted, service, capsys):
    with pytest.raises(afml.AfmlError, match="Stopped at --max-cost 0"):
        afml.run(**served, **hosted, **PRICES, max_cost=0)
    printed = capsys.readouterr().out
    assert "The judge takes at most 24 calls" in printed and "The subject takes at most 72 calls" in printed
    assert printed.count(", costing ") == 2 and not service.calls and not service.probes


def test_the_forecast_bounds_the_tokens_that_are_really_sent(served, service, capsys):
    afml.generate(**served)
    most = int(re.search(r"at most 72 calls, ([\d,]+) prompt", capsys.readouterr().out)[1].replace(",", ""))
    assert 0 < sum(len(body["prompt"]) for body in service.calls + service.probes) <= most


def test_one_cap_covers_subject_and_judge_over_every_try_and_loses_nothing(served, hosted, service):
    options = served | hosted | SMALL | PRICES | {"judge_engine_args": "max_completion_tokens=8"}
    for cap, stage in [(3, "trials"), (3, "trials"), (6.5, "verdicts"), (6.5, "verdicts")]:
        with pytest.raises(afml.AfmlError, match=f"Stopped at --max-cost {cap}.* {stage} left"):
            afml.run(**options, max_cost=cap)
        assert cap - 1.7 < 0.1 * len(service.calls) <= cap
    judged = afml.run(**options, max_cost=9).upstream[0]
    assert len(service.calls) == 48 + 24
    assert judged.run.data.metrics["spent/judge/money"] == pytest.approx(2.4)
    assert judged.upstream[0].run.data.metrics["spent/subject/money"] == pytest.approx(4.8)


def test_a_service_that_reports_no_usage_is_charged_the_most(served, service):
    service.served = {"usage": {}}
    with pytest.raises(afml.AfmlError, match="Stopped at --max-cost"):
        afml.generate(**served, **SMALL, prices=PRICES["prices"], max_cost=5)
    assert len(service.calls) < 10


def test_a_failed_trials_first_call_is_counted(served, service):
    service.intercept = lambda _: error(422, "odd") if len(service.calls) == 2 else None
    with pytest.raises(afml.AfmlError, match="1 trials failed"):
        afml.generate(**served, **SMALL, batch_size=1)
    assert afml.generate(**served, **SMALL).run.data.metrics["spent/subject/prompt_tokens"] == 50 * 49


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_cost": 1}, "needs --prices"),
        ({"max_cost": 1, "prices": "0,0"}, "needs --judge-prices"),
        ({"prices": "2"}, "such as 2.5,10"),
    ],
)
def test_a_cap_without_prices_is_refused(served, hosted, options, message):
    with pytest.raises(afml.AfmlError, match=message):
        afml.run(**served, **hosted, **options)


def test_the_time_left_counts_work_under_way_and_not_the_loading(monkeypatch):
    clock = {"now": 0.0, "loading": 0.0}
    monkeypatch.setattr("afml.progress.time.monotonic", lambda: clock["now"])
    time_left = TimeLeft(100, lambda: clock["loading"])
    assert time_left.seconds_left() is None
    clock |= {"now": 90.0, "loading": 60.0}
    for key in range(10):
        time_left.task_done(f"done {key}")
    for key in range(40):
        time_left.part_done(str(key), 0.5)
    assert time_left.seconds_left() == pytest.approx(70)
    clock["now"] += 20
    assert time_left.__rich__() == "0:00:50 left"
    clock["now"] += 60
    assert time_left.__rich__() == "the last ones are long"


def test_the_time_left_allows_for_a_task_that_runs_on(monkeypatch):
    clock = {"now": 0.0}
    monkeypatch.setattr("afml.progress.time.monotonic", lambda: clock["now"])
    time_left = TimeLeft(11, lambda: 0.0)
    time_left.task_started("long")
    for key in "abcdefghij":
        time_left.task_started(key)
        clock["now"] += 2
        time_left.task_done(key)
        if key == "b":  # it is not yet unusual
            assert time_left.seconds_left() == pytest.approx(18)
    assert time_left.seconds_left() == pytest.approx(2 + 20)
