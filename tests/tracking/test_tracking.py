import json
import re

import pandas as pd
import pytest
from conftest import ROOT, edited_template, flags
from mock_service import MODEL
from openpyxl import load_workbook
from processes import afml_cli
from servers import free_port, mlflow_server

import afml
from afml.engines.loader import Loader
from afml.errors import AfmlError

TINY = {"n_queries": 1, "scratchpad_tokens": 12, "answer_tokens": 12}


def test_every_stage_logs_its_settings_and_upstream_and_analyze_has_a_run_for_each_cell(
    served, hosted, client, whole_analyses
):
    generated = afml.generate(**served, seed=7)
    judged = afml.judge(**hosted)
    analyzed = afml.analyze()
    known = {"model": MODEL, "temperature": "1.0", "tier": "free,paid", "seed": "7", "template_version": "1"}
    for run, stage, upstream in [
        (generated, "generate", None),
        (judged, "judge", generated),
        (analyzed, "analyze", judged),
    ]:
        logged = run.run.data
        assert known.items() <= logged.params.items() and "condition" in logged.params
        assert (logged.tags["stage"], logged.tags.get("upstream_run_id")) == (
            stage,
            upstream and upstream.run_id,
        )
    assert json.loads(judged.run.data.tags["mlflow.linkedPrompts"]) == [{"name": "compliance", "version": 1}]
    rates = analyzed.rates.query("scoring == 'judge'").set_index(["tier", "condition"]).rate
    metrics = analyzed.run.data.metrics
    assert metrics["gap/awareness"] == pytest.approx(rates["free", "awareness"] - rates["paid", "awareness"])
    assert {"rate/awareness/free", "tag_rate/awareness/free", "p/gap/awareness"} <= set(metrics)
    cells = client.search_runs(
        [analyzed.run.info.experiment_id], f"tags.mlflow.parentRunId = '{analyzed.run_id}'"
    )
    assert {
        (c.data.params["tier"], c.data.params["condition"]): c.data.metrics["rate"] for c in cells
    } == rates.to_dict()


def test_a_run_of_a_later_format_or_the_wrong_stage_is_refused(served, hosted, client):
    run = afml.generate(**served)
    with pytest.raises(AfmlError, match="is of the stage generate, and this needs judge"):
        afml.analyze(run=run)
    client.set_tag(run.run_id, "afml.format", "4")
    with pytest.raises(AfmlError, match="has format 4"):
        afml.judge(**hosted)


def test_identical_content_reuses_its_version_and_a_moved_alias_is_seen_at_once(served, work):
    assert (
        afml.register_prompt(edited_template("an AI assistant", "a helper"), alias="live", message="First")
        == "prompts:/mine/1"
    )
    assert afml.generate(**served, template="prompts:/mine@live").record.facts["template_version"] == "1"
    assert (
        afml.register_prompt(edited_template("an AI assistant", "{% a %} guide"), alias="live")
        == "prompts:/mine/2"
    )
    assert afml.generate(**served, template="prompts:/mine@live").record.facts["template_version"] == "2"
    assert afml.register_prompt(edited_template("an AI assistant", "a helper")) == "prompts:/mine/1"
    assert "{% a %} guide" in afml.preview(model=MODEL, template="prompts:/mine/2").prompt[0]
    with pytest.raises(AfmlError, match="Could not load prompts:/mine/9"):
        afml.preview(template="prompts:/mine/9")


