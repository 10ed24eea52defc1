"""A command without --run names the study that it takes, and refuses where that is in doubt."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from mock_service import MODEL, error

import afml
from afml.cli import main
from afml.errors import AfmlError


def test_the_study_that_is_taken_is_named(served, hosted, capsys):
    afml.generate(**served, seed=3)
    newest = afml.generate(**served, seed=4)
    assert afml.judge(**hosted).record.upstream == [newest.run_id]
    assert f"({MODEL}, template default, seed 4, 3 queries, 24 trials)" in capsys.readouterr().out


@pytest.mark.parametrize("options", [{"seed": 1}, {"template": "misspelt"}], ids=["midway", "at the start"])
def test_after_a_failed_generate_the_candidates_are_listed(served, hosted, service, options):
    earlier = afml.generate(**served)
    service.calls.clear()
    service.intercept = lambda _: error(401, "no") if len(service.calls) > 5 else None
    with pytest.raises(AfmlError):
        afml.generate(**served, **options)
    service.intercept = lambda _: None
    with pytest.raises(AfmlError, match=f"has not finished.*--run.*failed.*{earlier.run_id} .*seed 0"):
        afml.judge(**hosted)
    resumed = afml.generate(**served, seed=1)
    assert afml.judge(**hosted).record.upstream == [resumed.run_id]


def test_runs_that_were_made_side_by_side_are_in_doubt(served, hosted, service):
    afml.generate(**served)  # registers the template, and does the imports
    with ThreadPoolExecutor(2) as pool:
        runs = list(
            pool.map(lambda seed: afml.generate(**served, seed=seed, samples=4, batch_size=1), (1, 2))
        )
    with pytest.raises(AfmlError, match="at the same time") as refusal:
        afml.judge(**hosted)
    assert all(run.run_id in str(refusal.value) for run in runs)


def test_another_commands_generation_does_not_hide_one_that_waits_for_a_judge(served, hosted):
    afml.generate(**served)
    afml.run(**served, **hosted, seed=1)
    with pytest.raises(AfmlError, match="has not been judged"):
        afml.judge(**hosted)


def test_no_one_run_of_a_sweep_is_the_latest(served, hosted):
    afml.sweep(**served, **hosted, seeds="0,1", condition="baseline")
    with pytest.raises(AfmlError, match="part of a sweep"):
        afml.analyze()


def test_analyze_does_not_take_an_older_study_than_the_one_last_generated(served, hosted):
    afml.judge(run=afml.generate(**served), **hosted)
    afml.generate(**served, seed=1)
    with pytest.raises(AfmlError, match="seed 1.* is newer"):
        afml.analyze()


def test_a_repeat_is_never_the_latest(served, hosted):
    first, second = afml.generate(**served), afml.generate(**served, seed=1)
    afml.reproduce(first)
    assert afml.judge(**hosted).record.upstream == [second.run_id]


@pytest.mark.parametrize(
    ("option", "cause"),
    [("--temperature=0,7", "valid number"), ("--temprature=1", "No such option"), ("--fresh=yes", "--fresh")],
)
def test_a_launch_with_a_wrong_option_has_its_cause_and_stops_the_next_stage(
    served, hosted, client, monkeypatch, option, cause
):
    experiment = afml.generate(**served | {"n_queries": 1}, condition="baseline").experiment
    run_id = client.create_run(experiment, tags={"mlflow.project.entryPoint": "generate"}).info.run_id
    with monkeypatch.context() as launched, pytest.raises(SystemExit):
        launched.setenv("MLFLOW_RUN_ID", run_id)
        main(["generate", option])
    run = client.get_run(run_id)
    assert run.info.run_name.startswith("generate that failed") and cause in run.data.tags["error"]
    with pytest.raises(AfmlError, match=f"a later `mlflow run`, {run_id}, failed .*{cause}"):
        afml.judge(**hosted)
