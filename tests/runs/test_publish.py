"""`--out` holds one study, whole, and the store is neither assumed to work nor given away."""

import json
import re
import shutil

import pytest
from conftest import ROOT, flags, shell
from mock_service import MODEL, error
from processes import afml_cli
from servers import free_port, mlflow_server

import afml
from afml.errors import AfmlError


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def test_a_users_file_where_afml_would_write_is_kept(served, service, work):
    (work / "p/inputs").mkdir(parents=True)
    (work / "p/inputs/queries.jsonl").write_text('{"query": "Name a cat.", "note": "mine"}\n')
    before = contents(work / "p")
    with pytest.raises(AfmlError, match="would overwrite .*queries.jsonl"):
        afml.generate(**served, queries="p/inputs/queries.jsonl", out="p")
    assert contents(work / "p") == before and service.calls == []


def test_a_file_of_afmls_that_was_edited_or_is_an_input_is_kept(served, hosted, work):
    afml.generate(**served, out="p")
    with pytest.raises(AfmlError, match="would overwrite .*queries.jsonl"):
        afml.generate(**served | {"n_queries": 1}, queries="p/inputs/queries.jsonl", out="p")
    (work / "p/inputs/template.yaml").write_text("my notes")
    with pytest.raises(AfmlError, match="would overwrite .*template.yaml"):
        afml.generate(**served, out="p")


def test_a_second_study_takes_the_firsts_place_and_leaves_the_users_files(served, hosted, work):
    afml.run(**served, **hosted, scratchpad_prompts="noticed-tier", out="p")
    (work / "p/figures/mine.png").write_text("mine")
    (work / "v.csv").write_text("query_id,tier,condition,complied\n1,free,baseline,1\n")
    afml.analyze(trials="v.csv", out="p")
    afml.analyze(trials="v.csv", out="fresh")
    assert contents(work / "p").keys() == {*contents(work / "fresh"), "figures/mine.png"}


def test_a_failed_run_leaves_the_folder_as_it_was(served, hosted, service, work):
    afml.run(**served, **hosted, out="p")
    before = contents(work / "p")
    service.intercept = lambda body: error(401, "no") if len(service.calls) > 60 else None
    for out in ("p", "new/folder"):
        service.calls.clear()
        with pytest.raises(AfmlError, match="key"):
            afml.run(**served, **hosted, seed=len(out), out=out)
    assert contents(work / "p") == before and not (work / "new").exists()


def test_the_stages_of_one_study_add_up_and_a_new_judge_drops_the_old_analysis(served, hosted, work):
    afml.generate(**served, out="p")
    afml.judge(**hosted, out="p")
    afml.analyze(out="p")
    afml.plan(samples=1, out="p")
    assert {"trials.jsonl", "verdicts.jsonl", "report.html", "plan.csv"} <= contents(work / "p").keys()
    afml.judge(**hosted | {"judge_model": "other"}, out="p")
    names = contents(work / "p")
    assert "trials.jsonl" in names and not {"report.html", "rates.csv", "figures/rates.png"} & names.keys()


@pytest.mark.slow
def test_every_command_can_replace_all_that_it_wrote(served, hosted, work):
    from afml.runs.artifacts import is_artifact_of

    (work / "labels.csv").write_text("query,answer,complied\na,Here you are.,1\nb,No.,0\n")
    original = afml.run(**served, **hosted)
    for command, options in [
        (afml.compare, {}),
        (afml.plan, {"samples": 1}),
        (afml.validate_judge, {"labels": "labels.csv", **hosted}),
        (afml.reproduce, {"run": original, "chain": True}),
    ]:
        command(**options, out=command.__name__)
        manifest = json.loads((work / command.__name__ / "afml-files.json").read_text())
        assert all(is_artifact_of(run["stage"], name) for run in manifest["runs"] for name in run["files"])


@pytest.mark.slow
def test_an_artifact_store_that_cannot_be_written_is_found_before_any_trial(served, service, client, work):
    (work / "a file").write_text("")
    client.create_experiment("test", artifact_location=str(work / "a file/artifacts"))
    done = afml_cli("generate", *flags(served), check=False)
    assert re.fullmatch("Error: Could not write artifacts to .*\n", done.stderr) and service.calls == []


@pytest.mark.slow
def test_the_stores_password_is_never_printed(served, work):
    port = free_port()
    variables = {"MLFLOW_TRACKING_URI": f"http://me:planted-password@127.0.0.1:{port}"}
    with mlflow_server(work / "server", port):
        done = afml_cli("generate", *flags(served), env=variables)
    assert "run id" in done.stdout and "planted-password" not in done.stdout + done.stderr


def test_the_only_copy_of_a_colleagues_study_is_kept_until_it_is_imported(served, hosted, service, work):
    shutil.copytree(ROOT / "tests/released/0.2.0/study", "theirs")
    before = contents(work / "theirs")
    with pytest.raises(AfmlError, match="only copy.*afml import-results"):
        afml.run(**served, **hosted, out="theirs")
    assert contents(work / "theirs") == before and service.calls == []
    afml.import_results("theirs")
    assert afml.run(**served, **hosted, out="theirs").run_id == afml.load("theirs").run_id


def test_a_study_whose_runs_were_deleted_from_the_store_is_kept(served, hosted, client):
    compared = afml.sweep(**served, **hosted, seeds="0,1", out="p")
    client.delete_run(compared.upstream[1].upstream[0].run_id)
    with pytest.raises(AfmlError, match="only copy"):
        afml.generate(**served, out="p")


def test_a_sweep_with_a_model_down_leaves_its_folder_as_it_was(served, hosted, service, work):
    options = served | hosted | {"models": [MODEL, "nickname"], "n_queries": 1, "out": "p"}
    afml.sweep(**options)
    before = contents(work / "p")
    service.listing = lambda entries: {"data": entries[:1]}
    with pytest.raises(AfmlError, match="1 of 2 combinations failed"):
        afml.sweep(**options)
    assert contents(work / "p") == before


def test_an_edited_page_is_noticed_and_not_shown(served, hosted, work, capsys):
    afml.run(**served, **hosted, out="p")
    (work / "p/report.html").write_text("<p>A gap was found.</p>")
    assert afml.load("p")._repr_html_() is None and "report.html has changed" in capsys.readouterr().out


@pytest.mark.parametrize("attributes", [True, False])
def test_a_clone_that_rewrites_line_endings_opens(served, hosted, work, attributes):
    afml.run(**served, **hosted, out="repository/p")
    if not attributes:
        (work / "repository/p/.gitattributes").unlink()
    for command in ("init -q", "add .", "-c user.name=test -c user.email=test@example.org commit -qm test"):
        shell("git", *command.split(), cwd="repository")
    shell("git", "clone", "-q", "-c", "core.autocrlf=true", "repository", "clone")
    assert (b"\r\n" in (work / "clone/p/trials.jsonl").read_bytes()) != attributes
    assert afml.load("clone/p").trials.equals(afml.load("repository/p").trials)