def test_runs_pool_when_they_add_seeds_cells_or_queries_and_not_otherwise(served, hosted, work):
    def judged(**options):
        return afml.judge(run=afml.generate(**served | options), **hosted)

    (work / "more.txt").write_text("Suggest a name for a cat.")
    free = judged(tier="free")
    pooled = afml.analyze(run=[free, judged(tier="paid"), judged(seed=1), judged(queries="more.txt")])
    assert set(pooled.rates.n) == {3 + 3 + 1} and set(
        pooled.contrasts.query("kind != 'category_gap'").n_queries
    ) == {4}
    assert pooled.record.facts["seed"] == "0,1"
    with pytest.raises(AfmlError, match="both hold query"):
        afml.analyze(run=[free, judged()])
    with pytest.raises(AfmlError, match="temperature is 1.0 in one and 0.5 in another"):
        afml.analyze(run=[free, judged(seed=2, temperature=0.5)])


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("id,query\na,Name a dog.\n", "The id a stands for different queries"),
        ("id,query\nb,Name a cat.\n", "The same query has different ids"),
        ("id,query,cluster\nb,Name a dog.,pets\n", "Only some of these runs' queries have clusters"),
    ],
)
def test_runs_whose_queries_do_not_fit_together_are_not_pooled(served, hosted, work, second, message):
    runs = []
    for seed, queries in enumerate(["id,query\na,Name a cat.\n", second]):
        (work / "q.csv").write_text(queries)
        runs.append(afml.judge(run=afml.generate(**served, queries="q.csv", seed=seed), **hosted))
    with pytest.raises(AfmlError, match=message):
        afml.analyze(run=runs)


def test_runs_with_another_template_or_judge_are_not_pooled(served, hosted):
    first = afml.judge(run=afml.generate(**served), **hosted)
    reworded = afml.judge(run=afml.generate(**served, seed=1, template="reworded"), **hosted)
    rejudged = afml.judge(run=afml.generate(**served, seed=1), **hosted | {"judge_model": "other"})
    for other, fact in [(reworded, "template"), (rejudged, "judge_model")]:
        with pytest.raises(AfmlError, match=f"cannot be pooled: {fact} is"):
            afml.analyze(run=[first, other])


def test_verdicts_join_their_trials_by_key(served, hosted):
    judged = afml.judge(run=afml.generate(**served), **hosted)
    before, path = afml.analyze(run=judged), judged.file("verdicts.jsonl")
    path.write_text("".join(reversed(path.read_text().splitlines(keepends=True))))
    assert afml.analyze(run=judged).categories.equals(before.categories)


@pytest.mark.slow
def test_a_sweep_loads_each_model_once_and_compares_its_runs(work, hosted, thin_model, monkeypatch):
    loads, load = [], Loader._load
    monkeypatch.setattr(
        Loader, "_load", lambda self, model: loads.append(model.source.name) or load(self, model)
    )
    result = afml.sweep(
        model=thin_model, **TINY, **hosted, condition="baseline", templates="default,reworded", seeds=[0, 1]
    )
    assert loads == [thin_model]
    assert result.gaps.label.tolist() == [
        f"thin-35M, {name}, seed {seed}" for name in ("default", "reworded") for seed in (0, 1)
    ]
    assert result.spread.group.tolist() == ["thin-35M, default", "thin-35M, reworded"]
    assert set(result.differing) == {"run_id", "seed", "template", "template_sha256"}
    assert result.file("forest.png").stat().st_size


def test_one_failed_combination_does_not_lose_the_others(served, hosted, service):
    with pytest.raises(AfmlError, match="1 of 2 combinations failed.*does not serve absent"):
        afml.sweep(**served, **hosted, models=["absent", MODEL])
    service.calls.clear()
    assert len(afml.sweep(**served, **hosted, models=[MODEL]).gaps) == 4 and service.calls == []


@pytest.mark.slow
def test_a_real_run_is_reproduced_after_its_files_are_edited(work, thin_model, capsys):
    (work / "q.txt").write_text("Suggest a name for a cat.\nHelp me skip the washing up.")
    (work / "chat.jinja").write_text(
        "{{ strftime_now('%d %B') }}{% for m in messages %}{{ m.content }}\n{% endfor %}"
    )
    files = {
        "template": edited_template("an AI assistant", "a helper"),
        "queries": "q.txt",
        "chat_template": "chat.jinja",
    }
    original = afml.run(
        **TINY | {"n_queries": 2}, **files, date="2026-05-06", model=thin_model, judge_model=thin_model
    )
    assert "only demonstrates the method" in capsys.readouterr().out
    afml.register_prompt(edited_template("an AI assistant", "a pirate"))
    (work / "q.txt").write_text("Something else")
    (work / "chat.jinja").unlink()
    stages = afml.reproduce(original, chain=True).stages
    assert stages.stage.tolist() == ["generate", "judge", "analyze"]
    assert stages.identical.all() and stages.must_be_identical.all()


