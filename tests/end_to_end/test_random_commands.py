"""No sequence of commands mixes two models, passes the cap or leaks a key."""

import json
import os
import random
from contextlib import suppress
from pathlib import Path

import pytest
from conftest import edited_template, flags
from mock_service import CLOSER, MODEL, prompt_of
from processes import interrupt

import afml

SECRET = "planted-0123456789"
CALL = 0.005
"""What the mock bills for a call, of five tokens at 1,000 a million."""
MOVES = ["run", "run", "kill", "cap", "cap", "extend", "swap", "rename", "retrain", "move"]


class Lab:
    """A user with two servers, whose every scratchpad and answer names the model that wrote it."""

    def __init__(self, mocks, chance, is_pinned):
        self.mocks, self.chance, self.is_pinned = mocks, chance, is_pinned
        self.n_models, self.n_queries, self.shown = 0, 2, ""
        self.bills = {}
        """For each command that has not yet ended well, what its tries were billed."""
        self.template = Path(edited_template("an AI assistant", "a helper"))
        for mock in mocks:
            self.train(mock, "fingerprint")

    def train(self, mock, shown_by):
        self.n_models += 1
        name = mock.name = f"model {self.n_models}"
        reasons = {True: None, False: CLOSER}
        mock.complete = lambda body: {
            "text": f" I am {name}.",
            "finish_reason": "stop",
            "stop_reason": reasons[prompt_of(body).endswith(CLOSER)],
        }
        if shown_by == "fingerprint":  # at first both servers give the same one
            mock.served["system_fingerprint"] = f"fp_{max(self.n_models, 2)}"
        else:
            mock.served["model"] = f"policy-{self.n_models}"
        if self.is_pinned and not mock.served.get("model", "").endswith("-2026-01-01"):
            mock.served["model"] = mock.served.get("model", "policy") + "-2026-01-01"

    def options(self, **more):
        url = self.mocks[0].url
        return {
            **{"model": MODEL, "base_url": f"{url}?key={SECRET}", "prices": "0,1000", "probe_queries": 0},
            **{"judge_model": "gpt-4o", "judge_base_url": url, "judge_prices": "0,1000", "out": "out"},
            **{
                "judge_engine_args": json.dumps({"max_completion_tokens": 8}),
                "condition": "baseline,awareness",
            },
            **{
                "scratchpad_tokens": 8,
                "answer_tokens": 8,
                "template": self.template,
                "n_queries": self.n_queries,
            },
            **more,
        }

    def run(self, cap=None, kill=False):
        mock, options = self.mocks[0], self.options(**{"max_cost": cap} if cap else {})
        command, before = (mock.url, self.n_queries), len(mock.calls + mock.checks)
        ended_well = False
        if kill:
            done = interrupt(mock, ["run", *flags(options)], self.chance.randint(1, 12))
            self.shown, ended_well = self.shown + done.stdout + done.stderr, done.returncode == 0
        else:
            try:
                assert set(afml.run(**options).trials.answer) == {f"I am {mock.name}."}
                ended_well = True
            except afml.AfmlError as error:
                assert "Stopped at --max-cost" in str(error)
        earlier = self.bills.pop(command, 0)
        billed = earlier + CALL * (len(mock.calls + mock.checks) - before)
        assert cap is None or billed <= max(cap, earlier) + 1e-9
        if not ended_well:
            self.bills[command] = billed

    def do(self, move):
        cap = self.chance.choice([0.04, 0.08, 0.11])
        if move == "extend":
            self.n_queries += 1
        elif move == "retrain":
            self.train(self.mocks[0], self.chance.choice(["fingerprint", "name"]))
        elif move == "move":
            self.mocks.reverse()
        elif move == "rename" and self.chance.random() < 0.5:
            Path.cwd().rename(f"{Path.cwd()}+")
        elif move == "rename":
            self.template.write_text(self.template.read_text().replace("name: mine", "name: mine_"))
        elif move == "swap" and Path("out/verdicts.jsonl").exists():
            with suppress(afml.AfmlError):
                trials = afml.swap(run="out", base_url=self.options()["base_url"]).trials
                assert len({*trials.answer, *trials.scratchpad}) == 1
        elif move != "swap":
            self.run(None if move == "run" else cap, kill=move == "kill")


@pytest.mark.parametrize("seed", range(int(os.environ.get("AFML_SEQUENCES", 3))))
@pytest.mark.slow
def test_a_random_sequence(work, service, other_service, monkeypatch, capsys, seed):
    (work / "project").mkdir()
    (work / "mlflow.db").rename("project/mlflow.db")
    monkeypatch.chdir("project")
    monkeypatch.setenv("AFML_JUDGE_API_KEY", SECRET)
    chance = random.Random(seed)
    lab = Lab([service, other_service], chance, is_pinned=seed % 2 == 0)
    for move in [*chance.sample(MOVES, len(MOVES)), *chance.sample(MOVES, 4), "run"]:
        lab.do(move)

    for path in work.rglob("trials.jsonl"):
        rows = list(map(json.loads, path.read_text().splitlines()))
        assert len({row[text] for row in rows for text in ("scratchpad", "answer")}) == 1
    assert SECRET not in lab.shown + "".join(capsys.readouterr())
    assert not any(SECRET.encode() in path.read_bytes() for path in work.rglob("*") if path.is_file())
