"""What matters on a machine with GPUs, as far as it can be shown without one."""

import subprocess
import sys

import psutil
import pytest
import torch
from mock_service import MODEL

import afml
from afml.design.template import Template
from afml.engines import vllm
from afml.engines.embedded import weights
from afml.engines.interface import Request
from afml.engines.loader import Loader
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


def test_the_subjects_weights_are_released_before_a_service_judges(hosted, service, monkeypatch):
    loaders, held, enter = [], [], Loader.__enter__
    monkeypatch.setattr(Loader, "__enter__", lambda loader: loaders.append(loader) or enter(loader))
    service.intercept = lambda _: held.append(loaders[0].weights)
    afml.run(model=MODEL, n_queries=1, scratchpad_tokens=8, answer_tokens=12, **hosted)
    assert set(held) == {None}


def test_choosing_a_dtype_leaves_cuda_untouched(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    for name in ("is_available", "is_bf16_supported", "_lazy_init"):
        monkeypatch.delattr(torch.cuda, name)
    assert weights.native_dtype() in ("float32", "bfloat16")


def test_a_missing_ray_is_named(monkeypatch):
    monkeypatch.setattr(vllm, "find_spec", lambda name: name == "vllm")
    with pytest.raises(AfmlError, match="needs Ray"):
        vllm.VllmWeights.checked({"tensor_parallel_size": 8, "distributed_executor_backend": "ray"})


def test_the_tokens_that_a_minimum_bans_fit_vllms_limit_and_keep_the_usual_endings(monkeypatch):
    monkeypatch.setattr(prompt, "MOST_BANNED", 3)
    tokenizer = ChatTokenizer(MODEL)
    banned = prompt.Prompts(Template.read("default"), tokenizer).endings
    assert len(Request([], banned=banned).sampling()["logit_bias"]) == 3
    assert {*tokenizer.end_of_turn, tokenizer.encode("</SCRATCHPAD_REASONING>")[0]} <= set(banned)
