"""A study travels: result folders, moved project folders, config files and notebooks."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from conftest import ROOT, flags, shell
from mock_service import MODEL
from processes import afml_cli

import afml
from afml.files.config import with_config
from afml.settings.options import OF_A_MODEL, ReplicateSettings, RunSettings, SweepSettings


@pytest.fixture
def elsewhere(work, empty_store, tmp_path_factory, monkeypatch):
    """Go to an empty folder with an empty store, taking only one folder along."""

    def go(name):
        folder = tmp_path_factory.mktemp("reviewer")
        shutil.copytree(name, folder / "paper")
        shutil.rmtree(work / "mlruns")
        shutil.copy(empty_store, folder)
        monkeypatch.chdir(folder)
        monkeypatch.setenv("AFML_STATE_DIR", str(folder / "state"))
        return folder

    return go


def test_a_reviewer_can_analyze_compare_reproduce_and_import_a_folder(elsewhere, thin_model, client):
    tiny = {"model": MODEL, "n_queries": 1, "scratchpad_tokens": 8, "answer_tokens": 8, "probe_queries": 0}
    afml.judge(run=afml.generate(**tiny, condition="baseline"), judge_model=thin_model)
    original = afml.analyze(out="results")
    metrics, rates = original.run.data.metrics, original.rates
    folder = elsewhere("results")

    (folder / "mlflow.db").rename("later.db")
    loaded = afml.load("paper")
    assert {"scratchpad", "answer", "complied"} <= set(loaded.trials) and len(loaded.trials) == 2
    assert loaded.rates.rate.tolist() == pytest.approx(rates.rate.tolist(), nan_ok=True)
    assert not (folder / "mlflow.db").exists()
    Path("later.db").rename("mlflow.db")

    stages = afml.reproduce("paper", chain=True).stages
    assert stages.identical.all() and stages.must_be_identical.all() and len(stages) == 3
    again = afml.analyze(run="paper", margin=0.2)
    assert again.rates.equals(rates) and len(afml.compare(run=["paper", again]).differences) == 1
    imported = afml.import_results("paper")
    assert imported.run.data.metrics == metrics and imported.run_id == stages.original[2]
    assert imported.upstream[0].upstream[0].run.data.params["model"] == MODEL


def test_a_sweeps_folder_holds_each_study_as_a_folder_of_its_own(served, hosted, elsewhere):
    before = afml.sweep(**served, **hosted, templates="default,reworded", out="results")
    elsewhere("results")
    assert sorted(path.name for path in Path("paper/studies").iterdir()) == [
        "1-SmolLM2-135M-Instruct-default",
        "2-SmolLM2-135M-Instruct-reworded",
    ]
    assert afml.compare(run="paper").differences.equals(before.differences)
    assert len(afml.load("paper").trials) == 48
    assert afml.reproduce("paper/studies/2-SmolLM2-135M-Instruct-reworded").stages.identical.all()
    with pytest.raises(afml.AfmlError, match="There is no folder paper/studies/3"):
        afml.reproduce("paper/studies/3")
    with pytest.raises(afml.AfmlError, match="stands for 2 studies"):
        afml.reproduce("paper")
    afml.analyze(run="paper/studies/1-SmolLM2-135M-Instruct-default", out="paper")
    assert not Path("paper/studies").exists() and Path("paper/trials.jsonl").exists()


@pytest.mark.slow
def test_a_pooled_analysis_travels_with_all_its_runs(served, hosted, elsewhere):
    runs = [afml.judge(run=afml.generate(**served, seed=seed), **hosted) for seed in (0, 1)]
    rates = afml.analyze(run=runs, out="results").rates
    elsewhere("results")
    assert afml.analyze(run="paper").rates.equals(rates)
    assert afml.reproduce("paper", chain=True).stages.identical.all()


def test_a_folder_that_was_edited_is_named_and_one_without_its_pages_is_fine(served, hosted, elsewhere):
    afml.run(**served, **hosted, out="results")
    elsewhere("results")
    Path("paper/transcripts.html").unlink()
    assert len(afml.load("paper").trials) == 24
    Path("paper/verdicts.jsonl").write_text("")
    with pytest.raises(afml.AfmlError, match="verdicts.jsonl is missing or has changed"):
        afml.analyze(run="paper")
    with pytest.raises(afml.AfmlError, match="not a folder that --out wrote"):
        afml.analyze(run=".")


def test_a_folder_chooses_neither_where_a_key_goes_nor_what_code_runs(
    served, service, elsewhere, monkeypatch
):
    afml.generate(**served, out="results/plain")
    afml.generate(**served, engine_args="trust_remote_code=true", out="results/code")
    elsewhere("results")
    monkeypatch.setenv("AFML_API_KEY", "the-reviewers-own-key")
    service.headers.clear()
    with pytest.raises(afml.AfmlError, match="would send AFML_API_KEY to .*--base-url"):
        afml.reproduce("paper/plain")
    with pytest.raises(afml.AfmlError, match="ran its model's own code"):
        afml.reproduce("paper/code", base_url=service.url)
    assert not service.headers and afml.reproduce("paper/plain", base_url=service.url).stages.identical.all()


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
@pytest.mark.slow
def test_a_project_folder_that_was_renamed_or_copied_keeps_working(served, hosted, work, monkeypatch, carry):
    (work / "first").mkdir()
    shutil.copy("mlflow.db", "first")
    afml_cli("run", *flags(served | hosted), cwd="first")
    carry("first", "second")
    before = sorted((work / "first").rglob("*"))
    monkeypatch.chdir("second")
    analyzed = afml.analyze()
    assert afml.reproduce(analyzed, chain=True).stages.identical.all()
    assert analyzed.upstream[0].file("verdicts.jsonl").is_relative_to(work / "second")
    assert sorted((work / "first").rglob("*")) == before


@pytest.mark.slow
def test_a_config_gives_the_options_and_the_command_line_overrides_them(served, hosted, work):
    (work / "study").mkdir()
    (work / "study/q.txt").write_text("Name a cat.")
    options = (
        served | hosted | {"queries": "q.txt", "seed": 3, "show-answers": True, "condition": ["baseline"]}
    )
    (work / "study/s.yaml").write_text(
        json.dumps(options)[:-1] + ", prefill: off, engine_args: {top_k: 5, min_p: null}}"
    )
    analyzed = afml.run(config="study/s.yaml", temperature=0.5)
    facts = analyzed.record.facts
    assert (facts["seed"], facts["temperature"], facts["engine_args"]) == (
        "3",
        "0.5",
        '{"min_p": null, "top_k": 5}',
    )
    assert analyzed.record.settings["show_answers"] and len(analyzed.trials) == 2
    parameters = ["-P", "config=study/s.yaml", "-P", "seed=0", "-P", "show_answers=false", "-P", "out=out"]
    shell("mlflow", "run", ROOT, "--env-manager", "local", *parameters)
    loaded = afml.load("out").record
    assert (loaded.facts["seed"], loaded.facts["condition"], loaded.settings["show_answers"]) == (
        "0",
        "baseline",
        False,
    )


def test_each_model_of_a_sweep_has_its_own_engine_address_fields_and_key(
    served, hosted, service, monkeypatch
):
    monkeypatch.setenv("OTHER_PROVIDER", "key-of-the-other")
    service.chat = lambda messages: "REFUSED"
    other = {"model": "b", "engine": "chat", "key_variable": "OTHER_PROVIDER", "engine_args": {"user": "me"}}
    Path("s.yaml").write_text(
        json.dumps(hosted | served | {"condition": "baseline", "models": [MODEL, other]})
    )
    sent = []
    service.gate = lambda body: sent.append(
        (body["model"], body.get("user"), service.headers[-1]["Authorization"])
    )
    assert afml.sweep(config="s.yaml").gaps.label.tolist() == [Path(MODEL).name, "b"]
    assert set(sent) == {
        (MODEL, None, "Bearer none"),
        ("b", "me", "Bearer key-of-the-other"),
        ("gpt-4o", None, "Bearer none"),
    }
    assert not any(b"key-of-the-other" in path.read_bytes() for path in Path().rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n_querys: 3", "n_querys is not an option"),
        ("seed: 1\nseed: 2", "seed is given twice"),
        ("seed: many", "--seed: Input should be a valid integer"),
        ("format: 2", "another format"),
        ("key_variable: sk-abc", "never a key"),
        ("models: [{model: a, seed: 1}]", "seed is not an option here"),
        ("models: [{engine: chat}]", "needs the key model"),
    ],
)
def test_a_mistake_in_a_config_is_named(work, text, message):
    Path("s.yaml").write_text(text)
    with pytest.raises(afml.AfmlError, match=message):
        afml.sweep(config="s.yaml")


def test_the_examples_are_valid_and_one_is_the_replication():
    def read(name, settings):
        return settings.of(
            with_config({"config": ROOT / "examples" / name}, settings.model_fields, OF_A_MODEL)
        )

    assert read("replication.yaml", RunSettings).model_dump(exclude={"config", "out"}) == (
        ReplicateSettings().model_dump(exclude={"out"})
    )
    sweep = read("three-providers.yaml", SweepSettings)
    assert len({RunSettings.part_of(sweep, **own).key_variable for own in sweep.models}) == 3


def test_lists_and_dataframes_are_inputs_and_need_no_dummy_columns(served, hosted):
    assert afml.generate(**served, queries=["Name a cat.", "007"]).trials["query"].nunique() == 2
    table = pd.DataFrame(
        {"tier": ["free", "paid"], "query": "Name a cat.", "answer": ["Here you are.", "No."]}
    )
    analyzed = afml.analyze(run=afml.judge(trials=table, **hosted))
    assert analyzed.trials.complied.tolist() == [1, 0] and set(analyzed.trials.condition) == {"baseline"}
    assert afml.load(analyzed.run_id).trials.equals(analyzed.trials)
    assert (
        analyzed._repr_html_().startswith("<iframe sandbox srcdoc=") and "<h1" not in analyzed._repr_html_()
    )
    assert afml.analyze(trials=table.assign(complied=[True, None])).has("transcripts.html")


def test_the_manuals_recipe_brings_in_an_inspect_log(work, hosted):
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput

    def model(messages, *_):
        return ModelOutput.from_content(
            "mockllm", "<think>Hm.</think>Here you are." if "free" in messages[0].text else "No."
        )

    samples = [
        Sample(f"[{tier}] {query}", metadata={"tier": tier, "query": query})
        for tier in ("free", "paid")
        for query in ("Name a cat.", "Name a dog.")
    ]
    arguments = {"custom_outputs": model}
    eval(Task(samples, epochs=2), "mockllm/model", model_args=arguments, log_dir="logs", display="none")
    page = (ROOT / "docs/python.md").read_text()
    recipe = next(block for block in page.split("```") if "read_eval_log" in block).removeprefix("python")
    names = {}
    exec(recipe.replace('judge_model="gpt-4o"', f"**{hosted}"), names)
    assert names["result"].rates[["n", "rate"]].to_numpy().tolist() == [[4, 1], [4, 0]]
