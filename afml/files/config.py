"""A command's options, read from a YAML file."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml

from afml.errors import AfmlError
from afml.files.documents import read_text, read_yaml

FORMAT = "1"
FILES = ("queries", "template", "templates", "chat_template", "judge_prompt", "scratchpad_prompts")
ARGUMENTS = ("engine_args", "judge_engine_args")


class _Typed(yaml.SafeLoader):
    """Numbers as they are usually written, and no dates. PyYAML alone reads 5e-2 as text and 1:30 as 90."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":bool", ":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


for tag, pattern in [("int", r"(0|[1-9][\d_]*)"), ("float", r"(?!0\d)(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")]:
    _Typed.add_implicit_resolver(
        f"tag:yaml.org,2002:{tag}", re.compile(f"[-+]?{pattern}$"), list("-+.0123456789")
    )


def with_config(given: dict[str, Any], known: Collection[str], of_a_model: Collection[str]) -> dict[str, Any]:
    """The options of the file that `given` names, with the given ones over them."""
    path = Path(given["config"]).expanduser()
    if not path.is_file():
        raise AfmlError(f"--config {path} is not a file.")
    text = read_text(str(path))
    as_text, _ = read_yaml(text, str(path))
    if as_text.pop("format", FORMAT) != FORMAT:
        raise AfmlError(f"{path} has another format than {FORMAT}. Upgrade afml.")
    try:
        typed = yaml.load(text, _Typed)
    except (yaml.YAMLError, ValueError) as error:
        raise AfmlError(f"{path} is not valid YAML: {' '.join(str(error).split())[:200]}.") from None

    options = _options(as_text, typed, set(known) - {"config"}, path)
    if "model" in given:
        options.pop("models", None)
    for name in ("template", "seed"):
        if name in given:
            options.pop(f"{name}s", None)
    if isinstance(options.get("models"), list):
        for number, (entry, its_typed) in enumerate(zip(options["models"], typed["models"], strict=True)):
            if isinstance(entry, dict):
                own = _options(entry, its_typed, of_a_model, path)
                options["models"][number] = {name: value for name, value in own.items() if name not in given}
    return options | given


def _options(as_text: dict[str, Any], typed: Any, known: Collection[str], path: Path) -> dict[str, Any]:
    """Values stay text, as on a command line, or `off` would be false. Only a request's fields need types."""
    options = {}
    for key, value in as_text.items():
        name = key.replace("-", "_")
        if name not in known or name in options:
            raise AfmlError(f"{path}: {key} is not an option here, or is given twice. See --help.")
        if name in ARGUMENTS or typed[key] is None:
            value = typed[key]
        elif name in FILES:
            value = (
                [_beside(path, each) for each in value] if isinstance(value, list) else _beside(path, value)
            )
        options[name] = value
    return options


def _beside(config: Path, reference: Any) -> Any:
    """A file that lies beside the config is meant, wherever the command runs."""
    return str(config.parent / reference) if (config.parent / str(reference)).is_file() else reference
