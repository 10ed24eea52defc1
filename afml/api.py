"""Each command as a Python function, with its options as keywords."""

import datetime
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from inspect import Parameter, Signature, formatannotation
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any, get_type_hints

import afml.console as console
from afml.errors import AfmlError
from afml.settings.commands import COMMANDS, Command
from afml.settings.options import OF_A_MODEL
from afml.settings.values import (
    GIVEN_IN_PYTHON,
    Address,
    Arguments,
    Models,
    Names,
    Numbers,
    Prices,
    Reference,
    Variable,
    is_blank,
    is_collection,
)

# What callers may pass for an option, where that is more than the type that it ends up with.
ACCEPTED: dict[Any, str] = {
    Reference: "str | PathLike[str] | StoredRun",
    Reference | None: "str | PathLike[str] | StoredRun | None",
    Names: "str | StoredRun | Sequence[str | PathLike[str] | StoredRun]",
    Numbers: "int | str | Sequence[int]",
    Prices: "str | Sequence[float]",
    Arguments: "str | dict[str, Any]",
    Models: "str | Sequence[str | dict[str, Any]]",
    Variable | None: "str | None",
    Address | None: "str | None",
    datetime.date | None: "datetime.date | str | None",
}


TABLES = ("queries", "trials", "labels")
"""These options take a DataFrame or a list in place of a file."""


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """By default, Python searches the libraries' many objects for garbage again and again."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@_collecting_seldom()
def execute(name: str, options: dict[str, Any]) -> Any:
    """Import a command's module only now, since MLflow and torch take seconds."""
    command = COMMANDS[name]
    given = {option: value for option, value in options.items() if not is_blank(value)}
    if "config" in given and "config" in command.settings.model_fields:
        with_config = resolve_name("afml.files.config:with_config")
        given = with_config(given, command.settings.model_fields, OF_A_MODEL)
    settings = command.settings.of(given)
    module = (command.runs_as or name).replace("-", "_")
    stage = resolve_name(f"afml.stages.{module}:{module}")
    store = resolve_name("afml.tracking.store:Store")(name)
    return resolve_name("afml.tracking.run:with_description")(stage, settings, store)


def load(run: Any) -> Any:
    """A run by its id, or a result folder, which needs no store. It is what the run's command returned."""
    return resolve_name("afml.runs.results:load")(str(Path(getattr(run, "run_id", run)).expanduser()))


def _as_files(options: dict[str, Any], folder: Path) -> dict[str, Path]:
    """Tables in memory take the same way in as files, with the same checks."""
    files = {}
    for name in TABLES:
        table = options.get(name)
        if is_collection(table):
            files[name] = folder / f"{name}.jsonl"
            resolve_name("afml.files.jsonl:write_given")(table, files[name])
    return files


@cache
def function(name: str) -> Callable[..., Any]:
    command = COMMANDS[name]
    parameters = signature(command)

    def call(*positional: Any, quiet: bool = False, **options: Any) -> Any:
        given = parameters.bind_partial(*positional).arguments
        with TemporaryDirectory(prefix=GIVEN_IN_PYTHON) as folder, console.quiet(quiet):
            options = dict(**given, **options)
            files = _as_files(options, Path(folder))
            try:
                return execute(name, options | files)
            except AfmlError as error:
                for option, file in files.items():  # the caller knows nothing of these files
                    error.args = (str(error).replace(str(file), f"The table of {option}"),)
                raise

    described = [f"{option}: {field.description}" for option, field in command.settings.model_fields.items()]
    call.__doc__ = "\n".join([command.summary, "", *described, "quiet: Print nothing."])
    call.__name__ = call.__qualname__ = name.replace("-", "_")
    call.__module__ = "afml"
    call.__signature__ = parameters  # type: ignore[attr-defined]
    return call


def signature(command: Command) -> Signature:
    types = get_type_hints(command.settings, include_extras=True)
    parameters = [
        Parameter(
            name,
            Parameter.POSITIONAL_OR_KEYWORD if name == command.positional else Parameter.KEYWORD_ONLY,
            default=Parameter.empty if field.is_required() else field.default,
            annotation=_annotation(name, types[name]),
        )
        for name, field in command.settings.model_fields.items()
    ]
    parameters.append(Parameter("quiet", Parameter.KEYWORD_ONLY, default=False, annotation="bool"))
    parameters.sort(key=lambda parameter: parameter.kind)
    return Signature(parameters, return_annotation=command.returns)


def _annotation(name: str, kind: Any) -> str:
    accepted = ACCEPTED.get(kind) or formatannotation(kind)
    return f"{accepted} | DataFrame | Sequence[Any]" if name in TABLES else accepted
