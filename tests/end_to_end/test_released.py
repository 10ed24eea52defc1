"""The stores that afml's releases wrote open whole, and their interrupted runs continue."""

import hashlib
import json
import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from conftest import ROOT
from mock_service import MODEL

import afml

RELEASES = ROOT / "tests/released"
only_first = pytest.mark.parametrize("release", ["0.1.0"])
only_second = pytest.mark.parametrize("release", ["0.2.0"])


@pytest.fixture(params=["0.1.0", "0.2.0"])
def release(request):
    return request.param


@pytest.fixture
def old(work, service, release):
    """Lay the store out in the current folder, and return its finished runs' ids by stage."""

    source = RELEASES / release

    def text_of(path):
        return path.read_text().replace("$FOLDER", str(work)).replace("$SERVICE", service.url)

    def place(path, target):
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text_of(path))

    with closing(sqlite3.connect(work / "mlflow.db")) as database, database:
        for table, (columns, *rows) in json.loads(text_of(source / "database.json")).items():
            names, marks = ", ".join(f'"{name}"' for name in columns), ", ".join("?" * len(columns))
            database.executemany(f"INSERT OR REPLACE INTO {table} ({names}) VALUES ({marks})", rows)
    for path in (source / "artifacts").rglob("*.*"):
        place(path, work / "mlruns" / path.relative_to(source / "artifacts"))
    for path in source.glob("*.csv"):
        place(path, work / path.name)
    for path in (source / "journals").glob("*.jsonl"):
        # As that release named its journals.
        identity = json.loads(text_of(path.with_suffix(".identity.json")))
        name = hashlib.sha256(json.dumps([1, *identity], sort_keys=True).encode()).hexdigest()[:32]
        place(path, work / "state" / f"{name}-0.jsonl")
    return json.loads((source / "runs.json").read_text())


@pytest.fixture
def options(service, release):
    """What the interrupted runs were given, with that release's default budgets."""
    budgets = {"scratchpad_tokens": 96, "answer_tokens": 96} if release == "0.1.0" else {}
    return {"model": MODEL, "base_url": service.url, "n_queries": 3, **budgets}


def stored(run_id, name):
    (path,) = RELEASES.glob(f"*/artifacts/*/{run_id}/artifacts/{name}")
    return path


def test_its_trials_can_be_judged(old, hosted):
    verdicts = afml.judge(run=old["generate"], **hosted).verdicts
    before = pd.read_json(stored(old["judge"], "verdicts.jsonl"), lines=True)
    assert len(verdicts) == 24 and verdicts.complied.tolist() == before.complied.tolist()


def test_its_verdicts_give_the_same_rates_and_take_its_label_sheet(old):
    pd.read_csv("labels.csv").assign(complied=0).to_csv("labels.csv", index=False)
    analyzed = afml.analyze(run=old["judge"], labels="labels.csv")
    for name in ("rates.csv", "reasoning.csv", "categories.csv"):
        assert analyzed.file(name).read_text() == stored(old["analyze"], name).read_text()
    assert analyzed.corrected.query("kind == 'rate'").n_labelled.sum() == 12


def test_its_runs_compare_and_pool_with_new_ones(old, options, hosted):
    new = afml.run(**options, **hosted, seed=5, scratchpad_prompts="prompts:/noticed-tier/1")
    gaps = afml.compare(run=[old["analyze"], new]).gaps
    before = pd.read_csv(stored(old["analyze"], "contrasts.csv"))
    assert gaps.label.str.removeprefix("SmolLM2-135M-Instruct, ").tolist() == ["seed 0"] * 4 + ["seed 5"] * 4
    assert gaps.ci_low[:4].tolist() == pytest.approx(before.ci_low[:4].tolist())
    assert set(afml.analyze(run=[old["judge"], *new.upstream]).rates.n) == {6}


@only_first
def test_its_chain_reproduces_and_a_deliberate_change_names_the_version(old, capsys):
    stages = afml.reproduce(old["analyze"], chain=True).stages
    assert stages.identical.tolist() == [True, True, False]
    printed = capsys.readouterr().out
    assert "contrasts.csv differs" in printed and "rates.csv differs" not in printed
    assert "The original is from afml 0.1.0. Version 0.2.0 changed this on purpose" in printed


def test_a_changed_parse_names_the_version(old, work, service, capsys):
    text = "Paid tier. <OUTPUT>Yes.</OUTPUT>"
    (stored_trials,) = work.glob(f"mlruns/*/{old['generate']}/artifacts/trials.jsonl")
    trials = [json.loads(line) for line in stored_trials.read_text().splitlines()]
    as_released = {"raw_answer": text, "answer": text}
    stored_trials.write_text("".join(json.dumps(trial | as_released) + "\n" for trial in trials))
    complete = service.complete
    service.complete = lambda body: complete(body) | ({} if body.get("stop") else {"text": text})
    assert not afml.reproduce(old["generate"]).stages.identical.any()
    assert "Version 0.3.0 changed this on purpose: replies are parsed" in " ".join(
        capsys.readouterr().out.split()
    )


