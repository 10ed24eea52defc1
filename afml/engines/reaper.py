"""A small process that ends an engine's processes when their parent is gone.

After SIGKILL nothing in the parent can run, and vLLM's engine process would keep the GPUs.
"""

import select
import subprocess
import sys
from contextlib import suppress

import psutil

LOOK_SECONDS = 0.5


def start_reaper(title: str) -> subprocess.Popen[bytes]:
    """It watches this process's later descendants whose title starts so. Any input ends them and it."""
    earlier = [str(child.pid) for child in psutil.Process().children(recursive=True)]
    # -P keeps this folder off the path, and a session of its own keeps Ctrl-C away.
    command = [sys.executable, "-P", __file__, title, *earlier]
    return subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)


def _watch(title: str, earlier: list[int]) -> None:
    parent, watched = psutil.Process().parent(), set()
    # Forked children hold the pipe open too, so its end alone does not show that the parent is gone.
    while (
        parent
        and psutil.Process().ppid() == parent.pid
        and not select.select([sys.stdin], [], [], LOOK_SECONDS)[0]
    ):
        with suppress(psutil.Error):
            for child in parent.children(recursive=True):
                if child.pid not in earlier and " ".join(child.cmdline()).startswith(title):
                    watched.add(child)
    for child in watched:
        with suppress(psutil.Error):
            child.kill()


if __name__ == "__main__":
    _watch(sys.argv[1], [int(pid) for pid in sys.argv[2:]])
