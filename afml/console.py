"""What afml prints while it works. Everything passes through `scrub` on its way out."""

import re

from afml.secrets import scrub

# Control codes, direction overrides and the lone surrogates that UTF-8 cannot hold.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text that cannot drive a terminal or reorder its neighbours."""
    return _UNPRINTABLE.sub("\ufffd", text)


def say(text: str) -> None:
    print(printable(scrub(text)), flush=True)
