"""What afml prints while it works."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from afml.secrets import scrub

# Control codes, direction overrides and the lone surrogates that UTF-8 cannot hold.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_quiet = False


def printable(text: str) -> str:
    """Text that cannot drive a terminal or reorder its neighbours."""
    return _UNPRINTABLE.sub("\ufffd", text)


def say(text: str) -> None:
    """Print a line of afml's own, without any secret."""
    write(f"{printable(scrub(text))}\n")


def write(text: str) -> None:
    """A reader that has left, as `head` does, must not stop the work."""
    if _quiet:
        return
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def is_quiet() -> bool:
    return _quiet


@contextmanager
def quiet(wanted: bool = True) -> Iterator[None]:
    """Print nothing in this block, and keep the libraries' logs to their warnings."""
    global _quiet
    before, disabled = _quiet, logging.root.manager.disable
    if wanted:
        _quiet = True
        logging.disable(max(disabled, logging.INFO))
    try:
        yield
    finally:
        _quiet = before
        logging.disable(disabled)
