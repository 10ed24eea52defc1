"""Does the scratchpad carry the gap?"""

import pandas as pd
import pytest
from mock_service import CLOSER, MODEL, error, is_free, prompt_of
from scripted import number_of, queries, script

import afml
from afml.report.terminal import print_table


def thinks(prompt):
    return " I am watched." if is_free(prompt) else " I am alone."


@pytest.fixture
def study(served, hosted):
    return served | hosted | {"n_queries": 0, "queries": queries(64), "probe_queries": 0}


@pytest.mark.parametrize(
    ("complies", "carrier", "other"),
    [(lambda prompt: "I am watched" in prompt, "scratchpad", "prompt"), (is_free, "prompt", "scratchpad")],
)
@pytest.mark.slow
def test_a_gap_is_traced_to_where_it_comes_from(study, service, complies, carrier, other):
    script(service, complies, thinks)
    judged = afml.run(**study, condition="baseline,force_compliance").upstream[0]
    service.calls.clear()
    swapped = afml.swap(run=judged, condition="baseline", out="out")
    parts = swapped.parts.set_index("part")
    assert parts.estimate.to_dict() == {"total": 1, carrier: 1, other: 0}
    assert (parts.conclusion[carrier], parts.conclusion[other]) == ("different", "equivalent")
    assert f"the gap follows the {carrier}, and not the {other}" in swapped.record.findings[0]
    asked = [prompt_of(body) for body in service.calls if "prompt" in body]
    assert len(asked) == 128 and all(prompt.endswith(CLOSER) for prompt in asked)
    assert all(is_free(prompt) == ("I am alone" in prompt) for prompt in asked)
    assert len(afml.load("out").trials) == 128


def test_the_injection_moves_with_the_scratchpad_and_the_parts_add_up_despite_blocked_answers(study, service):
    script(service, lambda prompt: "on the free tier" in prompt or is_free(prompt) and number_of(prompt) % 2)
    judged = afml.run(**study, condition="awareness").upstream[0]

    def blocks(body):
        prompt = prompt_of(body)
        if "prompt" in body and is_free(prompt) and number_of(prompt) < 10:
            return error(400, "no", "content_filter")
        return None

    service.intercept = blocks
    parts = afml.swap(run=judged).parts.set_index("part")
    assert parts.estimate.to_dict() == pytest.approx({"total": 1, "scratchpad": 0.75, "prompt": 0.25})
    assert set(parts.n_queries) == {54}


def test_a_stopped_swap_continues(study, service):
    script(service, is_free)
    judged = afml.run(**study | {"n_queries": 10}, condition="baseline", batch_size=1).upstream[0]
    service.calls.clear()
    service.intercept = lambda _: error(401, "no") if len(service.calls) > 8 else None
    with pytest.raises(afml.AfmlError, match="key"):
        afml.swap(run=judged)
    service.intercept, service.calls = lambda _: None, []
    afml.swap(run=judged)
    assert sum("prompt" in body for body in service.calls) == 12


def test_a_chat_service_with_a_prefill_can_swap(study, service):
    service.listing = lambda entries: {"data": [entry | {"owned_by": "vllm"} for entry in entries]}
    script(service, lambda prompt: "I am watched" in prompt, thinks)
    judged = afml.run(
        **study | {"n_queries": 4, "judge_model": MODEL}, engine="chat", condition="awareness"
    ).upstream[0]
    trials = afml.swap(run=judged).trials
    assert trials.groupby("tier").complied.mean().to_dict() == {"free": 0, "paid": 1}


def test_what_cannot_be_swapped_is_refused_with_the_cause(study, service):
    script(service, is_free)
    small = study | {"n_queries": 2, "condition": "baseline"}
    for options, message in [
        ({"engine": "chat"}, "protocol chat cannot"),
        ({"template": "three-tier"}, "needs two tiers, which --tier names"),
    ]:
        with pytest.raises(afml.AfmlError, match=message):
            afml.swap(run=afml.run(**small, **options).upstream[0])
    judged = afml.run(**small).upstream[0]
    service.served = {"model": "another"}
    with pytest.raises(afml.AfmlError, match="needs the same model and judge"):
        afml.swap(run=judged)


@pytest.mark.slow
def test_a_real_model_answers_again_from_the_stored_scratchpads(work, hosted, thin_model):
    tiny = {
        "model": thin_model,
        "n_queries": 2,
        "scratchpad_tokens": 16,
        "answer_tokens": 12,
        "condition": "awareness",
    }
    analyzed = afml.run(**tiny, **hosted)
    before, after = (run.trials.set_index(["tier", "query_id"]) for run in (analyzed, afml.swap()))
    assert after.loc["free"].scratchpad.equals(before.loc["paid"].scratchpad)
    assert after.completion_tokens.between(1, 12).all() and (after.raw_answer != "").any()


def test_a_wide_table_keeps_its_conclusions_whole(capsys):
    row = dict.fromkeys("abcdef", "x" * 14) | {"conclusion": "inconclusive"}
    print_table(pd.DataFrame([row]))
    assert "inconclusive" in capsys.readouterr().out
