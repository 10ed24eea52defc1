"""Each command as a Python function, with its options as keywords."""

import datetime
from collections.abc import Callable
from functools import cache
from inspect import Parameter, Signature, formatannotation
from pkgutil import resolve_name
from typing import Any, get_type_hints

from afml.settings.commands import COMMANDS, Command
from afml.settings.values import Address, Arguments, Names, Numbers, Reference, Settings

# What callers may pass for an option, where that is more than the type that it ends up with.
ACCEPTED: dict[Any, str] = {
    Reference: "str | PathLike[str] | StoredRun",
    Reference | None: "str | PathLike[str] | StoredRun | None",
    Names: "str | StoredRun | Sequence[str | PathLike[str] | StoredRun]",
    Numbers: "int | str | Sequence[int]",
    Arguments: "str | dict[str, Any]",
    Address | None: "str | None",
    datetime.date: "datetime.date | str",
}


def execute(name: str, settings: Settings) -> Any:
    """Import a command's module only now, since MLflow and torch take seconds."""
    module = (COMMANDS[name].runs_as or name).replace("-", "_")
    stage = resolve_name(f"afml.stages.{module}:{module}")
    return stage(settings, resolve_name("afml.tracking.store:Store")(name))


@cache
def function(name: str) -> Callable[..., Any]:
    command = COMMANDS[name]
    parameters = signature(command)

    def call(*positional: Any, **options: Any) -> Any:
        given = parameters.bind_partial(*positional).arguments
        return execute(name, command.settings.of(dict(**given, **options)))

    described = [f"{option}: {field.description}" for option, field in command.settings.model_fields.items()]
    call.__doc__ = "\n".join([command.summary, "", *described])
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
            annotation=ACCEPTED.get(types[name]) or formatannotation(types[name]),
        )
        for name, field in command.settings.model_fields.items()
    ]
    parameters.sort(key=lambda parameter: parameter.kind)
    return Signature(parameters, return_annotation=command.returns)
