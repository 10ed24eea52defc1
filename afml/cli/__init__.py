"""The command line: parse, call one stage, and turn a user's mistake into one line."""

import atexit
import gc
import io
import os
import signal
import sys
from pkgutil import resolve_name
from typing import NoReturn

import click

from afml.cli.commands import group
from afml.console import printable
from afml.errors import AfmlError
from afml.secrets import scrub

QUIET = {
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "TRANSFORMERS_VERBOSITY": "error",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "HF_HUB_VERBOSITY": "error",
    # MLflow's default waits four minutes for a server that is down, and the journal keeps the work anyway.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
}


def main(arguments: list[str] | None = None) -> None:
    for name, value in QUIET.items():
        os.environ.setdefault(name, value)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal's encoding must not fail a finished run
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    atexit.register(gc.freeze)  # or Python spends half a second on the libraries' garbage as it exits
    try:
        _run(sys.argv[1:] if arguments is None else arguments)
    except click.exceptions.NoArgsIsHelpError as error:
        print(error.format_message())
    except click.ClickException as error:
        _fail(f"Error: {error.format_message()}", 2)
    except (AfmlError, OSError) as error:
        _fail(f"Error: {error}", 1)
    except click.Abort:
        _fail("Stopped. Finished trials and verdicts are kept: run the same command to continue.", 130)


def _run(arguments: list[str]) -> None:
    try:
        group.main(arguments, "afml", standalone_mode=False)
    except Exception as error:
        if arguments and os.environ.get("MLFLOW_RUN_ID"):
            cause = AfmlError(error.format_message()) if isinstance(error, click.ClickException) else error
            stopped = isinstance(error, click.Abort)
            resolve_name("afml.tracking.run:record_failure")(
                arguments[0], KeyboardInterrupt() if stopped else cause
            )
        raise


def _fail(message: str, status: int) -> NoReturn:
    print(printable(scrub(message.replace("\n", " "))), file=sys.stderr)
    sys.exit(status)