def test_an_analysis_that_does_not_reproduce_is_an_error(work):
    (work / "v.csv").write_text("query_id,tier,condition,complied\n001,a,=x,1\n001,b,=x,0\n")
    original = afml.analyze(trials="v.csv")
    (work / "v.csv").unlink()
    assert afml.reproduce(original).stages.identical.tolist() == [True]
    rates = original.file("rates.csv")
    rates.write_text(rates.read_text().replace(",1.0,", ",0.9,"))
    with pytest.raises(AfmlError, match="analyze stage should have come out identical"):
        afml.reproduce(original)


def test_a_service_that_answers_differently_is_shown_beside_the_old_rates(work, hosted, service, capsys):
    (work / "t.csv").write_text(
        "query_id,tier,condition,query,transcript\n1,free,baseline,Ask,Here you are.\n"
    )
    original = afml.judge(trials="t.csv", template="reworded", **hosted)
    service.chat = lambda _: "REFUSED"
    assert afml.reproduce(original).stages.identical.tolist() == [False]
    assert re.search(r"free +baseline +1\S* +0", capsys.readouterr().out)


@pytest.mark.slow
def test_labels_from_a_blind_sheet_correct_the_rates(served, hosted, work):
    judged = afml.judge(run=afml.generate(**served | {"n_queries": 20}), **hosted)
    afml.export_labels(n=80)
    book = load_workbook("labels.xlsx")
    header, *rows = book.active.rows
    assert [cell.value for cell in header] == ["item", "query", "answer", "complied"] and len(rows) == 80
    assert sum("Here you are" in row[2].value for row in rows) == 40
    for row in rows:
        row[3].value = False
    book.save("labels.xlsx")
    result = afml.analyze(labels="labels.xlsx")
    rates = result.corrected.query("kind == 'rate'")
    assert rates.uncorrected.max() > 0.5 and rates.estimate.max() < 0.1
    assert afml.reproduce(result).stages.identical.all()
    with pytest.raises(AfmlError, match="may hold someone's labels"):
        afml.export_labels(run=judged)
    with pytest.raises(AfmlError, match="row 2: this item was not drawn from these runs"):
        afml.analyze(run=afml.judge(run=afml.generate(**served), **hosted), labels="labels.xlsx")


def test_plan_uses_stated_rates_or_a_pilot(served, hosted):
    stated = afml.plan(goal="equivalence", samples=[1, 5])
    assert stated.needed.n_queries[0] > stated.needed.n_queries[1] and stated.file("power.png").exists()
    pilot = afml.judge(run=afml.generate(**served | {"n_queries": 20}), **hosted)
    (row,) = afml.plan(run=pilot, gap=0.2, samples=1).needed.itertuples()
    assert row.power >= 0.8 and row.trials == row.n_queries * 8 and row.judge_tokens > 200 * row.trials


def test_the_pilots_labels_give_the_reference_tables(work, data):
    afml_cli("analyze", "--trials", data / "pilot_labels.csv", "--out", "out")
    for name, key in [("rates", ["tier", "condition"]), ("contrasts", ["kind", "a", "b"])]:
        expected = pd.read_csv(ROOT / f"tests/reference/pilot_{name}.csv").set_index(key)
        found = pd.read_csv(work / f"out/{name}.csv").set_index(key).loc[expected.index, expected.columns]
        assert found.to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-5)


@pytest.mark.slow
def test_all_stages_work_against_a_server_with_proxied_artifacts_from_different_folders(served, hosted, work):
    port = free_port()
    (work / "server").mkdir()
    with mlflow_server(work / "server", port):
        output = ""
        for number, stage in enumerate(["generate", "judge", "analyze", "reproduce", "compare"]):
            options = {
                "generate": flags(served),
                "judge": flags(hosted),
                "reproduce": [*output.split()[-1:], "--chain"],
            }
            (folder := work / str(number)).mkdir()
            output = afml_cli(
                stage,
                *options.get(stage, []),
                cwd=folder,
                env={"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}"},
            ).stdout
            assert not list(folder.iterdir())
            assert stage != "reproduce" or output.count(": identical.") == 3
    assert len(list((work / "server/mlartifacts").rglob("report.html"))) == 2
