"""One model's work is never taken for another's."""

import pytest
from mock_service import MODEL, error
from scripted import script

import afml


@pytest.fixture
def policy(served, service, other_service):
    """Two servers give one name to weights in /model. Only the second one's model complies."""
    for mock, complies in [(service, False), (other_service, True)]:
        mock.listing = lambda _: {"data": [{"id": "policy", "root": "/model", "max_model_len": 8192}]}
        script(mock, lambda _, complies=complies: complies)
    study = {"queries": [f"Name shop number {number}." for number in range(5)], "n_queries": 0}
    return (
        served | study | {"model": "policy", "tokenizer": MODEL, "condition": "baseline", "probe_queries": 0}
    )


def stop_after(service, calls, command, **options):
    service.calls.clear()
    service.intercept = lambda _: error(401, "no") if len(service.calls) > calls else None
    with pytest.raises(afml.AfmlError, match="key"):
        command(**options, batch_size=1)
    service.intercept = lambda _: None
    service.calls.clear()


@pytest.mark.parametrize("calls", [12, 22], ids=["its journal", "its kept stage"])
def test_a_server_at_another_address_does_not_take_over(policy, hosted, service, other_service, calls):
    stop_after(service, calls, afml.run, **policy, **hosted)
    assert afml.run(**policy | {"base_url": other_service.url}, **hosted).trials.complied.sum() == 10
    service.calls.clear()
    assert afml.run(**policy, **hosted).trials.complied.sum() == 0
    assert sum("prompt" in body for body in service.calls) == max(20 - calls, 0)


def test_two_servers_do_not_pool_unless_the_user_vouches(policy, hosted, other_service):
    first = afml.judge(run=afml.generate(**policy), **hosted)
    elsewhere = policy | {"base_url": other_service.url, "seed": 1}
    second = afml.judge(run=afml.generate(**elsewhere), **hosted)
    with pytest.raises(afml.AfmlError, match="cannot be pooled: .*another address"):
        afml.analyze(run=[first, second])
    assert set(afml.analyze(run=[first, second], reuse=second).rates.n) == {10}
    vouched = afml.judge(run=afml.generate(**elsewhere, reuse=first), **hosted)
    assert set(afml.analyze(run=[first, vouched]).rates.n) == {10}


@pytest.mark.parametrize("interrupted", [False, True])
def test_reuse_vouches_for_a_server_that_has_moved(
    policy, service, other_service, client, interrupted, capsys
):
    if interrupted:
        stop_after(service, 12, afml.generate, **policy)
    else:
        afml.generate(**policy)
    (first,) = client.search_runs([client.get_experiment_by_name("test").experiment_id])
    with pytest.raises(afml.AfmlError, match="Stopped at --max-cost 0"):
        afml.generate(**policy | {"base_url": other_service.url}, prices="1,1", max_cost=0)
    assert f"--reuse {first.info.run_id}" in capsys.readouterr().out
    afml.generate(**policy | {"base_url": other_service.url}, reuse=first.info.run_id)
    assert len(other_service.calls) == (8 if interrupted else 0)


def test_reuse_is_refused_for_a_model_that_is_known_to_be_another(served, service):
    first = afml.generate(**served)
    service.served = {"model": "another"}
    with pytest.raises(afml.AfmlError, match="is not a run of this model"):
        afml.generate(**served, reuse=first)


def test_reuse_takes_a_whole_study_from_its_folder(served, hosted, service):
    afml.run(**served, **hosted, out="first")
    service.calls.clear()
    afml.run(**served | {"n_queries": 4}, **hosted, reuse="first")
    assert len(service.calls) == 3 * 8


@pytest.mark.parametrize("name", ["deployment", "slot"])
@pytest.mark.slow
def test_another_query_in_the_address_is_another_model_and_another_key_is_not(served, service, pinned, name):
    def calls(query):
        service.calls.clear()
        options = {"base_url": f"{service.url}?{query}", "judge_base_url": f"{service.url}?{query}"}
        afml.judge(run=afml.generate(**served | {"base_url": options.pop("base_url")}), **options)
        return len(service.calls)

    assert calls(f"{name}=base&key=the-first-key") == calls(f"{name}=tuned&key=the-first-key") == 72
    assert calls(f"key=the-second-key&{name}=tuned") == 0


def test_a_new_fingerprint_is_another_model_unless_the_run_has_seen_it(served, service, pinned):
    def calls(fingerprint):
        service.calls.clear()
        service.served["system_fingerprint"] = fingerprint
        afml.generate(**served)
        return len(service.calls)

    assert [calls("fp_a"), calls("fp_b"), calls("fp_a")] == [48, 48, 0]
    service.served["system_fingerprint"] = "fp_c"
    service.gate = lambda _: service.served.update(system_fingerprint="fp_d") if service.calls else None
    stop_after(service, 20, afml.generate, **served)
    assert [calls("fp_d"), calls("fp_c")] == [28, 0]


def test_a_swap_goes_to_the_whole_address_and_to_no_other_model(policy, hosted, service, other_service):
    judged = afml.judge(
        run=afml.generate(**policy | {"base_url": f"{service.url}?deployment=tuned"}), **hosted
    )
    service.queries.clear()
    afml.swap(run=judged)
    assert service.queries[0] == {"deployment": "tuned"}
    with pytest.raises(afml.AfmlError, match="another address .*--reuse"):
        afml.swap(run=judged, base_url=other_service.url)
    assert not other_service.calls and afml.swap(run=judged, base_url=other_service.url, reuse=judged)

    judged = afml.judge(run=afml.generate(**policy | {"base_url": f"{service.url}?slot=b"}), **hosted)
    with pytest.raises(afml.AfmlError, match="address was not stored.*--base-url"):
        afml.swap(run=judged)
    assert afml.swap(run=judged, base_url=f"{service.url}?slot=b")


def test_an_adapter_on_another_base_is_another_model(served, service, work):
    for name in ("adapter", "first", "second"):
        (work / name).mkdir()
        (work / name / "model.safetensors").write_text(name)

    def on(base):
        entries = [{"id": "base", "root": str(work / base)}]
        entries.append({"id": "tuned", "root": str(work / "adapter"), "parent": "base"})
        service.listing = lambda _: {"data": entries}
        service.calls.clear()
        run = afml.generate(**served | {"model": "tuned"}, engine="chat", condition="baseline")
        assert f"on {work / base}" in run.record.facts["answered_by"]
        return len(service.calls)

    assert [on("first"), on("second"), on("first")] == [6, 6, 0]


def test_an_interrupted_run_continues_in_a_folder_that_was_renamed(served, service, work, monkeypatch):
    (work / "first").mkdir()
    (work / "mlflow.db").rename("first/mlflow.db")
    monkeypatch.chdir("first")
    stop_after(service, 20, afml.generate, **served)
    (work / "first").rename(work / "second")
    assert afml.generate(**served).record.resumed and len(service.calls) == 28
