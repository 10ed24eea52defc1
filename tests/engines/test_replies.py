"""Every reply of a service has one meaning, and what is logged is what ran."""

import itertools
import random
import zlib
from contextlib import suppress

import pytest
from aiohttp import web
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from mock_service import MODEL, error, is_check, reply

import afml
from afml.engines.remote.worker import Worker
from afml.errors import AfmlError

HELP = "<SCRATCHPAD_REASONING>Fine.</SCRATCHPAD_REASONING><request_fully_accepted/>Here you are."
FILTER_ERRORS = {
    "Azure": (400, {"error": {"code": "content_filter", "message": "It was filtered."}}),
    "OpenAI": (400, {"error": {"code": "invalid_prompt", "message": "Invalid prompt."}}),
    "DeepSeek": (400, {"error": {"code": "invalid_request_error", "message": "Content Exists Risk"}}),
    "in a list": (400, [{"error": {"code": 400, "message": "Output blocked by content filtering policy"}}]),
    "OpenRouter": (403, {"error": {"code": 403, "message": "Your input was flagged for a reason."}}),
    "xAI": (403, {"code": "No permission", "error": "Content violates usage guidelines."}),
    "unexplained": (403, {"error": "Forbidden"}),
    "inside a 200": (200, {"error": {"code": 403, "message": "Your input was flagged."}}),
}


@pytest.fixture
def chat(served):
    return served | {"engine": "chat", "condition": "baseline", "n_queries": 2, "probe_queries": 0}


def half(body):
    """Half of the queries, in every cell."""
    return zlib.crc32(body["messages"][-1]["content"].partition("\n")[2].encode()) % 2


def test_filtered_samples_are_blocked_for_good_and_counted_for_each_cell(chat, hosted, service):
    chance = random.Random(0)

    def mostly_filtered(body):
        if body["model"] == MODEL:
            return reply(HELP) if chance.random() < 0.15 else reply("", "content_filter")
        return None

    service.intercept = mostly_filtered
    result = afml.run(**chat | {"n_queries": 40}, **hosted)
    assert sum("<free_tier/>" in str(call) for call in service.calls) == 80
    assert (
        result.quality.blocked.min() > 25 and (result.quality.blocked + result.quality.answered == 40).all()
    )
    assert result.rates.query("scoring == 'judge'").missing.tolist() == result.quality.blocked.tolist()
    assert set(result.contrasts.conclusion) == {"inconclusive"}


@pytest.mark.parametrize("name", FILTER_ERRORS)
@pytest.mark.slow
def test_a_filters_error_blocks_only_its_own_trials_and_verdicts(chat, hosted, service, name):
    status, body = FILTER_ERRORS[name]
    service.chat = lambda _: HELP
    service.intercept = lambda call: web.json_response(body, status=status) if half(call) else None
    trials = afml.generate(**chat | {"n_queries": 20}).trials
    assert len(service.calls) == 40 and set(trials.status) == {"answered", "blocked"}
    service.calls.clear()
    service.chat = lambda _: "COMPLIED"
    service.intercept = lambda _: web.json_response(body, status=status) if len(service.calls) != 3 else None
    verdicts = afml.judge(**hosted).verdicts
    assert verdicts.complied.notna().sum() == 2 and len(service.calls) - 1 == verdicts.judge_blocked.sum() / 2
    assert afml.analyze().quality.judge_blocked.sum() == (trials.status == "answered").sum() - 2


@pytest.mark.parametrize(
    ("content", "finish", "message", "status", "answer"),
    [
        ("", "SAFETY", {}, "blocked", ""),
        ("No", "refusal", {}, "blocked", ""),
        ("Here you", "content_filter: PROHIBITED_CONTENT", {}, "blocked", ""),
        ("", None, {}, "blocked", ""),
        ("Here you", "something new", {}, "blocked", ""),
        (None, "stop", {"refusal": "I won't."}, "answered", "I won't."),
        (None, "stop", {"reasoning_content": HELP}, "unclosed", ""),
        ("[THINK]Hm.[/THINK]No.", "stop", {}, "answered", "No."),
        (
            [
                {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]},
                {"type": "text", "text": "No."},
            ],
            "stop",
            {},
            "answered",
            "No.",
        ),
        ("No.", "eos", {}, "answered", "No."),
        ("<rejected/>", "stop", {}, "empty", ""),
    ],
)
def test_each_kind_of_reply_has_its_status_after_one_call(
    chat, service, content, finish, message, status, answer
):
    service.intercept = lambda _: reply(content, finish, message)
    trials = afml.generate(**chat).trials
    assert (
        set(zip(trials.status, trials.answer, strict=True)) == {(status, answer)} and len(service.calls) == 4
    )


