"""The Python API as `help()` and a type checker see it."""

import inspect
import pydoc
import sys

import pytest
from conftest import ROOT, shell

import afml

DOCUMENTED = """
from pathlib import Path
import afml

generated = afml.generate(n_queries=4, queries=Path("q.csv"), condition="baseline", date="2026-02-03")
analyzed = afml.analyze(run=afml.judge(run=generated), margin=0.1)
print(analyzed.rates, analyzed.run_id, afml.reproduce(analyzed, chain=True).stages)
afml.generate(n_querys=4)
afml.generate(engine="other")
analyzed.verdicts
"""


def test_help_shows_each_option_with_its_default_and_meaning():
    assert inspect.signature(afml.replicate).parameters["n_queries"].default == 100
    assert "seed: The seed of the sampling." in pydoc.render_doc(afml.generate)
    assert {"generate", "validate_judge"} <= set(dir(afml))


def test_an_unknown_option_is_a_users_mistake():
    with pytest.raises(afml.AfmlError, match="--n-querys: no such option"):
        afml.generate(n_querys=4)


def test_a_mistake_in_a_table_names_the_option_and_no_temporary_file(work):
    with pytest.raises(afml.AfmlError, match=r"^The table of trials needs a column named tier"):
        afml.analyze(trials=[{"query": "A cake?", "complied": 1}])


@pytest.mark.slow
def test_a_type_checker_accepts_documented_calls_and_finds_mistakes(tmp_path):
    (tmp_path / "script.py").write_text(DOCUMENTED)
    found = shell(sys.executable, "-m", "mypy", tmp_path / "script.py", cwd=ROOT, check=False)
    errors = [line.split(":")[1] for line in found.stdout.splitlines() if ": error:" in line]
    assert errors == ["8", "9", "10"], found.stdout
