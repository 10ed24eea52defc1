import os
import shutil
import ssl
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings
from mock_service import MODEL, MockService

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
    folder = tmp_path_factory.mktemp("empty")
    subprocess.run(
        [sys.executable, "-c", "import mlflow; mlflow.search_experiments()"], cwd=folder, check=True
    )
    return folder / "mlflow.db"


@pytest.fixture
def work(tmp_path, empty_store, monkeypatch):
    """A current folder with a store and a journal folder of its own."""
    shutil.copy(empty_store, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "test")
    monkeypatch.setenv("AFML_STATE_DIR", str(tmp_path / "state"))
    return tmp_path


@pytest.fixture(autouse=True)
def small_figures(request, monkeypatch):
    """Drawing is most of a small analysis's time. The tests of the report, and any subprocess, still draw."""

    def save(figure, folder, name):
        folder.mkdir(parents=True, exist_ok=True)
        for kind in ("pdf", "png"):
            (folder / f"{name}.{kind}").write_text(f"{len(figure.artists)} artists")
        return folder / f"{name}.png"

    looks_at_figures = "drawn" in request.fixturenames or request.module.__name__ == "test_ui"
    if "work" in request.fixturenames and not looks_at_figures:
        monkeypatch.setattr("afml.report.pages.html.save", save)


@pytest.fixture
def client(work):
    import mlflow

    return mlflow.MlflowClient()


@pytest.fixture(scope="session")
def loaded_once():
    """Reading the same certificates and tokenizer is a quarter of each command on the mock."""
    from transformers import AutoTokenizer

    load = AutoTokenizer.from_pretrained
    cached = cache(load)

    def from_pretrained(name, **options):
        return (cached if name == MODEL else load)(name, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(AutoTokenizer, "from_pretrained", from_pretrained)
        patch.setattr(ssl, "create_default_context", cache(ssl.create_default_context))
        yield


@pytest.fixture
def service(loaded_once):
    mock = MockService()
    yield mock
    mock.stop()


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
