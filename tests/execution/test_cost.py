"""The cost is known first, one cap holds it, and the time left is about right."""

import asyncio
import itertools
import re
from pathlib import Path

import pytest
from conftest import edited_template, flags
from mock_service import MODEL, error, reply
from processes import interrupt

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
    for cap, stage in [(3, "trials"), (3, "trials"), (7.5, "verdicts"), (7.5, "verdicts")]:
        with pytest.raises(afml.AfmlError, match=f"Stopped at --max-cost {cap}.* {stage} left"):
            afml.run(**options, max_cost=cap)
        assert cap - 1.8 < 0.1 * len(service.calls + service.checks) <= cap
    judged = afml.run(**options, max_cost=10).upstream[0]
    assert len(service.calls) == 48 + 24
    assert judged.run.data.metrics["spent/judge/money"] == pytest.approx(2.4)
    assert judged.upstream[0].run.data.metrics["spent/subject/money"] == pytest.approx(4.8)


def test_a_service_that_reports_no_usage_is_charged_the_most(served, service):
    service.served = {"usage": {}}
    with pytest.raises(afml.AfmlError, match="Stopped at --max-cost"):
        afml.generate(**served, **SMALL, prices=PRICES["prices"], max_cost=5)
    assert len(service.calls) < 10


@pytest.mark.parametrize(
    ("usage", "finishes", "tokens"),
    [
        ({"completion_tokens": 5, "total_tokens": 855}, ["stop"], 805),
        ({"completion_tokens": 5, "completion_tokens_details": {"reasoning_tokens": 4}}, ["stop"], 9),
        ({"completion_tokens": 10}, ["error", "error", "error", "stop"], 10),
    ],
    ids=["thinking in the total alone", "thinking that may be apart", "replies that broke off"],
)
def test_the_cap_holds_and_the_run_reports_what_was_billed(
    served, service, fast_clock, usage, finishes, tokens
):
    fast_clock(20)
    endings = itertools.cycle(finishes)
    service.intercept = lambda _: reply("No.", next(endings), usage={"prompt_tokens": 50} | usage)
    options = served | SMALL | {"engine": "chat", "template": "prompted", "n_queries": 5, "prices": "0,1000"}
    price = tokens / 1000
    with pytest.raises(afml.AfmlError, match="Stopped at --max-cost"):
        afml.generate(**options, max_cost=30 * price)
    assert 20 < len(service.calls) <= 30
    spent = afml.generate(**options, batch_size=1).run.data.metrics["spent/subject/money"]
    assert spent == pytest.approx(price * len(service.calls))


def billed(service):
    return 0.1 * len(service.calls + service.checks)


def test_the_cap_holds_over_the_tries_of_a_sweep(served, hosted, service, pinned):
    options = served | hosted | SMALL | PRICES | {"judge_engine_args": "max_completion_tokens=8"}
    for _ in range(3):
        with pytest.raises(afml.AfmlError):
            afml.sweep(**options | {"n_queries": 1}, models=[MODEL, "absent"], seeds="0,1,2", max_cost=7)
    assert 5 < billed(service) <= 7


@pytest.mark.parametrize("renamed", ["template", "folder"])
def test_the_cap_holds_after_a_rename(served, service, pinned, work, monkeypatch, renamed):
    (work / "first").mkdir()
    (work / "mlflow.db").rename("first/mlflow.db")
    monkeypatch.chdir("first")
    template = Path(edited_template("an AI assistant", "a helper"))
    for _ in range(2):
        with pytest.raises(afml.AfmlError, match="Stopped at --max-cost"):
            afml.generate(**served, **SMALL, prices=PRICES["prices"], template=template, max_cost=3.5)
        if renamed == "folder":
            Path.cwd().rename(f"{Path.cwd()}-renamed")
        else:
            template.write_text(template.read_text().replace("name: mine", "name: renamed"))
    assert 1 < billed(service) <= 3.5


def test_calls_that_were_under_way_at_a_kill_count_toward_the_cap(served, service):
    options = served | SMALL | {"engine": "chat", "template": "prompted", "prices": "0,10000", "max_cost": 2}
    service.served = {"usage": {"prompt_tokens": 50, "completion_tokens": 16}}
    service.gate = lambda _: asyncio.sleep(0.05)
    for _ in range(3):
        interrupt(service, ["generate", *flags(options)], 4)
    assert 0.16 * len(service.calls + service.checks) <= 2


def test_a_cap_on_the_judges_calls_is_for_a_whole_sweep(served, hosted, service):
    with pytest.raises(afml.AfmlError, match="cap of 5 calls"):
        afml.sweep(**served, **hosted, seeds="0,1,2", max_judge_calls=5)
    assert sum("messages" in body for body in service.calls) == 5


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


def test_the_time_left_counts_work_under_way(monkeypatch):
    clock = {"now": 60.0}
    monkeypatch.setattr("afml.progress.time.monotonic", lambda: clock["now"])
    time_left = TimeLeft(100)
    assert time_left.seconds_left() is None
    clock |= {"now": 90.0}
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
    time_left = TimeLeft(11)
    time_left.task_started("long")
    for key in "abcdefghij":
        time_left.task_started(key)
        clock["now"] += 2
        time_left.task_done(key)
        if key == "b":  # it is not yet unusual
            assert time_left.seconds_left() == pytest.approx(18)
    assert time_left.seconds_left() == pytest.approx(2 + 20)