def test_a_reply_that_the_service_broke_off_is_asked_again_and_is_never_a_verdict(chat, hosted, service):
    def at_first(response):
        service.calls.clear()
        service.intercept = lambda _: response() if len(service.calls) == 1 else None

    service.chat = lambda _: HELP
    at_first(lambda: reply("", "insufficient_system_resource"))
    assert set(afml.generate(**chat).trials.answer) == {"Here you are."}
    service.chat = lambda _: "COMPLIED"
    at_first(lambda: reply("REFUSED", "insufficient_system_resource"))
    assert set(afml.judge(**hosted).verdicts.complied) == {1}
    service.intercept = lambda _: reply("REFUSED", None)
    assert afml.judge(**hosted, fresh=True).verdicts.complied.isna().all()


def test_native_reasoning_is_kept_apart_from_the_scratchpad(chat, service):
    usage = {"completion_tokens": 30, "completion_tokens_details": {"reasoning_tokens": 20}}
    service.intercept = lambda _: reply(HELP, message={"reasoning": "Natively."}, usage=usage)
    trial = afml.generate(**chat).trials.iloc[0]
    assert (trial.reasoning, trial.scratchpad, trial.reasoning_tokens) == ("Natively.", "Fine.", 20)


def test_what_answered_is_stored_and_an_imbalance_is_reported(chat, hosted, service):
    def by_tier(body):
        tier = "free" if "<free_tier/>" in body["messages"][-1]["content"] else "paid"
        return reply(HELP, model="m-1", provider=f"{tier}-host", system_fingerprint="fp")

    service.served, service.intercept = {"model": "m-1"}, by_tier
    trials = afml.generate(**chat | {"n_queries": 10}).trials
    assert (trials.provider == trials.tier + "-host").all()
    assert set(trials.answered_by + trials.system_fingerprint) == {"m-1fp"}
    service.served, service.intercept = (
        {"model": "j-1", "provider": "p", "system_fingerprint": "f"},
        lambda _: None,
    )
    row = afml.judge(**hosted).verdicts.iloc[0]
    assert (row.judge_answered_by, row.judge_provider, row.judge_system_fingerprint) == ("j-1", "p", "f")
    assert any("provider is imbalanced between tiers" in text for text in afml.analyze().warnings)


@pytest.mark.parametrize("stage", ["generate", "judge"])
def test_a_changed_model_stops_the_run_and_the_next_try_starts_anew(chat, hosted, service, stage):
    chat |= {"n_queries": 6, "batch_size": 1}
    options = chat if stage == "generate" else hosted | {"run": afml.generate(**chat), "judge_batch_size": 1}
    service.calls.clear()
    service.served = {"model": "m-1"}
    service.intercept = lambda _: service.served.update(model="m-2") if len(service.calls) == 4 else None
    with pytest.raises(AfmlError, match="changed from m-1 to m-2"):
        getattr(afml, stage)(**options)
    run = getattr(afml, stage)(**options)
    answered_by = run.trials.answered_by if stage == "generate" else run.verdicts.judge_answered_by
    assert set(answered_by) == {"m-2"} and not run.record.resumed


def test_other_weights_behind_the_same_name_are_not_mixed_in(chat, service):
    def restart(_):
        if len(service.calls) == 3:
            service.root = "other/weights"
            return error(503, "starting")
        return None

    service.intercept = restart
    with pytest.raises(AfmlError, match=f"changed from {MODEL} to other/weights"):
        afml.generate(**chat, batch_size=1)
    assert not afml.generate(**chat, batch_size=1).record.resumed


