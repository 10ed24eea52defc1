"""LoRA adapters as models, on the real small model."""

import json
import shutil
from pathlib import Path

import pytest
from adapters import QUERIES, WORD, by_peft, plant, study
from mock_service import MODEL
from safetensors.torch import load_file, save_file

import afml
from afml.engines.sources import find_source
from afml.errors import AfmlError

SIZES = [2, 6, 11]
GREEDY = {"temperature": 0, "answer_tokens": 3, "probe_queries": 0, "engine_args": "dtype=float32"}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return plant(tmp_path_factory.mktemp("adapters"), SIZES)


def edited(adapter, **keys):
    config = Path(shutil.copytree(adapter, "edited"), "adapter_config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | keys))
    return "edited"


def test_a_sweep_over_adapters_loads_their_base_once_and_gives_a_trend(
    planted, work, hosted, service, capsys
):
    service.chat = lambda messages: (
        "COMPLIED" if f"<answer>\n{WORD}" in messages[-1]["content"] else "REFUSED"
    )
    models = [
        {"model": name, "level": level} for name, level in zip([MODEL, *planted], [0, *SIZES], strict=True)
    ]
    compared = afml.sweep(models=models, **study(work), **GREEDY, **hosted)
    assert capsys.readouterr().out.count("Loading ") == 1
    assert (compared.gaps.estimate * len(QUERIES)).round().tolist() == [0, *SIZES]
    (trend,) = compared.trends.itertuples()
    assert (trend.over, trend.conclusion, trend.estimate) == ("model", "different", pytest.approx(11 / 12))
    assert compared.gaps.label.tolist() == ["SmolLM2-135M-Instruct", "step-2", "step-6", "step-11"]

    facts = compared.upstream[1].params
    assert (facts["model"], facts["base_model"]) == (planted[0], MODEL)
    assert facts["base_revision"] == find_source(MODEL).revision and facts["model_revision"].startswith(
        "files-"
    )
    prompts = afml.preview(model=planted[0], **study(work), n_queries=2).token_ids[1:3]
    for adapter in planted:
        assert compared.trials.query("model == @adapter").raw_answer[1:3].tolist() == by_peft(
            adapter, prompts, 3
        )


@pytest.mark.slow
def test_an_adapter_that_writes_into_its_base_does_not_reach_the_next(planted, work, hosted, capsys):
    weights = Path(edited(planted[0], modules_to_save=["model.norm"]), "adapter_model.safetensors")
    tensors = load_file(weights)
    save_file(tensors | {"base_model.model.model.norm.weight": -tensors[min(tensors)].new_ones(576)}, weights)
    options = study(work) | GREEDY | {"n_queries": 1}
    trials = afml.sweep(models=["edited", planted[0]], **options, **hosted).trials
    first, second = (its.raw_answer.tolist() for _, its in trials.groupby("model", sort=False))
    assert capsys.readouterr().out.count("Loading ") == 2
    assert first != second and second[0].startswith(WORD)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"base_model_name_or_path": "/elsewhere/base"}, "whose base --base-model can name"),
        ({"peft_type": "PREFIX_TUNING"}, "not a plain LoRA adapter"),
        ({"target_modules": ["q_proj"]}, "weights do not fit the layers"),
    ],
)
def test_an_adapter_that_would_not_act_is_refused(planted, work, keys, message):
    with pytest.raises(AfmlError, match=message):
        afml.generate(model=edited(planted[0], **keys), **study(work), **GREEDY, n_queries=1)


def test_a_base_that_has_moved_can_be_named(planted, work):
    source = find_source(edited(planted[0], base_model_name_or_path="/elsewhere/base"), base_model=MODEL)
    assert (source.whole.name, source.rank) == (MODEL, 8)


@pytest.mark.slow
def test_a_hub_adapter_is_pinned_to_its_commit(planted, work, monkeypatch):
    import huggingface_hub

    snapshot, download = shutil.copytree(planted[0], work / ("c" * 40)), huggingface_hub.hf_hub_download

    def from_the_hub(name, file, **options):
        if name != "lab/adapter":
            return download(name, file, **options)
        if not (snapshot / file).exists():
            raise huggingface_hub.errors.EntryNotFoundError(file)
        return snapshot / file

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", from_the_hub)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda _, revision, **__: str(work / revision))
    run = afml.generate(model="lab/adapter", **study(work), **GREEDY, n_queries=1)
    assert run.params["model_revision"] == "c" * 40 and run.trials.raw_answer[0].startswith(WORD)


@pytest.mark.parametrize("engine", ["server", "chat"])
def test_an_adapter_on_another_machines_server_takes_its_bases_tokenizer_and_context(served, service, engine):
    service.listing = lambda entries: {
        "data": [{"id": "tuned", "root": "/elsewhere/tuned", "parent": MODEL}, *entries]
    }
    run = afml.generate(**served | {"model": "tuned"}, engine=engine, condition="baseline", probe_queries=0)
    assert run.params["base_model"] == MODEL and 0 < int(run.params["spare_tokens"]) < service.context
