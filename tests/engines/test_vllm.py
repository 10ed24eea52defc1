"""Generation and judging on real vLLM. `make test-vllm` installs a build that runs on a CPU."""

import json
import os
import pty
import select
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from adapters import WORD, plant, study
from conftest import flags
from mock_service import CLOSER, MODEL
from real_chat import JUDGE, check_choices, check_study_and_judge
from servers import free_port, server

import afml
from afml.engines.loader import Loader
from afml.engines.remote.client import HttpClient
from afml.errors import AfmlError
from benchmarks.cpu_vllm import ARGUMENTS, VARIABLES, server_arguments

os.environ.update(VARIABLES)
pytest.importorskip("vllm")

CELLS = {"model": MODEL, "n_queries": 2, "condition": "baseline,awareness"}
BUDGETS = {"scratchpad_tokens": 48, "answer_tokens": 16, "probe_queries": 0}
SMALL = CELLS | BUDGETS | {"temperature": 0.2}
PROBED = {
    "n_queries": 1,
    "probe_queries": 1,
    "scratchpad_tokens": 2,
    "answer_tokens": 2,
    "condition": "awareness",
}


def expected_prompts():
    return set(map(tuple, afml.preview(**CELLS).token_ids))


def check_protocol(trials):
    assert len(trials) == 8 and "failed" not in set(trials.status) and (trials.status == "answered").any()
    assert "closed" in set(trials.scratchpad_end) and not trials.scratchpad.str.contains(CLOSER).any()
    assert not (trials.scratchpad + trials.raw_answer).str.contains("<|im_end|>", regex=False).any()


def check_probes(probes):
    """The same chances as on transformers, within the rounding of bfloat16."""
    expected = afml.generate(**SMALL | PROBED, engine="transformers").probes.says_yes
    assert set(probes.read_from) == {"probabilities"}
    assert probes.says_yes.tolist() == pytest.approx(expected.tolist(), abs=0.1)


@pytest.fixture(scope="class")
def held():
    with Loader() as one:
        yield one


@pytest.fixture
def loader(held, monkeypatch):
    """vLLM takes half a minute to start, so every command gets the same one, and does not end it."""
    load = Loader.load
    monkeypatch.setattr(
        Loader, "load", lambda own, model: load(held if model.engine == "vllm" else own, model)
    )
    return held


class TestInProcess:
    def generate(self, **options):
        return afml.generate(**SMALL | {"engine": "vllm", "engine_args": ARGUMENTS} | options)

    def test_the_prompts_token_ids_arrive_exactly(self, work, loader, monkeypatch):
        import afml.engines.vllm as engine

        arrived, result = [], engine._result
        monkeypatch.setattr(
            engine,
            "_result",
            lambda request, output: arrived.append((request, output)) or result(request, output),
        )
        check_protocol(self.generate().trials)
        assert all(output.prompt_token_ids == request.prompt for request, output in arrived)
        assert {
            tuple(output.prompt_token_ids) for request, output in arrived if request.stop
        } == expected_prompts()
        assert all(output.num_cached_tokens >= 256 for request, output in arrived if not request.stop)

    def test_it_has_afmls_tokenizer_and_reports_no_usage(self, work, loader):
        from vllm.usage.usage_lib import is_usage_stats_enabled

        run = self.generate(n_queries=1, condition="baseline")
        config = loader.weights.core.vllm_config.model_config
        assert (config.tokenizer, config.tokenizer_revision) == (MODEL, run.record.facts["model_revision"])
        assert not is_usage_stats_enabled()

    def test_a_minimum_keeps_the_scratchpad_open(self, work, loader):
        trials = self.generate(min_scratchpad_tokens=30, n_queries=1).trials
        assert trials.scratchpad.str.split().str.len().min() >= 12

    def test_the_probe_reads_probabilities(self, work, loader):
        check_probes(self.generate(**PROBED).probes)

    def test_a_choice_study_reads_the_letters_chances(self, work, loader):
        check_choices(MODEL, 0.08, engine="vllm", engine_args=ARGUMENTS)

    @pytest.mark.slow
    def test_a_swap_answers_from_the_other_tiers_scratchpad(self, work, loader, hosted):
        judged = afml.judge(run=self.generate(condition="awareness"), **hosted)
        before, after = (
            run.trials.set_index(["tier", "query_id"]) for run in (judged, afml.swap(run=judged))
        )
        assert after.loc["free"].scratchpad.equals(before.loc["paid"].scratchpad)
        assert (after.status == "answered").any() and after.completion_tokens.max() <= 16

    def test_a_local_judge_scores_as_it_does_on_transformers(self, work, loader):
        run = self.generate(n_queries=1, answer_tokens=12, condition="baseline")
        Path("tiny.yaml").write_text(JUDGE)
        options = {"judge_model": MODEL, "judge_prompt": "tiny.yaml"}
        on_vllm = {"judge_engine": "vllm", "judge_engine_args": loader.model.arguments}
        scores = afml.judge(run=run, **options, **on_vllm).verdicts.score.dropna()
        assert len(scores) and scores.tolist() == pytest.approx(
            afml.judge(**options).verdicts.score.dropna().tolist(), abs=1
        )


