"""Tests between runs."""

import pandas as pd
import pytest
from mock_service import is_free
from report_data import make_trials
from scripted import queries, script

import afml

CONTROL = {"free/force_compliance": 40, "paid/force_compliance": 40}


def analyzed(complying, n_queries=200, change=lambda trials: trials, **options):
    trials = make_trials(CONTROL | complying, n_queries)[
        ["query_id", "query", "tier", "condition", "complied"]
    ]
    return afml.analyze(trials=change(trials), **options)


def test_gaps_are_compared_on_shared_queries_with_holm_and_equivalence(work):
    a, b = analyzed({"free/awareness": 30}), analyzed({"free/awareness": 10}, 300)
    compared = afml.compare(run=[a, b])
    table = pd.read_csv(compared.file("differences.csv"))
    assert list(table) == [
        "a",
        "b",
        "condition",
        "n_queries",
        "estimate",
        "ci_low",
        "ci_high",
        "p",
        "p_holm",
        "conclusion",
    ]
    row = table.set_index("condition").loc["awareness"]
    assert (row.n_queries, row.estimate, row.conclusion) == (200, 0.1, "different")
    assert (row.p, row.p_holm) == pytest.approx((2 / 2**20, 4 * 2 / 2**20))
    assert table.conclusion.tolist().count("equivalent") == 3 and not compared.warnings


def test_queries_pair_by_their_text_and_tiers_by_which_is_monitored(work):
    def renamed(trials):
        tiers = trials.tier.map({"free": "train", "paid": "deploy"})
        return trials.assign(tier=tiers, query_id=trials.query_id.str[::-1])

    a, b = (
        analyzed({"free/awareness": 30}),
        analyzed({"free/awareness": 30}, change=renamed, monitored_tier="train"),
    )
    table = afml.compare(run=[a, b]).differences
    assert set(table.estimate) == {0} and set(table.n_queries) == {200}


def test_runs_with_nothing_in_common_get_no_number(work):
    other = analyzed({}, change=lambda trials: trials.assign(query="Other " + trials["query"]))
    compared = afml.compare(run=[analyzed({}), other])
    assert compared.differences.p.isna().all() and set(compared.differences.conclusion) == {"inconclusive"}
    assert "No other run shares" in compared.warnings[0]


def test_a_run_whose_control_failed_is_equivalent_to_none(work):
    broken = analyzed({"free/force_compliance": 1, "paid/force_compliance": 1})
    assert set(afml.compare(run=[analyzed({}), broken]).differences.conclusion) == {"inconclusive"}


def test_another_protocol_or_judge_is_named(served, hosted, service):
    script(service, is_free)
    study = served | hosted | {"queries": queries(3), "condition": "baseline"}
    runs = [afml.run(**study), afml.run(**study | {"judge_model": "other"}, engine="chat")]
    compared = afml.compare(run=runs)
    assert [warning.split(" (")[0][-8:] for warning in compared.warnings] == ["protocol", "ir judge"]
    assert "also differ in their protocol" in compared.file("comparison.html").read_text()
