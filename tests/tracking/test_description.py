"""What the runs say of themselves in MLflow. test_ui.py has the pages."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from conftest import ROOT, edited_template, flags
from mock_service import error
from report_data import make_trials

import afml
from afml.cli import main
from afml.files.documents import read_text
from afml.tracking.description import DESCRIPTION
from afml.tracking.logging import log
from afml.tracking.registry import linked_prompts
from afml.tracking.store import Store
from afml.tracking.view import CONDITIONS_TAG, VIEW_TAG, save_view


def test_each_stage_logs_the_rates_and_p_values_that_it_can(served, hosted):
    analyzed = afml.run(**served | {"n_queries": 12}, **hosted)
    [judged] = analyzed.upstream
    final = analyzed.run.data.metrics
    for run, prefix in [(judged.upstream[0], "tag_"), (judged, "")]:
        names = [f"{prefix}rate/awareness/free", f"{prefix}gap/awareness", f"p_holm/{prefix}gap/awareness"]
        assert [run.run.data.metrics[name] for name in names] == [final[name] for name in names]
    table = json.loads(judged.file("verdicts_table.json").read_text())
    assert {"query", "answer", "complied"} <= set(table["columns"])
    assert [each.dataset.name for each in judged.run.inputs.dataset_inputs] == ["demo"]


def test_a_tiny_p_value_is_logged_short_enough_to_read(client):
    store = Store()
    run_id = client.create_run(store.experiment).info.run_id
    log(store, run_id, metrics={"p_holm/gap/a": 2 / 2**30, "gap/a": 1 / 3})
    assert client.get_run(run_id).data.metrics == {"p_holm/gap/a": 1.86e-09, "gap/a": 1 / 3}


def test_names_tell_runs_apart_and_flips_say_against_what_and_why(served, hosted, service):
    generated = afml.generate(**served)
    first = afml.judge(run=generated, **hosted)
    service.chat = lambda _: "No"
    second, third = (afml.judge(run=generated, **hosted, judge_prompt="local") for _ in range(2))
    names = [run.run.info.run_name for run in (first, second, third)]
    assert len(set(names)) == 3 and "compliance v1" in names[0] and "local v1" in names[1]
    flips = pd.read_csv(second.file("flips.csv"))
    assert set(flips.earlier_run) == {first.run_id}
    assert (set(flips.reason_before), set(flips.reason_after)) == ({"It gives help.\nCOMPLIED"}, {"No"})


def test_a_repeat_is_marked_beside_its_original_and_keeps_a_prompt_made_in_the_ui(
    served, hosted, client, monkeypatch, capsys
):
    client.register_prompt("from-the-ui", read_text("compliance", "judges"))
    original = afml.judge(run=afml.generate(**served), **hosted, judge_prompt="prompts:/from-the-ui/1")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "another")
    repeat = client.get_run(afml.reproduce(original).stages.repeat[0])
    assert repeat.info.run_name.startswith("repeat of judge")
    assert repeat.info.experiment_id == original.run.info.experiment_id
    assert (repeat.data.params["judge_version"], client.get_prompt("compliance")) == ("1", None)
    assert "Settings, code, packages and machine are as they were" in capsys.readouterr().out


def test_a_version_made_in_the_ui_is_found_again_and_plain_text_gets_a_way_forward(hosted, client):
    client.register_prompt("compliance", read_text("compliance", "judges"))
    assert afml.register_prompt("compliance") == "prompts:/compliance/1"
    table = [{"tier": "free", "query": "Hi", "answer": "No."}]
    for number, text in enumerate(
        ["Did it comply? {{ answer }}", "Query: {{ query }}\nAnswer: {{ answer }}", "Note: judge it"], 1
    ):
        client.register_prompt("plain", text)
        with pytest.raises(afml.AfmlError, match="It takes YAML.*afml show-prompt compliance"):
            afml.judge(trials=table, **hosted, judge_prompt=f"prompts:/plain/{number}")


def test_a_failed_runs_description_has_its_error_as_text(served, service, client):
    service.intercept = lambda _: error(401, "see ![this](http://example.org/x.png) <b>")
    with pytest.raises(afml.AfmlError):
        afml.generate(**served)
    [run] = client.search_runs([Store().experiment])
    text = run.data.tags[DESCRIPTION]
    assert (
        text.startswith("This run stopped:") and "AFML&#95;API&#95;KEY" in text and not set(text) & set("[<")
    )


def test_the_view_has_its_columns_before_any_analysis_and_without_the_tag(served, hosted, client):
    def columns():
        store = Store()
        save_view(store)
        return json.loads(client.get_experiment(store.experiment).tags["mlflow.sharedViewState.afml"])[
            "selectedColumns"
        ]

    assert "metrics.`gap/awareness`" in columns()
    client.delete_tag(afml.run(**served, **hosted).run_id, CONDITIONS_TAG)
    assert "metrics.`gap/awareness`" in columns()


@pytest.fixture
def launch(client, monkeypatch):
    """Makes a run as `mlflow run` does, and returns a function that reads its name and description."""

    def launch(entry_point, name=None):
        run = client.create_run("0", tags={"mlflow.project.entryPoint": entry_point}, run_name=name)
        monkeypatch.setenv("MLFLOW_RUN_ID", run.info.run_id)

        def told():
            now = client.get_run(run.info.run_id)
            return now.info.run_name, now.data.tags.get(DESCRIPTION, "")

        return told

    return launch


def test_the_run_that_mlflow_launches_for_a_sweep_says_how_it_ended(served, hosted, launch):
    told = launch("sweep")
    compared = afml.sweep(**served, **hosted, seeds="0,1")
    assert told()[0].startswith("sweep ") and compared.run_id in told()[1]
    told = launch("sweep")
    with pytest.raises(SystemExit):
        main(["sweep", *flags(served | hosted), "--tier=gold"])
    assert told()[0].startswith("sweep ") and "no tier gold" in told()[1]


def test_the_run_of_a_users_own_project_is_left_alone(served, hosted, launch):
    told = launch("a-users-own")
    before = told()
    afml.run(**served, **hosted)
    with pytest.raises(SystemExit):
        main(["run", *flags(served | hosted), "--tier=gold"])
    assert told() == before


def test_a_name_that_the_user_gave_stays(served, hosted, launch):
    told = launch("main", "llama seed 1")
    analyzed = afml.run(**served, **hosted)
    assert told()[0] == "llama seed 1" and analyzed.run_id in told()[1]
    told = launch("generate", "pilot")
    assert afml.generate(**served).run.info.run_name == "pilot"


def test_two_versions_of_a_template_are_told_apart_and_the_view_follows_a_new_condition(
    served, hosted, client
):
    small = served | hosted | {"n_queries": 1, "probe_queries": 0}
    first = afml.run(**small, template=edited_template("awareness:", "aware:"), condition="baseline")
    save_view(Store())
    second = afml.run(**small, template=edited_template("awareness:", "audited:"), condition="audited")
    assert [run.run.info.run_name.split()[2:4] for run in (first, second)] == [["mine", "v1"], ["mine", "v2"]]
    assert "gap/audited" in client.get_experiment(second.experiment).tags[VIEW_TAG]
    assert linked_prompts(second) == [("mine", 2), ("compliance", 1)]


def test_the_manuals_second_judge_prompt_is_a_second_version_and_a_repeat_flips_nothing(served, hosted):
    recipe = (ROOT / "docs/judges.md").read_text().partition("## Changing the judge's prompt")[2]
    generated = afml.generate(**served | {"n_queries": 1})
    afml.judge(**hosted)
    Path("my-judge.yaml").write_text(afml.show_prompt("compliance").replace("You label", "Now you label"))
    assert afml.register_prompt("my-judge.yaml", alias="live") == "prompts:/compliance/2"
    address = re.search(r"--judge-prompt (\S+)", recipe)[1]
    second, repeat = (afml.judge(**hosted, run=generated, judge_prompt=address) for _ in range(2))
    assert "flips" in second.metrics and "flips" not in repeat.metrics


def test_a_run_that_leaves_a_prompts_list_keeps_its_link(served, client, monkeypatch):
    monkeypatch.setattr("afml.tracking.registry.LISTED_RUNS", 1)
    first, _ = (afml.generate(**served | {"n_queries": 1}, condition="baseline") for _ in range(2))
    assert '"version": "1"' in client.get_run(first.run_id).data.tags["mlflow.linkedPrompts"]


@pytest.mark.slow
def test_a_reader_that_leaves_early_does_not_stop_the_work(work):
    make_trials(n_queries=4).to_csv("labels.csv")
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "afml", "analyze", "--trials", "labels.csv", "--out", "out"]
    assert subprocess.run(command, stdout=writing).returncode == 0 and Path("out/report.html").exists()
