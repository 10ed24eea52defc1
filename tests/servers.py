"""Starting and stopping server processes on loopback."""

import os
import socket
import sys
import time
from contextlib import contextmanager, suppress
from urllib.request import urlopen

import psutil


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def server(arguments, port, log, program=sys.executable, health="/health", **options):
    """A program that serves on loopback, until the block ends."""
    with log.open("w") as output:
        process = psutil.Popen([program, *map(str, arguments)], stdout=output, stderr=output, **options)
    try:
        deadline = time.monotonic() + 400
        while True:
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-3000:]
            with suppress(OSError), urlopen(f"http://127.0.0.1:{port}{health}", timeout=5):
                break
            time.sleep(0.5)
        yield process
    finally:
        kill_tree(process)


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


def mlflow_server(folder, port):
    """A server that proxies artifacts, so that clients share no files with it."""
    folder.mkdir(exist_ok=True)
    arguments = ["-m", "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", "1"]
    variables = {k: v for k, v in os.environ.items() if k != "MLFLOW_TRACKING_URI"}
    return server(
        arguments,
        port,
        folder / "log",
        cwd=folder,
        env=variables | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
    )
