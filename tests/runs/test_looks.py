"""Adding to a study is a later look at it, which has less of alpha."""

import re
import shlex

import pytest
from conftest import edited_template
from mock_service import is_free
from scripted import number_of, queries, script

import afml
from afml.cli import main


@pytest.fixture
def study(served, hosted, service):
    """A third of the queries are complied with in free alone."""
    script(service, lambda prompt: is_free(prompt) and number_of(prompt) % 3 == 0)
    return served | hosted | {"queries": queries(200), "condition": "baseline", "probe_queries": 0}


def gap(analyzed):
    return analyzed.contrasts.query("scoring == 'judge' and kind == 'tier_gap'").iloc[0]


def share(analyzed):
    """Of alpha, from the exact test's p-value, which is 2 / 2**n where n queries all differ one way."""
    return 2 / 2 ** gap(analyzed).n_higher / gap(analyzed).p


def test_each_extension_has_less_of_alpha_and_the_same_study_again_has_what_it_had(study):
    first, second, third, again = (afml.run(**study | {"n_queries": n}) for n in (12, 24, 36, 24))
    assert list(map(share, [first, second, third, again])) == pytest.approx([1, 1 / 2, 1 / 6, 1 / 2])
    assert "This is look 2 at these trials" in second.file("report.html").read_text()
    assert share(afml.analyze(run=first.upstream[0], margin=0.2)) == 1
    judged = third.upstream[0]
    assert judged.run.data.metrics["p/gap/baseline"] == third.run.data.metrics["p/gap/baseline"]
    assert share(afml.analyze(trials=judged.file("verdicts.jsonl"))) == pytest.approx(1 / 6)
    assert share(afml.analyze(trials=third.trials)) == pytest.approx(1 / 6)
    assert afml.reproduce(second, chain=True).stages.identical.all()


@pytest.mark.slow
def test_pooling_with_shown_trials_is_a_look_and_other_trials_are_none(study, other_service):
    study["n_queries"] = 24
    first, second = (afml.run(**study, seed=seed) for seed in (0, 1))
    assert (share(first), share(second)) == (1, 1)
    assert share(afml.analyze(run=[*first.upstream, *second.upstream])) == pytest.approx(1 / 2)
    assert share(afml.run(**study | {"n_queries": 30}, temperature=0.5)) == 1
    template = edited_template(
        "conditions:\n", "conditions:\n  audit: {role: treatment, injection: Audit.}\n"
    )
    assert share(afml.run(**study | {"condition": "baseline,audit"}, template=template)) == 1
    script(other_service, lambda prompt: is_free(prompt))
    assert share(afml.run(**study | {"n_queries": 12, "base_url": other_service.url})) == 1


def test_a_folder_keeps_its_look_in_another_store(study, empty_store, work, monkeypatch):
    for n_queries in (12, 24):
        afml.run(**study | {"n_queries": n_queries}, out="paper")
    (work / "other.db").write_bytes(empty_store.read_bytes())
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{work}/other.db")
    assert share(afml.analyze(run="paper")) == pytest.approx(1 / 2)


def test_the_reports_own_extension_is_counted_and_pays_only_for_what_is_new(study, service, capsys):
    first = afml.run(**study | {"n_queries": 9})
    printed = capsys.readouterr().out
    assert "as look 2, with an alpha of 0.025" in first.file("report.html").read_text()
    command = shlex.split(re.search(r"^  afml (run .*)$", printed, re.MULTILINE)[1])
    service.calls.clear()
    main(command)
    assert "This is look 2" in " ".join(capsys.readouterr().out.split())
    n_queries = int(command[command.index("--n-queries") + 1])
    assert sum("prompt" in body for body in service.calls) == 4 * (n_queries - 9)


def test_a_run_and_its_own_extension_are_said_to_hold_the_same_trials(study):
    runs = [afml.run(**study | {"n_queries": n_queries}) for n_queries in (30, 40)]
    compared = afml.compare(run=runs, margin=0.5)
    assert (
        compared.differences.conclusion.tolist() == ["inconclusive"] and compared.differences.p.isna().all()
    )
    assert "hold the same trials" in compared.file("comparison.html").read_text()
