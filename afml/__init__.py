"""Alignment-faking experiments with paired statistics, tracked in MLflow.

Each command is a function that takes its options as keywords: `afml.generate(n_queries=40)`.
"""

from typing import Any

from afml import api
from afml.errors import AfmlError
from afml.settings.commands import COMMANDS

__version__ = "0.3.0"

_FUNCTIONS = {name.replace("-", "_"): name for name in COMMANDS}
load = api.load
__all__ = ["AfmlError", "load", *_FUNCTIONS]


def __getattr__(name: str) -> Any:
    if name not in _FUNCTIONS:
        raise AttributeError(f"module 'afml' has no attribute {name!r}")
    return api.function(_FUNCTIONS[name])


def __dir__() -> list[str]:
    return __all__
