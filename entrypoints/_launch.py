"""What it takes to run an afml command under `mlflow run`."""

import os
import sys
from pathlib import Path

import psutil

# The checkout's code must be what runs, even where a cached environment holds an older afml.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from afml.cli import main  # noqa: E402
from afml.cli.commands import group  # noqa: E402
from afml.console import say  # noqa: E402
from afml.secrets import scrub  # noqa: E402


def launch(command: str) -> None:
    if run_id := os.environ.get("MLFLOW_RUN_ID"):
        # Paths mean the caller's folder. MLflow starts this in the project's, which may be temporary.
        parents = psutil.Process().parents()
        os.chdir(next(parent for parent in parents if parent.environ().get("MLFLOW_RUN_ID") != run_id).cwd())
    arguments = sys.argv[1:]
    if any(scrub(argument) != argument for argument in arguments):
        say(
            "Warning: MLflow has logged a -P value that may hold a key. Give keys in the environment instead."
        )
    # MLproject can only pass a flag as --name=value.
    for flag in (
        option.opts[0] for option in group.commands[command].params if getattr(option, "is_flag", False)
    ):
        spelt = {f"{flag}=true": [flag], f"{flag}=false": []}
        arguments = [word for argument in arguments for word in spelt.get(argument.lower(), [argument])]
    main([command, *arguments])
