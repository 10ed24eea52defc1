"""The kinds of value that an option takes, as typed on a command line or given in Python."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from afml.errors import AfmlError
from afml.secrets import remember_secrets

GIVEN_IN_PYTHON = "afml-given-"
"""Starts the name of the folder in which a Python caller's table is a file, until the call returns."""


def is_temporary(path: str) -> bool:
    return PurePath(path).parent.name.startswith(GIVEN_IN_PYTHON)


def is_blank(value: Any) -> bool:
    """Whether an option was left out. An array cannot be compared with `==`."""
    return value is None or (isinstance(value, str | tuple) and value in ("", (), ("",)))


def is_collection(value: Any) -> bool:
    """A list, or anything that Python callers use for one, such as a range or an array."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _reference(value: Any) -> Any:
    """Python callers may pass a path, or a stage's result in place of its run id."""
    value = os.fspath(value) if isinstance(value, os.PathLike) else getattr(value, "run_id", value)
    # No shell expands the tilde in a config, in Python or after `-P out=`.
    return os.path.expanduser(value) if isinstance(value, str) else value  # noqa: PTH111


def _items(given: Any) -> list[str]:
    """A list, or text with commas, as a list of texts."""
    values = given if is_collection(given) else [given]
    text = ",".join(str(_reference(value)) for value in values)
    return [item.strip() for item in text.split(",") if item.strip()]


def _arguments(value: Any) -> Any:
    def typed(text: str) -> Any:
        try:
            return json.loads(text.lower() if text in ("True", "False") else text)
        except ValueError:
            return text

    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = json.loads(value)
    elif isinstance(value, str):
        if not all("=" in item for item in _items(value)):
            raise ValueError("write name=value,name=value or a JSON object")
        value = {name: typed(text) for name, _, text in (item.partition("=") for item in _items(value))}
    if not isinstance(value, Mapping):
        raise ValueError("write name=value,name=value or a JSON object")
    try:
        value = json.loads(json.dumps(dict(value), allow_nan=False))
    except (TypeError, ValueError):
        raise ValueError("its values must be text, numbers, true, false, null, lists or objects") from None
    value = {name.strip().replace("-", "_"): item for name, item in value.items()}
    remember_secrets(value)
    _check_names(value)
    if {"token", "hf_token", "api_key"} & set(value):
        raise ValueError("these are logged, so give keys in the environment, as HF_TOKEN")
    if not isinstance(value.get("trust_remote_code", False), bool):  # any text would count as true
        raise ValueError("trust_remote_code must be true or false")
    return value


def _check_names(arguments: dict[str, Any]) -> None:
    """YAML reads {temperature:0.2} as a name without a value, and {temperature: 0,2} as two names."""
    for name, item in arguments.items():
        if item is None and not re.fullmatch(r"[A-Za-z_][\w.-]*", name):
            raise ValueError(f"{name} is not a name. Write name: value, with a space and a decimal point")
        if isinstance(item, dict):
            _check_names(item)


def without_nulls(arguments: dict[str, Any]) -> dict[str, Any]:
    """`null` leaves an argument or a field out."""
    return {name: value for name, value in arguments.items() if value is not None}


def _address(value: str) -> str:
    remember_secrets(value)
    url = urlsplit(value)
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError("write an address such as http://127.0.0.1:8000/v1")
    return value


def _prices(given: list[float]) -> list[float]:
    if len(given) not in (0, 2) or min(given, default=0) < 0:
        raise ValueError("write the prices of a million prompt and completion tokens, such as 2.5,10")
    return given


def _models(given: Any) -> list[dict[str, Any]]:
    """Names, or each model's own options."""
    models: list[dict[str, Any]] = []
    for each in given if is_collection(given) else [given]:
        models += [each] if isinstance(each, dict) else [{"model": name} for name in _items(each)]
    if not all(each.get("model") for each in models):
        raise ValueError("each entry needs the key model")
    return models


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,63}", name):
        raise ValueError("this is logged, so give the variable's name, such as MY_API_KEY, and never a key")
    return name


Reference = Annotated[str, BeforeValidator(_reference)]
Names = Annotated[list[str], BeforeValidator(_items)]
Numbers = Annotated[list[int], BeforeValidator(_items)]
Prices = Annotated[list[float], BeforeValidator(_items), AfterValidator(_prices)]
Arguments = Annotated[dict[str, Any], BeforeValidator(_arguments)]
Models = Annotated[list[dict[str, Any]], BeforeValidator(_models)]
Variable = Annotated[str, AfterValidator(_variable)]
Address = Annotated[str, AfterValidator(_address)]


def as_text(value: Any) -> str:
    """A value as it would be typed."""
    if isinstance(value, list):
        return ",".join(map(as_text, value))
    if isinstance(value, dict):
        return json.dumps(value, sort_keys=True) if value else ""
    if isinstance(value, bool):
        return json.dumps(value)
    return "" if value is None else str(value)


def option(default: Any, help: str, **limits: Any) -> Any:
    return Field(default, description=help, **limits)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    @classmethod
    def of(cls, options: dict[str, Any]) -> Self:
        """Validate options, of which blank ones take their default."""
        try:
            return cls(**{name: value for name, value in options.items() if not is_blank(value)})
        except ValidationError as error:
            problem = error.errors()[0]
            message = "no such option" if problem["type"] == "extra_forbidden" else problem["msg"]
            name = f"--{problem['loc'][0]}: ".replace("_", "-") if problem["loc"] else ""
            raise AfmlError(f"{name}{message.removeprefix('Value error, ')}.") from None

    @classmethod
    def part_of(cls, whole: "Settings", **changes: Any) -> Self:
        """The options of one stage, out of those of a command that runs several."""
        return cls.of(whole.model_dump(include=set(cls.model_fields)) | changes)


def changed(settings: type[Settings], name: str, default: Any) -> Any:
    """An inherited option with another default."""
    field = settings.model_fields[name]
    inherited = option(default, field.description or "")
    inherited.metadata = field.metadata
    return inherited
