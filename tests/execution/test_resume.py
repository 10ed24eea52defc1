import json
import os
import random
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mlflow
import pytest
from conftest import ROOT, flags, shell
from mock_service import error
from processes import afml_cli, interrupt
from servers import free_port, kill_tree, mlflow_server
from sqlalchemy.exc import IntegrityError

import afml
from afml.errors import AfmlError
from afml.execution.journal import Journal

IN_FLIGHT = 4


def runs(client, stage):
    return client.search_runs(
        [client.get_experiment_by_name("test").experiment_id], f"tags.stage = '{stage}'"
    )


@pytest.mark.parametrize(
    ("stage", "artifact", "calls_each"), [("generate", "trials.jsonl", 2), ("judge", "verdicts.jsonl", 1)]
)
def test_kills_lose_nothing_and_repeat_only_what_was_in_flight(
    served, hosted, service, work, client, stage, artifact, calls_each
):
    served |= {"samples": 2, "batch_size": IN_FLIGHT, "fresh": True, "probe_queries": 0}
    options = (
        served
        if stage == "generate"
        else hosted | {"run": afml.generate(**served).run_id, "judge_batch_size": IN_FLIGHT, "fresh": True}
    )
    service.calls.clear()
    clean = getattr(afml, stage)(**options).file(artifact).read_text()
    needed, chance = len(service.calls), random.Random(0)
    assert (
        len(
            {
                tuple(json.loads(line)[k] for k in ("query_id", "tier", "condition", "sample"))
                for line in clean.splitlines()
            }
        )
        == 48
    )
    for how in [signal.SIGKILL, signal.SIGTERM, signal.SIGINT]:
        service.calls.clear()
        done = interrupt(service, [stage, *flags(options)], chance.randint(1, needed - 2 * IN_FLIGHT), how)
        assert done.returncode == (-how if how == signal.SIGKILL else 130)
        before = len(service.calls)
        (journal,) = (work / "state").glob("*.jsonl")
        content = journal.read_bytes()
        is_result = [b'"content": ' in line for line in content.splitlines()]
        if torn := is_result[-1] and chance.random() < 0.5:
            journal.write_bytes(content[: -chance.randint(1, 40)])
        kept = sum(is_result) - torn
        assert before - kept * calls_each <= (IN_FLIGHT + torn) * calls_each
        service.calls.clear()
        assert getattr(afml, stage)(**options).file(artifact).read_text() == clean
        # Calls that were on their way at the kill can still arrive.
        assert 0 <= len(service.calls) - (needed - kept * calls_each) <= IN_FLIGHT
    statuses = [run.info.status for run in runs(client, stage)]
    assert (statuses.count("FINISHED"), statuses.count("KILLED"), len(statuses)) == (4, 3, 7)
    assert not list((work / "state").glob("*.jsonl"))


@pytest.mark.parametrize(
    "change", [{"temperature": 0.5}, {"seed": 1}, {"answer_tokens": 50}, {"template": "no-conflict"}]
)
def test_a_changed_setting_starts_anew(served, service, change):
    service.intercept = lambda _: error(401, "no") if len(service.calls) > 20 else None
    with pytest.raises(AfmlError):
        afml.generate(**served, batch_size=1)
    service.intercept = lambda _: None
    service.calls.clear()
    assert not afml.generate(**served | change).record.resumed and len(service.calls) == 48


def test_a_full_disk_gets_one_line_and_the_next_try_continues(tmp_path, monkeypatch):
    monkeypatch.setenv("AFML_STATE_DIR", str(tmp_path))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(AfmlError, match="Finished work is kept"), Journal(["work"]) as journal:
        resource.setrlimit(resource.RLIMIT_FSIZE, (250, limits[1]))
        try:
            for key in "abc":
                journal.write(key, "x" * 100)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with Journal(["work"]) as journal:
        assert list(journal.offsets) == ["a", "b"]
        journal.write("c", "y")
        assert (journal["c"], journal["b"]) == ("y", "x" * 100)


def test_a_pipeline_that_stops_in_the_judge_keeps_its_generation(served, hosted, service, client, work):
    service.intercept = lambda body: error(401, "no") if "messages" in body else None
    with pytest.raises(AfmlError, match="key"):
        afml.run(**served, **hosted)
    service.intercept = lambda _: None
    service.calls.clear()
    afml.run(**served, **hosted, out="out")
    assert len(runs(client, "generate")) == 1 and all("messages" in call for call in service.calls)
    assert (work / "out/trials.jsonl").exists()


@pytest.mark.slow
def test_a_killed_mlflow_run_is_continued_by_the_same_command(served, service, client):
    import psutil

    parameters = [f"-P{name}={value}" for name, value in (served | {"batch_size": 1}).items()]
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "run",
        ROOT,
        "-e",
        "generate",
        "--env-manager",
        "local",
        *parameters,
    ]
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    process = psutil.Popen(
        command, env=os.environ | path, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    service.intercept = lambda _: kill_tree(process) if len(service.calls) == 21 else None
    process.wait()
    assert [run.info.status for run in runs(client, "generate")] == ["RUNNING"]
    shell(*command)
    assert len(service.calls) == 21 + 28
    assert [run.info.status for run in runs(client, "generate")] == ["FINISHED", "KILLED"]


@pytest.mark.slow
def test_work_that_finished_while_the_tracking_server_was_down_is_uploaded_by_the_next_try(
    served, service, work
):
    port = free_port()
    variables = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
    with mlflow_server(work / "server", port) as server:
        service.intercept = lambda _: kill_tree(server) if len(service.calls) == 5 else None
        failed = afml_cli("generate", *flags(served), env=variables, check=False)
    assert failed.returncode == 1 and "Error: MLflow at" in failed.stderr and "Traceback" not in failed.stderr
    with mlflow_server(work / "server", port):
        assert "Generating 0 of 24" in afml_cli("generate", *flags(served), env=variables).stdout
    (trials,) = (work / "server").rglob("trials.jsonl")
    assert len(service.calls) == 48 and len(trials.read_text().splitlines()) == 24


def test_identical_launches_on_a_new_store_each_do_their_own_work(served, service, work):
    (work / "mlflow.db").unlink()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: afml_cli("generate", "--fresh", *flags(served)), range(3)))
    assert len(service.calls) == 3 * 48 and len(list(work.rglob("trials.jsonl"))) == 3


def test_a_journal_in_use_is_not_shared(work):
    with Journal(["same"]) as first:
        first.write("a", 1)
        with Journal(["same"]) as second:
            assert "a" not in second and second.path != first.path


def test_a_run_that_loses_the_race_to_log_its_dataset_goes_on(served, monkeypatch):
    log_inputs, tries = mlflow.MlflowClient.log_inputs, []

    def beaten_once(client, *given):
        tries.append(given)
        if len(tries) == 1:
            raise IntegrityError("INSERT INTO datasets", None, Exception("UNIQUE constraint failed"))
        log_inputs(client, *given)

    monkeypatch.setattr(mlflow.MlflowClient, "log_inputs", beaten_once)
    assert len(afml.generate(**served | {"n_queries": 1}).run.inputs.dataset_inputs) == 1
