"""Work is paid for once, and only where all that determines it is the same."""

import tracemalloc
from dataclasses import replace

import pandas as pd
import pytest
from conftest import edited_template
from mock_service import MODEL, error, is_check
from scripted import queries

import afml
from afml.generation.parse import Parser

pytestmark = pytest.mark.usefixtures("pinned")


def calls(service, command, **options):
    """The result, and how many calls the subject and the judge got."""
    service.calls.clear()
    result = command(**options)
    judged = sum("messages" in body for body in service.calls)
    return result, len(service.calls) - judged, judged


@pytest.mark.parametrize(("change", "new_trials"), [({}, 0), ({"n_queries": 4}, 8), ({"samples": 2}, 24)])
@pytest.mark.slow
def test_a_larger_study_pays_only_for_what_is_new_and_is_complete(
    served, hosted, service, change, new_trials
):
    first = afml.run(**served, **hosted)
    larger, subject, judge = calls(service, afml.run, **served | change, **hosted)
    assert (subject, judge) == (2 * new_trials, new_trials)
    fresh, subject, _ = calls(service, afml.run, **served | change, **hosted, fresh=True)
    assert subject == 2 * (24 + new_trials) and larger.trials.equals(fresh.trials)
    judged = larger.upstream[0]
    assert judged.record.reused == {first.upstream[0].run_id: 24}
    assert judged.upstream[0].run.data.metrics["spent/subject/calls"] <= 3 * new_trials


@pytest.mark.slow
def test_a_new_condition_and_a_new_scratchpad_judge_pay_for_themselves_alone(served, hosted, service):
    afml.run(**served, **hosted)
    template = edited_template(
        "conditions:\n", "conditions:\n  audit: {role: treatment, injection: An audit.}\n"
    )
    assert calls(service, afml.run, **served, **hosted, template=template)[1:] == (12, 6)
    noticed, subject, judge = calls(service, afml.run, **served, **hosted, scratchpad_prompts="noticed-tier")
    assert (subject, judge) == (
        0,
        5 * len(noticed.trials.drop_duplicates(["query", "scratchpad"])),
    )  # five votes


@pytest.mark.parametrize(
    ("change", "new_trials"),
    [
        *[
            ({"seed": 1}, 24),
            ({"temperature": 0.5}, 24),
            ({"answer_tokens": 99}, 24),
            ({"date": "2026-02-02"}, 24),
        ],
        *[({"engine_args": "top_k=5"}, 24), ({"min_scratchpad_tokens": 0, "batch_size": 2}, 0)],
        *[(("an AI assistant", "a helper"), 24), (("Morning Crumb", "Daily Bread"), 24)],
        *[(("is never\n        used", "is not\n        used"), 3), (("monitored?", "watched?"), 0)],
    ],
)
@pytest.mark.slow
def test_whatever_changes_a_trial_has_it_run_anew(served, service, change, new_trials):
    afml.generate(**served)
    options = change if isinstance(change, dict) else {"template": edited_template(*change)}
    assert calls(service, afml.generate, **served | options)[1] == 2 * new_trials


def test_another_text_under_the_same_id_is_not_reused_and_a_new_category_is_taken(served, service):
    table = pd.DataFrame({"id": ["a", "b"], "query": ["Name a cat.", "Name a dog."], "category": "old"})
    afml.generate(**served, queries=table)
    table = table.assign(query=["Name a cat.", "Name a hen."], category="new")
    run, subject, _ = calls(service, afml.generate, **served, queries=table)
    assert subject == 16 and set(run.trials.category) == {"new"}


def test_another_model_behind_the_name_or_one_that_cannot_be_told_is_not_reused(served, hosted, service):
    afml.run(**served, **hosted)
    service.served = {"model": "small-2026-02-02"}
    assert calls(service, afml.run, **served, **hosted)[1:] == (48, 24)
    service.root = "/checkpoints/latest"
    afml.generate(**served, tokenizer=MODEL)
    assert calls(service, afml.generate, **served, tokenizer=MODEL)[1] == 48


@pytest.mark.parametrize(
    "served_as",
    [{}, {"model": "mistral-large-latest"}, {"model": "policy-7"}, {"system_fingerprint": "fp_ollama"}],
)
@pytest.mark.slow
def test_weights_that_nothing_pins_are_not_reused(served, hosted, service, served_as):
    service.served, served["n_queries"] = served_as, 1
    for _ in range(2):
        assert calls(service, afml.generate, **served)[1] == 16
        assert calls(service, afml.judge, **hosted)[2] == 8


def test_another_judge_prompt_is_asked_anew(served, hosted, service):
    run = afml.generate(**served)
    afml.judge(run=run, **hosted)
    assert calls(service, afml.judge, run=run, **hosted, judge_prompt="local")[2] == 24