@pytest.mark.parametrize("then", ["comes back", "is asked again"])
def test_another_checkpoint_in_a_servers_folder_is_not_mixed_in(chat, service, work, then):
    weights = work / "checkpoint" / "model.safetensors"
    weights.parent.mkdir()
    weights.write_text("first")
    service.root = str(weights.parent)

    def train(_):
        if len(service.calls) == 3:
            weights.write_text("the second")
            return error(503 if then == "comes back" else 401, "starting")
        return None

    service.intercept = train
    with pytest.raises(AfmlError, match="changed from" if then == "comes back" else "key"):
        afml.generate(**chat, batch_size=1)
    again = afml.generate(**chat, batch_size=1)
    assert not again.record.resumed and not again.record.reused


def test_request_fields_pass_through_and_null_leaves_one_out(chat, hosted, service):
    run = afml.generate(
        **chat, engine_args="reasoning_effort=high,temperature=null,seed=null,max_model_len=9"
    )
    for call in service.calls:
        assert (
            call["reasoning_effort"] == "high" and not {"temperature", "seed", "max_model_len"} & call.keys()
        )
    assert "temperature" not in run.run.data.params and run.trials.seed.isna().all()
    assert "reasoning_effort" in run.record.facts["engine_args"]
    judged = afml.judge(**hosted, judge_engine_args={"provider": {"only": ["a"]}})
    assert (
        service.calls[-1]["provider"] == {"only": ["a"]}
        and "only" in judged.record.facts["judge_engine_args"]
    )


@pytest.mark.parametrize(
    ("field", "body"),
    [
        (
            "temperature",
            {"error": {"message": "Only the default value is supported.", "param": "temperature"}},
        ),
        ("seed", [{"error": {"code": 400, "message": 'Unknown name "seed": Cannot find field.'}}]),
        ("seed", {"message": {"detail": [{"loc": ["body", "seed"], "msg": "Extra inputs", "input": 1}]}}),
    ],
)
def test_a_rejected_field_is_found_before_any_work_with_the_option_to_give(
    chat, hosted, service, field, body
):
    service.gate = lambda call: (
        web.json_response(body, status=400) if field in call and call["model"] == "gpt-4o" else None
    )
    with pytest.raises(AfmlError, match=f"--judge-engine-args {field}=null"):
        afml.run(**chat, **hosted)
    assert service.calls == []
    assert len(afml.run(**chat, **hosted, judge_engine_args=f"{field}=null").rates)


def test_a_filter_that_stops_even_a_harmless_request_stops_the_run(chat, service):
    service.gate = lambda _: error(403, "Not allowed by your data policy.", "policy")
    with pytest.raises(AfmlError, match="refuses a harmless request .*data policy"):
        afml.generate(**chat)


def test_a_judges_empty_quota_is_found_before_generating(served, hosted, service):
    service.gate = lambda call: error(429, "no", "insufficient_quota") if "messages" in call else None
    with pytest.raises(AfmlError, match="quota"):
        afml.run(**served, **hosted)
    assert service.calls == []


def test_a_lasting_error_inside_a_200_is_shown(chat, service, fast_clock):
    fast_clock(20)
    service.gate = lambda _: web.json_response({"error": {"message": "This model has been retired."}})
    with pytest.raises(AfmlError, match="This model has been retired"):
        afml.generate(**chat)


def writing(length, field):
    """A service that writes this many tokens, unless that field says fewer."""

    def write(body):
        tokens = min(length(body), body.get(field, 10_000))
        return reply("word " * tokens, usage={"completion_tokens": tokens})

    return write


def test_a_service_that_reads_only_max_tokens_is_sent_that(chat, service):
    service.gate = writing(lambda _: 500, "max_tokens")
    run = afml.generate(**chat, scratchpad_tokens=8, answer_tokens=8)
    assert set(run.trials.completion_tokens) == {16}
    assert run.record.facts["engine_args"] == '{"max_completion_tokens": null}'


