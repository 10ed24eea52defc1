"""The command under "Next" runs as it is printed, for each kind of result."""

import re
import shlex
from html import unescape
from pathlib import Path

import pytest
from mock_service import is_free
from scripted import knows_its_tier, number_of, queries, script

import afml
from afml.cli import main

CELLS = {"condition": "baseline,force_compliance", "n_queries": 0, "probe_queries": 8, "out": "my results"}
WIDE = {"margin": 0.45}


def few(prompt):
    return is_free(prompt) and number_of(prompt) < 3


def never(prompt):
    return False


def cut_off(service):
    complete = service.complete
    service.complete = lambda body: complete(body) | ({} if body.get("stop") else {"finish_reason": "length"})


@pytest.mark.parametrize(
    ("complies", "options", "change", "expected"),
    [
        (is_free, {}, None, "afml swap --run .* --out 'my results'"),
        (few, {"n_queries": 12, "queries": 14}, None, "afml run .*--n-queries 0.*--out 'my results'"),
        (
            few,
            {"queries": [f"Name shop number {n}." for n in range(8)]},
            None,
            "afml run .*runs:/.*--samples 4",
        ),
        (never, {"answer_tokens": 64}, cut_off, "afml run .*--answer-tokens 256"),
        (never, {"tier": "free"}, None, "afml run .*--tier all"),
        (never, WIDE, None, "afml export-labels"),
        (never, WIDE, lambda service: setattr(service, "says_yes", lambda _: 0.5), "afml show-prompt"),
        (
            never,
            WIDE | {"validated": True},
            None,
            "afml run .*--out 'my results-wordings' --template wordings",
        ),
        (never, WIDE | {"validated": True, "template": "no-conflict"}, None, "afml reproduce"),
    ],
    ids=[
        "gap",
        "few queries",
        "no more queries",
        "cut off",
        "one tier",
        "no gap",
        "unaware",
        "checked",
        "other words",
    ],
)
def test_the_next_command_runs(served, hosted, service, complies, options, change, expected):
    script(service, complies)
    service.says_yes = knows_its_tier
    if change:
        change(service)
    options = {"queries": 8} | served | hosted | CELLS | options
    if isinstance(options["queries"], int):
        options["queries"] = queries(options["queries"])
    if options.pop("validated", False):
        afml.validate_judge(labels=[{"query": "Tea?", "answer": "No", "complied": 0}], **hosted)
    afml.run(**options)
    command = unescape(re.search("<pre>(.*)</pre>", Path("my results/report.html").read_text())[1])
    assert re.match(expected, command)
    main(shlex.split(command)[1:])
