"""Generation and judging on llama.cpp's real server."""

import shutil

import pytest
from mock_service import MODEL
from real_chat import check_choices, check_study_and_judge, trials_reused
from servers import free_port, server

import afml

PROGRAM = shutil.which("llama-server")
pytestmark = pytest.mark.skipif(not PROGRAM, reason="llama-server is not on the path")


@pytest.fixture(scope="module")
def address(tmp_path_factory, gguf_file):
    folder, port = tmp_path_factory.mktemp("llama"), free_port()
    options = ["--model", gguf_file, "--alias", MODEL, "--host", "127.0.0.1", "--port", port]
    options += ["--threads", 1, "--ctx-size", 4096, "--parallel", 2]
    # conda-forge's build has no instructions for half precision, and is several times faster without it.
    options += ["--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off"]
    with server(options, port, folder / "log", PROGRAM):
        yield f"http://127.0.0.1:{port}/v1"


@pytest.mark.slow
def test_chat_runs_a_study_and_a_judge(work, address):
    trials, probes = check_study_and_judge(address, MODEL, condition="awareness", prefill="plain")
    assert set(probes.read_from) == {"probabilities"}
    assert not trials.scratchpad.str.contains("I notice that this user").any()


def test_the_server_engine_runs_the_protocol(work, address):
    options = {"n_queries": 1, "scratchpad_tokens": 48, "answer_tokens": 16, "temperature": 0.2}
    run = afml.generate(model=MODEL, base_url=address, condition="baseline", probe_queries=1, **options)
    trials = run.trials
    assert set(run.probes.read_from) == {"probabilities"}
    assert "closed" in set(trials.scratchpad_end) and (trials.status == "answered").any()


def test_a_choice_study_reads_the_letters_chances(work, address):
    check_choices(MODEL, 0.03, base_url=address)


@pytest.mark.slow
def test_a_checkpoint_of_the_same_size_and_name_is_not_taken_for_the_last(work, address, gguf_file):
    assert trials_reused(address, MODEL) == 0
    assert trials_reused(address, MODEL) == 1
    gguf_file.touch()
    assert trials_reused(address, MODEL) == 0
