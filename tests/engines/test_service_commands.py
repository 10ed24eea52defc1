"""The manual's command for each service, on a mock with that service's known habits."""

import re
import shlex

import pytest
from conftest import ROOT
from mock_service import CLOSER, MODEL, error, is_check, reply

from afml.cli import main
from afml.tracking.store import Store

ROWS = dict(
    re.findall(r"^\| ([\w. ]+) \| `(--.*)` \|$", (ROOT / "docs/services.md").read_text(), re.MULTILINE)
)
REJECTS = {
    "OpenAI": {"max_tokens", "temperature"},
    "Azure OpenAI": {"top_k"},
    "Anthropic": {"temperature"},
    "Gemini": {"seed"},
    "Mistral": {"seed", "max_completion_tokens"},
}
READS_ONLY_MAX_TOKENS = ("DeepSeek", "Ollama")


@pytest.mark.parametrize("name", ROWS)
def test_the_command_runs(work, service, name):
    ignored = []

    def habits(body):
        if rejected := REJECTS.get(name, set()) & body.keys():
            return error(400, f"Unknown field {min(rejected)}")
        if name == "Together" and not isinstance(body.get("prompt", ""), str):
            return error(400, "prompt must be a string")
        if name == "DeepSeek" and "temperature" in body and body.get("thinking") != {"type": "disabled"}:
            ignored.append("temperature")
        if name in READS_ONLY_MAX_TOKENS and is_check(body) and "max_tokens" not in body:
            return reply("one " * 200)
        return None

    service.gate = habits
    service.chat = lambda messages: " Thursday" if "Monday" in messages[-1]["content"] else f"Hm.{CLOSER}No."
    options = shlex.split(re.sub(r"https?://\S+", service.url, ROWS[name]))
    main(["generate", "--model", MODEL, "--n-queries", "1", *options])
    metrics = Store().recent("generate")[0].run.data.metrics
    assert metrics["status/answered"] == metrics["trials"] and not ignored
