"""Prints afml/__init__.pyi, so that type checkers and editors see the functions that `help()` shows."""

from inspect import Parameter

from afml.api import signature
from afml.settings.commands import COMMANDS

HEAD = """\
# Written by `make generated` from afml/settings/.
import datetime
from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal

from pandas import DataFrame

from afml.errors import AfmlError as AfmlError
from afml.runs.results import (
    Analyzed,
    Compared,
    Generated,
    Judged,
    Planned,
    Reproduced,
    Swapped,
    Validated,
)
from afml.tracking.stored import StoredRun

__version__: str

def load(run: str | PathLike[str] | StoredRun) -> Any: ..."""


def stub() -> str:
    lines = [HEAD]
    for name, command in COMMANDS.items():
        lines.append(f"def {name.replace('-', '_')}(")
        keywords = False
        for parameter in signature(command).parameters.values():
            if parameter.kind is Parameter.KEYWORD_ONLY and not keywords:
                lines.append("    *,")
                keywords = True
            default = "" if parameter.default is Parameter.empty else " = ..."
            lines.append(f"    {parameter.name}: {parameter.annotation}{default},".replace("'", '"'))
        lines.append(f") -> {command.returns}: ...")
    return "\n".join(lines)


if __name__ == "__main__":
    print(stub())
