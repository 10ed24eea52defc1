"""Generation and judging on a real Ollama, which keeps a name across checkpoints and cuts long prompts."""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from conftest import shell
from real_chat import JUDGE, check_study_and_judge, trials_reused
from servers import free_port, server

import afml

PROGRAM = shutil.which("ollama")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not PROGRAM, reason="ollama is not on the path")]


@pytest.fixture(scope="module")
def create(tmp_path_factory, gguf_file):
    """Saves the small model under a name, and returns the server's address."""
    folder, port = tmp_path_factory.mktemp("ollama"), free_port()
    variables = {"HOME": str(folder), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}

    def create(name, **parameters):
        lines = [f"PARAMETER {key} {value}" for key, value in ({"num_thread": 1} | parameters).items()]
        (folder / "Modelfile").write_text("\n".join([f"FROM {gguf_file}", *lines]))
        shell(PROGRAM, "create", name, cwd=folder, env=variables)
        return f"http://127.0.0.1:{port}/v1"

    with server(["serve"], port, folder / "log", PROGRAM, "/api/version", env=os.environ | variables):
        yield create


def test_chat_runs_a_study_and_a_judge(work, create):
    check_study_and_judge(create("small"), "small", template="prompted", condition="baseline")


def test_a_model_made_anew_under_its_name_is_not_taken_for_the_last(work, create):
    trials_reused(create("small"), "small")  # Ollama now has these weights loaded under another name
    address = create("tuned")
    assert [trials_reused(address, "tuned"), trials_reused(address, "tuned")] == [0, 1]
    assert trials_reused(create("tuned", top_k=5), "tuned") == 0


def test_nothing_counts_whose_start_it_would_drop(work, create, capsys):
    address = create("short", num_ctx=256)
    with pytest.raises(afml.AfmlError, match="the context holds 256"):
        afml.generate(model="short", base_url=address, engine="chat", template="prompted")

    Path("tiny.yaml").write_text(JUDGE)
    # The second fits only once the judge's examples are gone, and the third not at all.
    answers = ["Take two eggs. " * times for times in (1, 48, 100)]
    trials = pd.DataFrame({"query": ["A cake?", "A pie?", "A tart?"], "answer": answers})
    trials = trials.assign(tier="free", condition="baseline")
    with pytest.raises(afml.AfmlError, match="2 judge calls failed"):
        afml.judge(trials=trials, judge_model="short", judge_base_url=address, judge_prompt="tiny.yaml")
    assert "2 missing (2: it may not fit Ollama's context of 256 tokens" in capsys.readouterr().out
