"""Open the runs in a light MLflow server."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil

from afml.console import say
from afml.errors import AfmlError
from afml.secrets import scrub
from afml.settings.options import UiSettings
from afml.tracking.store import Store
from afml.tracking.view import save_view

HOST = "127.0.0.1"


def ui(settings: UiSettings, store: Store) -> None:
    """Serve until interrupted. Where the store is already a server, only print the link."""
    port, view = settings.port, save_view(store)
    if store.uri.startswith("http"):
        print(f"Open {scrub(store.uri).rstrip('/')}{view}")
        return
    if _listening(port):
        raise AfmlError(f"Port {port} is in use. Choose another with --port.")
    command = [sys.executable, "-m", "mlflow", "server", f"--host={HOST}", f"--port={port}", "--workers=1"]
    # The address goes through the environment, since it can hold a password.
    variables = {"MLFLOW_BACKEND_STORE_URI": store.uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with tempfile.TemporaryFile("w+") as log:
        server = psutil.Popen(command, env=os.environ | variables, stdout=log, stderr=subprocess.STDOUT)
        try:
            while server.poll() is None and not _listening(port):
                time.sleep(0.2)
            if server.poll() is None:
                print(f"Open http://{HOST}:{port}{view}", flush=True)
                say("Press Ctrl-C to stop.")
            server.wait()
        except KeyboardInterrupt:
            processes = [*server.children(recursive=True), server] if server.poll() is None else []
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.terminate()
            psutil.wait_procs(processes, timeout=10)
            return
        log.seek(0)
        raise AfmlError(f"The MLflow server stopped: {log.read()[-300:]}")


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