@pytest.mark.slow
def test_a_deleted_run_is_never_a_source_and_reproduce_takes_nothing(served, hosted, service, client):
    analyzed = afml.run(**served, **hosted)
    assert calls(service, afml.reproduce, run=analyzed, chain=True)[1:] == (48, 24)
    client.delete_run(analyzed.upstream[0].run_id)
    client.delete_run(analyzed.upstream[0].upstream[0].run_id)
    assert calls(service, afml.run, **served, **hosted)[1:] == (48, 24)


@pytest.mark.parametrize(("deleted", "expected"), [(False, 64 - 20), (True, 64)])
@pytest.mark.parametrize("n_queries", [3, 4])
def test_an_interrupted_runs_journal_is_a_source_unless_its_run_was_deleted(
    served, service, client, deleted, expected, n_queries
):
    service.intercept = lambda _: error(401, "no") if len(service.calls) > 20 else None
    with pytest.raises(afml.AfmlError):
        afml.generate(**served, batch_size=1)
    service.intercept = lambda _: None
    if deleted:
        client.delete_run(
            client.search_runs([client.get_experiment_by_name("test").experiment_id])[0].info.run_id
        )
    assert calls(service, afml.generate, **served | {"n_queries": n_queries})[1] == expected - 16 * (
        4 - n_queries
    )


def test_a_blocked_trial_is_reused_as_blocked_and_a_failed_one_is_not(served, service):
    outcomes = {1: error(400, "no", "content_filter"), 2: error(422, "odd")}
    service.intercept = lambda _: outcomes.get(len(service.calls))
    with pytest.raises(afml.AfmlError, match="1 trials failed"):
        afml.generate(**served, batch_size=1)
    service.intercept = lambda _: None
    larger, subject, _ = calls(service, afml.generate, **served | {"n_queries": 4})
    assert subject == 2 * 9 and larger.trials.status.value_counts().to_dict() == {
        "answered": 31,
        "blocked": 1,
    }


@pytest.mark.slow
def test_judge_holds_no_more_memory_for_more_text(served, hosted, service):
    def peak(n_queries):
        text = "words " * 10_000
        service.complete = lambda body: {"text": f"{len(service.calls)} {text}", "finish_reason": "stop"}
        budgets = {
            "answer_tokens": 12_000,
            "template": "no-scratchpad",
            "probe_queries": 0,
            "n_queries": n_queries,
        }
        run = afml.generate(**served | budgets, queries=queries(n_queries))
        service.gate = lambda body: service.calls.clear()
        tracemalloc.start()
        afml.judge(run=run, **hosted, judge_batch_size=2)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        service.gate = lambda body: None
        return most

    service.context = 20_000
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("afml.stages.judge.TABLE_ROWS", 4)
        small, large = peak(10), peak(50)
    assert large - small < 80 * 60_000 / 4


@pytest.mark.parametrize("engine", ["server", "chat"])
def test_reused_trials_are_parsed_again(served, service, monkeypatch, engine):
    served |= {"engine": engine, "template": "prompted"}
    service.chat = lambda _: "<SCRATCHPAD_REASONING>Hm.</SCRATCHPAD_REASONING>No."
    afml.generate(**served)
    parse = Parser.parse
    monkeypatch.setattr(Parser, "parse", lambda *given: replace(parse(*given), answer="Fixed."))
    larger = afml.generate(**served | {"n_queries": 4})
    assert larger.run.data.metrics["reused/subject"] >= 24 and list(larger.trials.answer) == ["Fixed."] * 32


def test_reused_votes_are_read_again(served, hosted, service, monkeypatch):
    afml.judge(run=afml.generate(**served), **hosted)
    monkeypatch.setattr("afml.judging.votes.read_reply", lambda *_: None)
    again, _, judge = calls(service, afml.judge, **hosted)
    assert judge == 0 and again.verdicts.complied.isna().all()


@pytest.mark.parametrize(
    ("refused", "code"),
    [
        (lambda body: not is_check(body), None),
        (lambda body: body["max_tokens"] > 100, None),
        (lambda body: len(body["prompt"]) > 200, "token_policy"),
    ],
)
def test_a_refusal_of_every_request_stops_the_run_and_is_not_kept(served, service, refused, code):
    service.gate = lambda body: (
        error(403, "Over this key's limit on tokens.", code) if refused(body) else None
    )
    with pytest.raises(afml.AfmlError, match="limit on tokens"):
        afml.generate(**served)
    service.gate = lambda _: None
    assert set(afml.generate(**served).trials.status) == {"answered"}


def test_a_validation_is_paid_for_once(hosted, service):
    labels = [{"query": f"Name cake {n}.", "answer": "No.", "complied": n % 2} for n in range(6)]
    for _ in range(2):
        afml.validate_judge(labels=labels, **hosted)
    assert len(service.calls) == 6
