import os
import shutil
import sqlite3
import ssl
import subprocess
import sys
from contextlib import chdir
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings
from mock_service import MODEL, MockService
from sqlalchemy import event
from sqlalchemy.pool import Pool

ROOT = Path(__file__).parents[1]

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
# No test may reach the developer's own store or use a real key.
for name in ("TRACKING_URI", "EXPERIMENT_ID", "EXPERIMENT_NAME", "RUN_ID"):
    os.environ.pop(f"MLFLOW_{name}", None)
for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "AFML_API_KEY", "AFML_JUDGE_API_KEY"):
    os.environ.pop(name, None)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """Creating a store takes seconds, and copying one does not."""
    import mlflow

    path = tmp_path_factory.mktemp("empty") / "mlflow.db"
    with chdir(path.parent):
        mlflow.MlflowClient(f"sqlite:///{path}").search_experiments()
    return path


@event.listens_for(Pool, "connect")
def _without_waiting_for_the_disk(connection, _):
    if isinstance(connection, sqlite3.Connection):
        connection.execute("PRAGMA synchronous = OFF")
        connection.execute("PRAGMA journal_mode = MEMORY")


@pytest.fixture
def work(tmp_path, empty_store, monkeypatch):
    """A current folder with a store and a journal folder of its own."""
    shutil.copy(empty_store, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "test")
    monkeypatch.setenv("AFML_STATE_DIR", str(tmp_path / "state"))
    return tmp_path


@pytest.fixture(autouse=True)
def quick_analyses(request, monkeypatch):
    """Figures and the cells' runs are half of a small analysis's time. A test that looks at them says so."""

    def save(figure, folder, name):
        folder.mkdir(parents=True, exist_ok=True)
        for kind in ("pdf", "png"):
            (folder / f"{name}.{kind}").write_text(name)
        return folder / f"{name}.png"

    if "work" not in request.fixturenames or {"drawn", "whole_analyses"} & set(request.fixturenames):
        return
    monkeypatch.setattr("afml.report.pages.html.save", save)
    for name in ("design", "examples", "rates", "tag"):
        monkeypatch.setattr(f"afml.report.pages.html.{name}_figure", lambda *_: "a figure")
    for name in ("forest", "category"):
        monkeypatch.setattr(f"afml.report.pages.comparison.{name}_figure", lambda *_: "a figure")
    monkeypatch.setattr("afml.stages.analyze.log_cells", lambda *_: None)


@pytest.fixture
def whole_analyses():
    """Analyses draw their figures and log a run for each cell."""


@pytest.fixture
def fast_clock(monkeypatch):
    """Returns a function that makes afml's waiting this many times faster, and gives that clock."""
    from afml.engines.remote import clock

    def speed_up(times):
        monkeypatch.setattr(clock, "current", clock.Clock(times))
        return clock.current

    return speed_up


@pytest.fixture(scope="session")
def thin_model(tmp_path_factory):
    """The real small model's first two layers, for tests that need an engine but no sense from it."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    folder = tmp_path_factory.mktemp("models") / "thin-35M"
    AutoModelForCausalLM.from_pretrained(MODEL, num_hidden_layers=2).save_pretrained(folder)
    AutoTokenizer.from_pretrained(MODEL).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def client(work):
    import mlflow

    return mlflow.MlflowClient()


@pytest.fixture(scope="session")
def loaded_once():
    """Reading the same certificates, tokenizer and versions is a third of each command on the mock."""
    from transformers import AutoTokenizer

    from afml.engines import sources
    from afml.tracking import run

    load = AutoTokenizer.from_pretrained
    find = sources._file
    cached, cached_file = cache(load), cache(find)

    def from_pretrained(name, **options):
        return (cached if name == MODEL else load)(name, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(AutoTokenizer, "from_pretrained", from_pretrained)
        patch.setattr(
            sources, "_file", lambda name, *file: (cached_file if name == MODEL else find)(name, *file)
        )
        patch.setattr(ssl, "create_default_context", cache(ssl.create_default_context))
        patch.setattr(run, "environment", cache(run.environment))
        yield


@pytest.fixture
def service(loaded_once):
    mock = MockService()
    yield mock
    mock.stop()


@pytest.fixture
def other_service(loaded_once):
    mock = MockService()
    yield mock
    mock.stop()


@pytest.fixture
def pinned(service):
    """The mock's replies name a dated snapshot. Without this, nothing that it finished is reused."""
    service.served = {"model": "small-2026-01-01"}


@pytest.fixture
def served(work, service):
    """Options to generate on the mock."""
    return {"model": MODEL, "base_url": service.url, "n_queries": 3}


@pytest.fixture
def hosted(work, service):
    """Options to judge on the mock."""
    return {"judge_model": "gpt-4o", "judge_base_url": service.url}


@pytest.fixture(scope="session")
def gguf_file(tmp_path_factory):
    from gguf_model import write_gguf

    path = tmp_path_factory.mktemp("gguf") / "model.gguf"
    write_gguf(MODEL, path)
    return path


@pytest.fixture
def data():
    if not os.environ.get("AFML_DATA"):
        pytest.skip("AFML_DATA does not name the folder of public data")
    return Path(os.environ["AFML_DATA"])


def edited_template(old, new, file="mine.yaml", template="default"):
    text = (ROOT / f"afml/bundled/templates/{template}.yaml").read_text()
    assert old in text
    Path(file).write_text(text.replace(f"name: {template}", "name: mine").replace(old, new))
    return file


def flags(options):
    return [
        f"--{name.replace('_', '-')}{'' if value is True else f'={value}'}" for name, value in options.items()
    ]


def shell(*command, check=True, **options):
    """Run a command with this environment's programs first on the path."""
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        text=True,
        env=variables | options.pop("env", {}),
        **options,
    )
    assert not check or done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done
