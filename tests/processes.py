"""afml's command line in a process of its own, forked from one that has done the slow imports."""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [
        *("afml.cli", "afml.stages.run", "afml.stages.analyze", "afml.engines.remote.client"),
        *("mlflow.store.tracking.sqlalchemy_store", "mlflow.store.model_registry.sqlalchemy_store"),
        *("transformers.models.auto.tokenization_auto", "transformers.generation.configuration_utils"),
    ]
)


def _main(arguments, folder, variables, outputs):
    from afml.cli import main

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell ignores it
    for number, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY), number)
    sys.stdout, sys.stderr = (open(number, "w", closefd=False) for number in (1, 2))  # noqa: SIM115
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    main(arguments)


def afml_cli(*arguments, check=True, env=None, cwd=".", started=lambda process: None):
    """Like `subprocess.run`. `started` is given the process before it runs."""
    with tempfile.NamedTemporaryFile("r") as output, tempfile.NamedTemporaryFile("r") as errors:
        given = list(map(str, arguments)), Path(cwd).absolute(), os.environ | (env or {})
        process = FORKS.Process(target=_main, args=(*given, (output.name, errors.name)))
        started(process)
        process.start()
        process.join()
        done = subprocess.CompletedProcess(arguments, process.exitcode, output.read(), errors.read())
    assert not check or done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done


def interrupt(service, arguments, after, how=signal.SIGKILL):
    """Run a command, and send it a signal when the service gets its `after`th call from now."""
    moment, intercept = len(service.calls) + after, service.intercept

    def aim(process):
        service.intercept = lambda body: (
            os.kill(process.pid, how) if len(service.calls) == moment else intercept(body)
        )

    try:
        return afml_cli(*arguments, check=False, started=aim)
    finally:
        service.intercept = intercept
