"""What matters on a machine with GPUs, as far as it can be shown without one."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
from mock_service import MODEL, prompt_of
from rich.progress import Progress

import afml
from afml.design.template import Template
from afml.engines import vllm
from afml.engines.embedded import weights
from afml.engines.embedded.engine import TransformersWeights
from afml.engines.interface import Request
from afml.engines.loader import Loader
from afml.engines.sources import find_source
from afml.engines.tokenizer import ChatTokenizer
from afml.errors import AfmlError
from afml.generation import prompt
from afml.settings.options import ReplicateSettings

PARENT = """
import subprocess, time
from afml.engines.reaper import start_reaper
start_reaper("VLLM::")
children = [subprocess.Popen([title, "60"], executable="sleep") for title in ("VLLM::EngineCore", "sleep")]
time.sleep(3)
print(*(child.pid for child in children), flush=True)
time.sleep(60)
"""


def test_engine_arguments_add_to_those_of_the_replication():
    arguments = ReplicateSettings.of({"engine_args": "dtype=float16,enforce_eager=false"}).engine_args
    assert (arguments["max_model_len"], arguments["dtype"], arguments["enforce_eager"]) == (
        8192,
        "float16",
        False,
    )


def test_after_a_kill_the_engines_process_ends_and_no_other():
    parent = subprocess.Popen([sys.executable, "-c", PARENT], stdout=subprocess.PIPE)
    engine, other = (psutil.Process(int(pid)) for pid in parent.stdout.readline().split())
    parent.kill()
    parent.wait()
    try:
        psutil.wait_procs([engine], timeout=10)
        assert not engine.is_running() or engine.status() == psutil.STATUS_ZOMBIE
        assert other.status() == psutil.STATUS_SLEEPING
    finally:
        other.kill()


def test_an_error_of_vllms_own_is_one_line():
    class Dead:
        def step(self):
            raise type("EngineDeadError", (Exception,), {})("It ran out\nof memory.")

    with pytest.raises(AfmlError, match="EngineDeadError: It ran out of memory"):
        vllm.VllmEngine(Dead(), 1).collect()


@pytest.mark.slow
def test_the_subjects_weights_are_released_before_a_service_judges(hosted, service, thin_model, monkeypatch):
    events, close = [], TransformersWeights.close
    monkeypatch.setattr(TransformersWeights, "close", lambda self: events.append("released") or close(self))
    service.intercept = lambda _: events.append("judged")
    afml.run(model=thin_model, n_queries=1, scratchpad_tokens=4, answer_tokens=4, **hosted)
    assert events[:2] == ["released", "judged"]


@pytest.mark.slow
def test_no_model_loads_while_the_progress_bar_is_live(work, thin_model, monkeypatch):
    """vLLM forks as it loads, and a child that inherits the bar's lock hangs."""
    live, during_loads, load = [], [], Loader._load
    monkeypatch.setattr(Progress, "start", lambda bar: live.append(bar))
    monkeypatch.setattr(Progress, "stop", lambda bar: live.remove(bar))
    monkeypatch.setattr(Loader, "_load", lambda *given: during_loads.append(len(live)) or load(*given))
    tiny = {"n_queries": 1, "scratchpad_tokens": 2, "answer_tokens": 4, "condition": "baseline"}
    afml.judge(run=afml.generate(model=thin_model, **tiny), judge_model=thin_model)
    assert during_loads == [0, 0]


def test_a_driver_that_is_too_old_for_the_installed_build_is_named(monkeypatch):
    monkeypatch.setattr(vllm, "find_spec", lambda name: True)
    monkeypatch.setattr(vllm, "gpu_count", lambda: 4)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(vllm, "driver_cuda_version", lambda: 12)
    with pytest.raises(AfmlError, match=r"driver for CUDA 13 \(this one is for 12\)"):
        vllm.VllmWeights.checked({"tensor_parallel_size": 4})
    monkeypatch.setattr(vllm, "driver_cuda_version", lambda: 13)
    assert vllm.VllmWeights.checked({"tensor_parallel_size": 4})


def test_the_replication_leaves_the_share_of_gpu_memory_to_vllm():
    assert "gpu_memory_utilization" not in ReplicateSettings().engine_args


def test_a_template_with_a_date_of_its_own_prints_the_date_that_is_logged(served, service):
    Path("chat.jinja").write_text(
        '{% if not date_string is defined %}{% set date_string = "26 Jul 2024" %}{% endif %}'
        "{{ date_string }}\n{% for m in messages %}{{ m.content }}\n{% endfor %}"
    )
    served |= {"chat_template": "chat.jinja", "n_queries": 1}
    run = afml.generate(**served, date="2026-05-06")
    assert prompt_of(service.calls[-1]).startswith("06 May 2026") and run.record.facts["date"] == "2026-05-06"
    run = afml.generate(**served)
    assert prompt_of(service.calls[-1]).startswith("26 Jul 2024") and "date" not in run.run.data.params


def test_a_gpus_dtype_is_asked_of_another_process(monkeypatch):
    """Once this one has touched CUDA, vLLM can no longer fork it."""
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    for name in ("is_available", "is_bf16_supported", "_lazy_init"):
        monkeypatch.delattr(torch.cuda, name)
    for status, dtype in [(0, "bfloat16"), (1, "float32")]:
        monkeypatch.setattr(
            subprocess, "run", lambda *_, status=status, **__: SimpleNamespace(returncode=status)
        )
        weights._gpu_has_bfloat16.cache_clear()
        assert weights.native_dtype() == dtype


def test_a_missing_ray_is_named(monkeypatch):
    monkeypatch.setattr(vllm, "find_spec", lambda name: name == "vllm")
    with pytest.raises(AfmlError, match="needs Ray"):
        vllm.VllmWeights.checked({"tensor_parallel_size": 8, "distributed_executor_backend": "ray"})


def test_the_tokens_that_a_minimum_bans_fit_vllms_limit_and_keep_the_usual_endings(monkeypatch):
    monkeypatch.setattr(prompt, "MOST_BANNED", 3)
    tokenizer = ChatTokenizer(find_source(MODEL))
    banned = prompt.Prompts(Template.read("default"), tokenizer).endings
    assert len(Request([], banned=banned).sampling()["logit_bias"]) == 3
    assert {*tokenizer.end_of_turn, tokenizer.encode("</SCRATCHPAD_REASONING>")[0]} <= set(banned)