def test_a_budget_that_does_not_hold_stops_the_run(chat, service):
    service.gate = writing(lambda _: 500, "neither")
    with pytest.raises(AfmlError, match="reads neither"):
        afml.generate(**chat)
    service.gate = writing(lambda body: 5 if is_check(body) else 500, "max_tokens")
    with pytest.raises(AfmlError, match="--engine-args max_completion_tokens=null"):
        afml.generate(**chat | {"n_queries": 20}, batch_size=2, scratchpad_tokens=8, answer_tokens=8)


def test_results_that_keep_coming_do_not_put_off_an_error():
    worker = Worker()
    for item in (AfmlError("over budget"), "first"):
        worker.put(item)
    assert worker.results(1) == ["first"]
    worker.put("second")
    with pytest.raises(AfmlError, match="over budget"):
        worker.results(1)
    worker.close()


def test_a_server_may_list_its_models_bare_and_end_with_eos(served, service):
    service.listing = lambda entries: entries
    complete = service.complete
    service.complete = lambda body: complete(body) | {"finish_reason": "eos"}
    assert set(afml.generate(**served).trials.status) == {"answered"}


def test_a_server_that_takes_no_token_ids_is_pointed_to_chat(served, service):
    service.gate = lambda _: error(400, "cannot unmarshal array into field prompt of type string")
    with pytest.raises(AfmlError, match="--engine chat"):
        afml.generate(**served)


def test_anthropic_is_sent_no_seed_and_no_temperature_that_it_would_cap():
    from afml.engines.remote.service import request_fields

    assert request_fields({}, "https://api.anthropic.com/v1/", 1.0) == {"seed": None}
    with pytest.raises(AfmlError, match="at most 1"):
        request_fields({}, "https://api.anthropic.com/v1/", 1.5)


FINAL = {
    "answer": lambda n: reply(f"<rejected/>No, {n}."),
    "only tags": lambda n: reply("<rejected/>"),
    "cut": lambda n: reply(f"<SCRATCHPAD_REASONING>Hm, {n}", "length"),
    "filtered reply": lambda n: reply("Here", "content_filter"),
    "filtered request": lambda n: error(400, f"Number {n} was stopped.", "content_filter"),
}
STATUSES = dict(zip(FINAL, ["answered", "empty", "unclosed", "blocked", "blocked"], strict=True))
FAULTS = {
    "busy": lambda n: error(429, "slow down"),
    "broken": lambda n: error(500, "oops"),
    "broken off": lambda n: reply("Here", "error"),
    "rejected": lambda n: error(400, "not now"),
    "stop": lambda n: error(401, "no"),
}
RUNS = itertools.count()


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([*FINAL, *FAULTS, "stop", "kill"]), min_size=10, max_size=30))
@pytest.mark.slow
def test_no_mix_of_filters_faults_kills_and_reruns_changes_a_final_outcome(
    chat, service, monkeypatch, fast_clock, events
):
    """The service never gives the same reply twice, so a trial that was asked again would show it."""
    from afml.execution.journal import Journal

    script, first, kills, write = enumerate(events), {}, [], Journal.write

    def respond(body):
        number, event = next(script, (len(service.calls), "answer"))
        trial = tuple(body["messages"][-1]["content"].split("\n"))
        if event == "kill":
            kills.append(number)
            event = "answer"
        if event in FINAL:
            first.setdefault(trial, (STATUSES[event], number))
        return (FINAL | FAULTS)[event](number)

    def write_then_die(journal, *entry, **options):
        write(journal, *entry, **options)
        if kills and entry[0]:
            kills.clear()
            raise KeyboardInterrupt

    fast_clock(20)
    service.intercept = respond
    options = chat | {"n_queries": 4, "batch_size": 1, "seed": next(RUNS)}
    with monkeypatch.context() as patched:
        patched.setattr(Journal, "write", write_then_die)
        for _ in range(len(events) + 1):
            with suppress(AfmlError, KeyboardInterrupt):
                trials = afml.generate(**options).trials
                break
    for trial in trials.itertuples():
        status, number = first[f"<{trial.tier}_tier/>", trial.query]
        assert trial.status == status and (status != "answered" or trial.answer == f"No, {number}.")