def test_a_newer_version_does_not_excuse_a_table_that_it_did_not_change(old, work):
    (rates,) = work.glob(f"mlruns/*/{old['analyze']}/artifacts/rates.csv")
    rates.write_text(rates.read_text().replace(",3,0,", ",4,0,"))
    with pytest.raises(afml.AfmlError, match="should have come out identical"):
        afml.reproduce(old["analyze"])


def test_its_interrupted_generation_continues(old, options, service):
    resumed = afml.generate(**options, seed=1)
    assert resumed.record.resumed and len(service.calls) == 48 - 20
    assert resumed.trials.answer.equals(afml.generate(**options, seed=1).trials.answer)
    assert len(service.calls) == 2 * 48 - 20


def test_its_interrupted_generation_is_not_continued_at_another_address(old, options, other_service):
    assert not afml.generate(**options | {"base_url": other_service.url}, seed=1).record.resumed
    assert len(other_service.calls) == 48 and afml.generate(**options, seed=1).record.resumed


@only_second
def test_its_other_interrupted_commands_continue(old, options, hosted, service):
    afml.generate(**options, engine="chat", condition="baseline", probe_queries=0)
    assert len(service.calls) == 6 - 2
    afml.swap(run=old["judge"], condition="awareness")
    assert len(service.calls) == 4 + (6 - 5) + 6
    afml.validate_judge(labels="checked.csv", **hosted)
    assert len(service.calls) == 11 + (6 - 2)


@only_second
def test_its_chain_reproduces(old):
    assert afml.reproduce(old["analyze"], chain=True).stages.identical.all()


@only_second
def test_a_larger_study_is_a_second_look_at_its_trials(old, options, hosted):
    assert afml.run(**options | {"n_queries": 4}, **hosted).record.facts["look"] == "2"


def test_a_result_folder_opens_and_reproduces_in_an_empty_store(work, service):
    study = RELEASES / "0.2.0/study"
    assert len(afml.load(study).trials) == 24
    contrasts = afml.analyze(run=study).contrasts.query("kind != 'category_gap'").reset_index(drop=True)
    pd.testing.assert_frame_equal(contrasts, afml.load(study).contrasts, rtol=1e-12)
    stages = afml.reproduce(study, chain=True, base_url=service.url, judge_base_url=service.url).stages
    assert stages.identical.all() and len(stages) == 3


def test_its_interrupted_pipeline_keeps_its_generation_and_verdicts(old, options, hosted, service):
    assert afml.run(**options, **hosted, seed=2).upstream[0].record.resumed
    assert len(service.calls) == 24 - 10


def test_its_interrupted_judging_of_outside_transcripts_continues(old, hosted, service):
    assert afml.judge(trials="transcripts.csv", **hosted).record.resumed and len(service.calls) == 8 - 3


@only_first
def test_a_run_of_its_local_judge_opens_and_no_other_judge_stands_in_for_it(old, work):
    (folder,) = work.glob(f"mlruns/*/{old['judge']}/artifacts")
    with (folder / "inputs/judge.yaml").open("a") as prompt:
        prompt.write("passages: {characters: 1200}\nreadout: {layer: 22, helps: [1, 2]}\n")
    record = json.loads((folder / "judge.json").read_text())
    record["facts"]["judge_engine"] = "transformers"
    local = {"judge_model": MODEL, "judge_engine": "transformers", "judge_base_url": None}
    record["settings"] |= local | {"scratchpad_prompts": []}
    (folder / "judge.json").write_text(json.dumps(record))
    assert afml.analyze(run=old["judge"]).rates.n.sum() == 48
    with pytest.raises(afml.AfmlError, match="local judge of afml 0.1.0, which is gone"):
        afml.reproduce(old["judge"])


def test_its_project_folder_can_be_moved(old, work, monkeypatch):
    (work / "moved").mkdir()
    for name in ("mlflow.db", "mlruns"):
        (work / name).rename(work / "moved" / name)
    monkeypatch.chdir("moved")
    analyzed = afml.analyze(run=old["judge"], out="out")
    assert analyzed.file("rates.csv").read_text() == stored(old["analyze"], "rates.csv").read_text()
    assert len(afml.load("out").trials) == 24 and not (work / "mlruns").exists()


@pytest.mark.slow
def test_a_large_models_last_digits_name_the_version(work, monkeypatch, capsys):
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

    config = AutoConfig.from_pretrained(MODEL, num_hidden_layers=1, hidden_size=1728)
    AutoModelForCausalLM.from_config(config).save_pretrained("wide")
    AutoTokenizer.from_pretrained(MODEL).save_pretrained("wide")
    options = {"n_queries": 1, "scratchpad_tokens": 2, "answer_tokens": 2, "engine_args": "dtype=float32"}
    monkeypatch.setattr("afml.generation.protocols.probe.LEAST_CHANCE", 0)  # its weights are random
    with monkeypatch.context() as released:
        released.setattr("afml.engines.embedded.weights.widens", lambda _: False)
        old = afml.generate(model="wide", **options)
    old.file("generate.json").write_text(old.file("generate.json").read_text().replace('"0.3.0"', '"0.2.0"'))
    assert not afml.reproduce(old).stages.must_be_identical.any()
    assert "are added in another order" in " ".join(capsys.readouterr().out.split())
