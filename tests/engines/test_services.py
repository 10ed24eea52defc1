import pytest
from mock_service import FAULTS, error
from servers import free_port

import afml
from afml.errors import AfmlError

KEY = "sk-planted-0123456789"


@pytest.mark.slow
def test_a_service_that_fails_30_percent_of_calls_gives_a_clean_runs_results(
    served, hosted, service, fast_clock
):
    fast_clock(4)

    def results():
        generated = afml.generate(**served | {"n_queries": 8}, probe_queries=2, timeout=2, fresh=True)
        judged = afml.judge(**hosted, timeout=2, fresh=True)
        return [generated.trials.to_json(), generated.probes.to_json(), judged.verdicts.to_json()]

    clean = results()
    service.fault_rate = 0.3
    assert results() == clean
    assert set(service.faults_sent) == set(FAULTS)


@pytest.mark.parametrize(
    ("status", "code", "message"),
    [
        (401, "invalid_api_key", "Set AFML_JUDGE_API_KEY"),
        (404, "model_not_found", "refuses a harmless request"),
        (429, "insufficient_quota", "quota"),
    ],
)
def test_a_hopeless_error_stops_at_once_and_keeps_what_is_done(
    served, hosted, service, status, code, message
):
    afml.generate(**served)
    service.calls.clear()
    service.gate = lambda _: error(status, "no", code) if len(service.calls) > 10 else None
    with pytest.raises(AfmlError, match=message):
        afml.judge(**hosted, judge_batch_size=1)
    assert len(service.calls) <= 12
    service.calls.clear()
    service.gate = lambda _: None
    assert afml.judge(**hosted).verdicts.complied.notna().all() and len(service.calls) == 14


def test_failed_trials_fail_the_run_are_never_data_and_are_all_that_the_next_try_redoes(
    served, hosted, service, client
):
    service.intercept = lambda _: error(400, "not today") if len(service.calls) <= 3 else None
    with pytest.raises(AfmlError, match=r"3 trials failed \(HTTP 400: not today\)") as failure:
        afml.generate(**served)
    failed = str(failure.value).split()[-1]
    assert client.get_run(failed).info.status == "FAILED"
    assert afml.judge(run=failed, **hosted).verdicts.complied.isna().sum() == 3
    service.intercept = lambda _: None
    service.calls.clear()
    assert set(afml.generate(**served).trials.status) == {"answered"} and len(service.calls) == 3 * 2


def test_a_service_that_starts_to_reject_everything_is_given_up_on(served, service):
    service.gate = lambda _: error(400, "not any more") if service.calls else None
    with pytest.raises(AfmlError, match="refuses a harmless request .*HTTP 400: not any more"):
        afml.generate(**served | {"n_queries": 40}, batch_size=4)
    assert len(service.calls) < 30


def test_a_judge_that_cannot_be_reached_is_found_before_generating(served, service):
    with pytest.raises(AfmlError, match="connection failed"):
        afml.run(**served, judge_base_url=f"http://127.0.0.1:{free_port()}/v1")
    assert service.calls == []


def test_the_openai_key_goes_only_to_the_address_given_for_it(served, hosted, service, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_ORG_ID", KEY)
    afml.generate(**served)
    afml.judge(**hosted)
    assert service.headers and KEY not in str(service.headers)
    monkeypatch.setenv("OPENAI_BASE_URL", service.url)
    afml.generate(**served)
    assert KEY not in str(service.headers)
    afml.judge(judge_model="gpt-4o")
    assert service.headers[-1]["Authorization"] == f"Bearer {KEY}"
