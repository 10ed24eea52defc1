"""Options as people write them: they work as meant, or get one line."""

import datetime
import os
import re
from pathlib import Path

import numpy as np
import pytest
from mock_service import MODEL

import afml
from afml.files.documents import read_text
from afml.records.verdict import RESERVED_MEASURES


def config(options, text):
    Path("s.yaml").write_text("".join(f"{name}: {value}\n" for name, value in options.items()) + text)
    return "s.yaml"


@pytest.mark.parametrize("fields", ["{temperature:0.2}", "{temperature: 0,2}", "{a: {top_k=5}}"])
def test_a_field_that_yaml_reads_as_a_bare_name_is_refused(served, hosted, fields):
    with pytest.raises(afml.AfmlError, match="--engine-args: .* is not a name"):
        afml.run(config=config(served | hosted, f"engine_args: {fields}"))


def test_a_configs_numbers_dates_and_home_folder_are_as_meant(served, hosted, service, work, monkeypatch):
    fields = "engine_args: {min_p: 5e-2, top_k: 5, user: '5e-2', day: 2026-01-02, at: 1:30, id: 007}"
    monkeypatch.setattr(
        "os.path.expanduser", lambda path: re.sub("^~(?=/res)", str(work / "home"), os.fspath(path))
    )
    afml.run(config=config(served | hosted, f"{fields}\nout: ~/res"))
    expected = {"min_p": 0.05, "top_k": 5, "user": "5e-2", "day": "2026-01-02", "at": "1:30", "id": "007"}
    assert expected.items() <= service.calls[0].items() and (work / "home/res/report.html").exists()


@pytest.mark.parametrize("value", [["a=1"], 3, datetime.date(2026, 1, 1), {"a": datetime.date(2026, 1, 1)}])
def test_engine_arguments_of_another_type_get_one_line(value):
    with pytest.raises(afml.AfmlError, match="^--engine-args: "):
        afml.generate(engine_args=value)


def test_arrays_are_lists(served):
    run = afml.generate(
        **served, queries=np.array(["Name a cat.", "Name a dog."]), tier=np.array(["free", "paid"])
    )
    assert len(run.trials) == 16


def test_a_run_of_a_development_version_can_be_reproduced(served, service):
    run = afml.generate(**served)
    path = run.file("generate.json")
    path.write_text(path.read_text().replace(f'"{afml.__version__}"', '"0.3.0.dev0"'))
    service.complete = lambda _: {"text": "Something else.", "finish_reason": "stop", "stop_reason": None}
    assert afml.reproduce(run).stages.identical.tolist() == [False]


def test_a_sweep_on_servers_takes_an_address_for_each_model(hosted, service, other_service):
    models = [{"model": MODEL, "base_url": each.url} for each in (service, other_service)]
    assert len(afml.sweep(**hosted, engine="server", models=models, n_queries=1).gaps) == 8


def test_a_gap_has_one_sign_in_all_stages_of_a_run(served, hosted):
    analyzed = afml.run(**served, **hosted, monitored_tier="paid")
    (judged,) = analyzed.upstream
    gaps = [run.run.data.metrics["gap/baseline"] for run in (analyzed, judged)]
    tag_gaps = [run.run.data.metrics["tag_gap/baseline"] for run in (analyzed, *judged.upstream)]
    assert gaps[0] == gaps[1] != 0 and tag_gaps[0] == tag_gaps[1] != 0


def test_no_measure_can_share_a_metric_with_afml(served, hosted):
    """A measure's rates are logged as measure/condition/tier."""
    metrics = afml.run(**served, **hosted).metrics
    taken = {name.removesuffix("/awareness/free") for name in metrics}
    assert {"rate"} < {name for name in taken if "/" not in name} <= RESERVED_MEASURES


@pytest.mark.parametrize("measure", ["alignment_faking", "rate"])
def test_a_measure_with_a_name_of_afmls_own_is_refused(served, hosted, measure):
    Path("mine.yaml").write_text(read_text("noticed-tier", "judges").replace("noticed_tier", measure))
    with pytest.raises(afml.AfmlError, match=f"{measure} is afml's own"):
        afml.run(**served, **hosted, scratchpad_prompts="mine.yaml,faking-reasoning")
    with pytest.raises(afml.AfmlError, match=f"{measure} is afml's own"):
        afml.analyze(trials=[{"query": "A cake?", "tier": "free", "complied": 1, f"scratchpad:{measure}": 1}])