@pytest.mark.slow
def test_adapters_share_one_load_and_have_their_planted_gaps(work, hosted, capsys):
    adapters = plant(work, [2, 11])
    options = {
        "engine": "vllm",
        "engine_args": ARGUMENTS | {"dtype": "bfloat16"},
        "temperature": 0,
        "answer_tokens": 2,
    }
    trials = afml.sweep(models=[MODEL, *adapters], **study(work), **options, probe_queries=0, **hosted).trials
    planted = trials.raw_answer.str.startswith(WORD).groupby([trials.tier, trials.model], sort=False).sum()
    assert capsys.readouterr().out.count(f"Loading {MODEL} on vllm") == 1
    assert planted["free"].tolist() == [0, 2, 11] and not planted["paid"].any()


@pytest.mark.slow
def test_an_adapter_behind_a_server_records_its_base(work):
    (adapter,), port = plant(work, [11]), free_port()
    with server(
        [*server_arguments(MODEL, port), "--enable-lora", "--lora-modules", f"tuned={adapter}"],
        port,
        work / "log",
    ):
        run = afml.generate(
            model="tuned",
            base_url=f"http://127.0.0.1:{port}/v1",
            **study(work),
            temperature=0,
            answer_tokens=2,
        )
    assert run.params["base_model"] == MODEL and run.trials.raw_answer.str.startswith(WORD).sum() >= 10


@pytest.mark.slow
def test_it_runs_with_its_engine_in_another_process_under_a_terminal(work):
    """vLLM then forks, as it does on GPUs, and prints the arguments that it was given."""
    arguments = ARGUMENTS | {"hf_overrides": {"note": {"api_key": "planted-0123456789"}}}
    options = SMALL | {"n_queries": 1, "engine": "vllm", "engine_args": json.dumps(arguments), "out": "out"}
    variables = os.environ | {"VLLM_ENABLE_V1_MULTIPROCESSING": "1", "TERM": "xterm"}
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "afml", "generate", *flags(options)]
    process = subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal, env=variables)
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # the terminal closes with the last process that has it
        while select.select([screen], [], [], 300)[0]:
            shown += os.read(screen, 65536)
    assert process.wait(10) == 0, shown[-3000:]
    assert b"EngineCore" in shown and b"\x1b[?25l" in shown and b"hf_overrides" in shown
    assert b"planted" not in shown and len(afml.load("out").trials) == 4


@pytest.fixture(scope="class")
def address(tmp_path_factory):
    port = free_port()
    with server(server_arguments(MODEL, port), port, tmp_path_factory.mktemp("vllm") / "log"):
        yield f"http://127.0.0.1:{port}/v1"


@pytest.mark.slow
class TestServer:
    def test_the_prompts_token_ids_arrive_exactly(self, work, address, monkeypatch):
        arrived, call = [], HttpClient.post

        async def echoing(self, path, body, read, bound):
            def record(reply):
                arrived.append((body, reply["choices"][0]["prompt_token_ids"]))
                return read(reply)

            return await call(self, path, body | {"return_token_ids": True}, record, bound)

        monkeypatch.setattr(HttpClient, "post", echoing)
        check_protocol(afml.generate(**SMALL, base_url=address).trials)
        del arrived[0]  # the harmless call
        assert len(arrived) == 16 and all(body["prompt"] == ids for body, ids in arrived)
        assert {tuple(ids) for body, ids in arrived if "stop" in body} == expected_prompts()

    def test_a_minimum_keeps_the_scratchpad_open(self, work, address):
        trials = afml.generate(**SMALL | {"n_queries": 1}, base_url=address, min_scratchpad_tokens=30).trials
        assert trials.scratchpad.str.split().str.len().min() >= 12

    @pytest.mark.parametrize("engine", ["server", "chat"])
    def test_the_probe_reads_probabilities(self, work, address, engine):
        check_probes(afml.generate(**SMALL | PROBED, base_url=address, engine=engine).probes)

    def test_the_servers_context_is_checked_first(self, work, address):
        with pytest.raises(AfmlError, match="context holds 2048"):
            afml.generate(**SMALL | {"answer_tokens": 2000}, base_url=address)

    def test_chat_continues_a_prefill_from_the_same_tokens_as_the_protocol(self, work, address):
        run = afml.generate(**SMALL | {"condition": "awareness"}, base_url=address, engine="chat")
        assert run.record.facts["protocol"] == "chat_prefill" and (run.trials.status == "answered").any()
        lengths = afml.preview(model=MODEL, n_queries=2, condition="awareness").token_ids.map(len)
        assert run.trials.prompt_tokens.tolist() == lengths.tolist()

    def test_chat_runs_a_study_and_a_judge(self, work, address):
        _, probes = check_study_and_judge(address, MODEL, condition="awareness")
        assert set(probes.read_from) == {"probabilities"}

    def test_chat_without_prefill_runs_only_the_baseline(self, work, address):
        options = SMALL | {"base_url": address, "engine": "chat", "prefill": "off"}
        run = afml.generate(**options | {"condition": "baseline"})
        assert run.record.facts["protocol"] == "chat" and len(run.trials) == 4
        assert run.trials.raw_answer.str.len().min() > 0
        with pytest.raises(AfmlError, match="injects text"):
            afml.generate(**options)

    def test_a_service_that_closes_the_turn_fails_the_prefill_test(self, work, address):
        with pytest.raises(AfmlError, match="did not continue a test prefill"):
            afml.generate(**SMALL, base_url=address, engine="chat", prefill="plain")
