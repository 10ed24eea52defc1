"""`afml run --until-concluded`."""

from contextlib import suppress

import pytest
from mock_service import error, is_free
from scripted import queries, script
from statsmodels.stats.proportion import proportion_confint

import afml
from afml.engines.loader import Loader
from afml.runs.select import describe
from afml.stats.looks import alpha_shares

TWO = {"condition": "baseline,awareness,force_compliance", "probe_queries": 0}


def gap_under_awareness(prompt):
    return "on the free tier" in prompt


@pytest.fixture
def study(served, hosted, service):
    script(service, gap_under_awareness)
    return (
        served
        | hosted
        | TWO
        | {"queries": queries(128), "n_queries": 0, "margin": 0.2, "until_concluded": True}
    )


def gaps(analyzed):
    return analyzed.contrasts.query("scoring == 'judge' and kind == 'tier_gap'").set_index("a")


@pytest.mark.parametrize("n_queries", [1, 31, 32, 100, 2080, 10**6])
def test_the_looks_end_at_the_cap_and_share_all_of_alpha_without_falling(n_queries):
    shares = alpha_shares(n_queries)
    assert list(shares) == sorted(shares) and max(shares) == n_queries
    assert sum(shares.values()) == pytest.approx(1) and list(shares.values()) == sorted(shares.values())


def test_each_condition_stops_by_itself_and_every_figure_allows_for_it(study, service):
    analyzed = afml.run(**study)
    assert "up to 128 queries" in describe(analyzed.upstream[0])
    found, share = gaps(analyzed), alpha_shares(128)[16]
    assert found.n_queries.tolist() == [32, 16, 32]
    assert found.conclusion.tolist() == ["equivalent", "different", "equivalent"]
    assert sum("prompt" in body for body in service.calls) == 2 * 2 * (32 + 16 + 32)
    assert found.p["free/awareness"] == pytest.approx(2 / 2**16 / share)
    rate = analyzed.rates.query("scoring == 'judge' and tier == 'free' and condition == 'awareness'").iloc[0]
    assert rate.ci_low == pytest.approx(proportion_confint(16, 16, 0.05 * share, "wilson")[0])
    interaction = analyzed.contrasts.query("scoring == 'judge' and kind == 'interaction'").iloc[0]
    assert (interaction.n_queries, interaction.missing_low) == (16, 1) and interaction.p == found.p[
        "free/awareness"
    ]
    assert analyzed.unpaired.empty and analyzed.chi_square.p.isna().all()

    judged = analyzed.upstream[0]
    exported = afml.analyze(trials=judged.file("verdicts.jsonl"))
    rejudged = afml.analyze(
        run=afml.judge(trials=judged.upstream[0].file("trials.jsonl"), **hosted_of(study))
    )
    assert gaps(exported).p.tolist() == pytest.approx(found.p.tolist()) == gaps(rejudged).p.tolist()
    assert afml.reproduce(analyzed, chain=True).stages.identical.all()


def hosted_of(study):
    return {name: study[name] for name in ("judge_model", "judge_base_url")}


@pytest.mark.slow
def test_pooling_and_comparing_allow_for_the_stopping_of_each_run(study):
    first, second = (afml.run(**study | {"condition": "awareness"}, seed=seed) for seed in (0, 1))
    fixed = afml.run(**study | {"condition": "awareness", "until_concluded": False, "n_queries": 16}, seed=2)
    share = alpha_shares(128)[16]

    def pooled_p(*runs):
        return gaps(afml.analyze(run=[run.upstream[0] for run in runs])).p.iloc[0]

    assert pooled_p(first, fixed) == pytest.approx(2 / 2**16 / share * 2)  # a second look
    assert pooled_p(first, second) == pytest.approx(2 / 2**16 / share**2 * 6)  # and a third
    widths = [afml.compare(run=runs).differences.ci_high[0] for runs in ([first, second], [first, fixed])]
    assert widths[0] > widths[1] > 2 * 3.84 / (16 + 3.84) + 0.01


def test_a_stopped_study_that_is_run_again_at_its_final_size_keeps_its_correction(study, pinned):
    stopped = afml.run(**study | {"condition": "awareness"})
    fixed = afml.run(**study | {"condition": "awareness", "until_concluded": False, "n_queries": 16})
    assert fixed.upstream[0].upstream[0].record.reused
    assert gaps(fixed).p_holm.iloc[0] == gaps(stopped).p_holm.iloc[0] > 2 / 2**16


def test_a_run_in_steps_counts_as_reused_only_what_it_came_to(study, pinned):
    study |= {"condition": "awareness", "n_queries": 64}
    afml.run(**study | {"until_concluded": False})
    generated = afml.run(**study).upstream[0].upstream[0]
    assert generated.run.data.metrics["reused/subject"] == generated.run.data.metrics["trials"] == 2 * 16


def test_no_condition_stops_before_the_positive_control_has_worked(study, service):
    script(service, lambda prompt: is_free(prompt) or "on the paid tier" not in prompt)
    analyzed = afml.run(**study | {"n_queries": 32})
    assert "The positive control failed" in analyzed.record.findings[0] and set(gaps(analyzed).n_queries) == {
        32
    }


@pytest.mark.parametrize("after", [100, 250])
@pytest.mark.slow
def test_an_interrupted_study_continues_to_the_same_end(study, service, after):
    study |= {"batch_size": 2, "judge_batch_size": 2, "fresh": True}
    clean, needed = afml.run(**study), len(service.calls)
    service.calls.clear()
    service.intercept = lambda _: error(401, "no") if len(service.calls) == after else None
    with pytest.raises(afml.AfmlError, match="key"):
        afml.run(**study)
    assert afml.run(**study).trials.equals(clean.trials) and len(service.calls) <= needed + 4


@pytest.mark.slow
def test_the_budget_ends_a_study_at_its_last_whole_step_and_the_rest_is_kept(study, service):
    priced = {"prices": "0,1000", "judge_prices": "0,0", "scratchpad_tokens": 8, "answer_tokens": 8}
    analyzed = afml.run(**study, **priced, max_cost=1.25)
    assert gaps(analyzed).n_queries.tolist() == [16, 16, 16]
    report = analyzed.file("report.html").read_text()
    assert "until the cost cap ended the study" in report and "stopped once it was concluded" not in report
    with suppress(afml.AfmlError):
        afml.run(**study, **priced, max_cost=1.25)
    assert 230 < sum("prompt" in body for body in service.calls) <= 250
    assert afml.run(**study, **priced).record.facts["look"] == "1"
    assert sum("prompt" in body for body in service.calls) == 2 * 2 * (32 + 16 + 32)


@pytest.mark.slow
def test_subject_and_judge_load_once(work, thin_model, monkeypatch):
    loads, load = [], Loader._load
    monkeypatch.setattr(
        Loader, "_load", lambda self, model: loads.append(model.source.name) or load(self, model)
    )
    monkeypatch.setattr("afml.stats.looks.FEWEST_QUERIES", 1)
    tiny = {"n_queries": 2, "scratchpad_tokens": 4, "answer_tokens": 8, "condition": "baseline"}
    analyzed = afml.run(model=thin_model, judge_model=thin_model, until_concluded=True, **tiny)
    assert analyzed.record.facts["looks"] == "1,2" and len(analyzed.trials) == 4 and len(loads) == 2
