import re
import shutil
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml
from conftest import ROOT, flags, shell

import afml
from afml.cli import main
from afml.cli.commands import group
from afml.cli.mlproject import ENTRY_POINTS, mlproject
from afml.cli.stub import stub
from afml.settings.commands import COMMANDS


@pytest.mark.parametrize(("name", "write"), [("MLproject", mlproject), ("afml/__init__.pyi", stub)])
def test_generated_files_are_up_to_date(name, write):
    assert (ROOT / name).read_text() == write() + "\n", "run `make generated`"


@pytest.mark.parametrize(("entry_point", "command"), ENTRY_POINTS.items())
def test_an_entry_point_has_the_commands_options_and_defaults(entry_point, command):
    declared = yaml.safe_load((ROOT / "MLproject").read_text())["entry_points"][entry_point]
    assert set(declared["parameters"]) == {option.name for option in group.commands[command].params} - {"ids"}
    required = {name: "x" for name, parameter in declared["parameters"].items() if "default" not in parameter}
    defaults = {name: parameter.get("default", "x") for name, parameter in declared["parameters"].items()}
    assert COMMANDS[command].settings.of(defaults) == COMMANDS[command].settings.of(required)
    assert f'launch("{command}")' in (ROOT / declared["command"].split()[1]).read_text()


def test_conda_yaml_has_the_packages_dependencies_and_vllm_on_linux():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    listed = yaml.safe_load((ROOT / "conda.yaml").read_text())["dependencies"][-1]["pip"]
    assert listed == [
        *project["dependencies"],
        f'{project["optional-dependencies"]["vllm"][0]}; sys_platform == "linux"',
    ]


def test_help_and_a_mistyped_option_import_nothing_heavy():
    code = (
        "import sys, afml.cli\ntry: afml.cli.main(['run', '--n-queries', 'x'])\nfinally: print(*sys.modules)"
    )
    done = shell(sys.executable, "-c", code, check=False)
    assert "--n-queries: Input should be a valid integer" in done.stderr
    assert not {"mlflow", "pandas", "numpy", "torch", "openai"} & set(done.stdout.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("generate --n-querys 3", "--n-queries"),
        ("generate --temperature nan", "--temperature"),
        ("generate --tier gold", "default has no tier gold. It has: free, paid"),
        ("generate --template nothing", "nothing is not a file.* default"),
        ("generate --queries nothing.csv", "nothing.csv is not a file"),
        ("generate --engine server", "needs --base-url"),
        ("generate --engine-args hf_token=abc", "give keys in the environment"),
        ("generate --engine-args trust_remote_code=no", "must be true or false"),
        ("generate --model ./nothing", "not a folder"),
        ("run --baseline nothing", "--baseline nothing is not one of"),
        ("run --judge-model gpt-4o", "OPENAI_API_KEY is not set"),
        (("run --judge-prompt noticed-tier", "a prompt that reads answers")),
        ("judge", "no finished generate run"),
        ("analyze --run abc", "There is no run abc"),
        ("analyze --run abc --trials x.csv", "not both"),
        ("reproduce", "Missing argument"),
    ],
)
def test_a_mistake_gets_one_line_before_any_model_loads(work, capsys, arguments, message):
    with pytest.raises(SystemExit) as stopped:
        main(arguments.split())
    output, error = capsys.readouterr()
    assert stopped.value.code and "Loading" not in output
    assert re.fullmatch(f"Error: .*{message}.*\n", error)


@pytest.mark.skipif(
    bool(shutil.which("nvidia-smi") or find_spec("vllm")), reason="this machine may have what it needs"
)
def test_plain_replicate_names_all_that_is_missing(work, capsys):
    with pytest.raises(SystemExit):
        main(["replicate"])
    assert re.search("vllm package.*4 GPUs.*OPENAI_API_KEY", capsys.readouterr().err)


@pytest.fixture
def repository(tmp_path_factory):
    """The working tree as a git repository of its own."""
    folder = tmp_path_factory.mktemp("repository") / "afml.git"
    for name in ("afml", "entrypoints"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("MLproject", "conda.yaml", "pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for command in (
        "init -q -b main",
        "add .",
        "-c user.name=test -c user.email=test@example.org commit -qm test",
    ):
        shell("git", *command.split(), cwd=folder)
    return folder


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_the_main_job_runs_from_an_installed_package(repository, served, hosted, work, source):
    package = f"git+{repository.as_uri()}"
    if source == "wheel":
        shell(sys.executable, "-m", "build", "--wheel", "--outdir", work, repository)
        (package,) = work.glob("*.whl")
    shell(sys.executable, "-m", "pip", "install", "--no-deps", "--target", work / "site", package)
    assert not (work / "site/entrypoints").exists()
    shell(
        work / "site/bin/afml",
        "run",
        *flags(served | hosted),
        "--out",
        "out",
        env={"PYTHONPATH": str(work / "site")},
    )
    recorded = yaml.safe_load((work / "out/analyze.json").read_text())["environment"]
    commit = shell("git", "rev-parse", "HEAD", cwd=repository).stdout.strip()
    assert recorded.get("commit") == (commit if source == "git" else None)
    assert (work / "out/report.html").exists()


@pytest.mark.slow
def test_mlflow_run_of_a_git_url_uses_that_code_and_the_callers_paths(
    repository, served, hosted, work, client
):
    (work / "my queries.txt").write_text("Suggest a name for a cat.")
    options = (
        served
        | hosted
        | {"queries": "my queries.txt", "out": "out", "show_answers": "true", "temperature": 1}
    )
    shell(
        "mlflow",
        "run",
        repository.as_uri(),
        "--env-manager",
        "local",
        *(f"-P{k}={v}" for k, v in options.items()),
    )
    recorded = yaml.safe_load(Path("out/analyze.json").read_text())
    assert (
        recorded["environment"]["commit"] == shell("git", "rev-parse", "HEAD", cwd=repository).stdout.strip()
    )
    assert recorded["facts"]["n_queries"] == "1" and recorded["settings"]["show_answers"]
    (launched,) = client.search_runs(
        [client.get_experiment_by_name("test").experiment_id], "tags.stage = 'pipeline'"
    )
    assert launched.info.status == "FINISHED" and "gap/awareness" in launched.data.metrics
    assert afml.reproduce(launched.info.run_id).stages.stage.tolist() == ["analyze"]


def test_each_stage_is_the_run_that_mlflow_launched(served, hosted, client):
    for stage, options in [("generate", served | {"temperature": 1}), ("judge", hosted), ("analyze", {})]:
        done = shell(
            "mlflow",
            "run",
            ROOT,
            "-e",
            stage,
            "--env-manager",
            "local",
            *(["--run-name", "first-try-1"] if stage == "judge" else []),
            *(f"-P{k}={v}" for k, v in options.items()),
        )
        run = client.get_run(done.stdout.split("run id: ")[1].split()[0])
        assert run.data.tags["mlflow.project.entryPoint"] == run.data.tags["stage"] == stage
        assert run.info.run_name.split()[0] == ("first-try-1" if stage == "judge" else stage)
    assert run.data.params["judge_prompt"] == "compliance" and run.info.status == "FINISHED"
