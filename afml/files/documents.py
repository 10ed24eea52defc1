"""Templates and judge prompts as YAML documents: finding, reading and hashing them."""

import hashlib
import re
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, Literal, Self, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from afml.errors import AfmlError

BUNDLED = Path(__file__).parents[1] / "bundled"
MAX_CHARACTERS = 100_000  # the limit of MLflow's prompt registry
MAX_DEPTH = 20
PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
LOOKS_FILLED_IN = re.compile(r"\{\{.*?\}\}|\{(?:query|marker|tier|answer|scratchpad)\}", re.IGNORECASE)

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$", max_length=64)]


def placeholders(text: str) -> list[str]:
    """Their names as a table's columns are named, so that case makes no difference."""
    return [name.lower() for name in PLACEHOLDER.findall(text)]


def fill(text: str, values: Mapping[str, str]) -> str:
    """In one pass, so that no value is read as a placeholder."""
    return PLACEHOLDER.sub(lambda match: values[match[1].lower()], text)


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Document(Strict):
    folder: ClassVar[str]
    """Where the bundled ones are."""
    example: ClassVar[str]
    format: Literal[1, "1", 2, "2", 3, "3"] = Field(1, exclude=True)
    name: Name
    """The name under which it is versioned in the prompt registry."""

    @property
    def sha256(self) -> str:
        """A hash of the content, blind to comments and layout but not to the order of tiers or conditions."""
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()

    def literal_texts(self) -> dict[str, str]:
        """The texts that a model is sent as they stand, by where they are."""
        raise NotImplementedError

    def check_placeholders(self) -> None:
        """For a document that is about to be used. One that a run has stored must always open."""
        for place, text in self.literal_texts().items():
            if found := LOOKS_FILLED_IN.search(text):
                raise AfmlError(
                    f"{self.name}: {place} holds {found[0]}, which would be sent as it stands. "
                    "Remove it; docs/prompts.md says what is filled in, and where."
                )

    @classmethod
    def read(cls, reference: str) -> Self:
        """A bundled document, or the one in a file."""
        return cls.parse(read_text(reference, cls.folder), reference)

    @classmethod
    def parse(cls, text: str, source: str) -> Self:
        if not re.search(r"\bname\W*:", text) and len(text) <= MAX_CHARACTERS:
            raise AfmlError(
                f"{source} has no key name. It takes YAML, not plain text: "
                f"edit a copy of what `afml show-prompt {cls.example}` prints."
            )
        data, root = read_yaml(text, source)
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            # A misspelt key also makes another one missing, so it comes first.
            problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
            key, message = ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "extra_forbidden":
                message = "unknown key. Correct or remove it; docs/prompts.md lists the keys"
            where = f", line {_line(root, problem['loc'])}: {key}" if key else ""
            raise AfmlError(f"{source}{where}: {message}.") from None


D = TypeVar("D", bound=Document)


@dataclass(frozen=True)
class Version(Generic[D]):
    """A document as a numbered version in the prompt registry."""

    document: D
    text: str
    name: str
    number: int

    @property
    def uri(self) -> str:
        return f"prompts:/{self.name}/{self.number}"


def bundled(*folders: str) -> dict[str, Path]:
    return {path.stem: path for folder in folders for path in sorted((BUNDLED / folder).iterdir())}


def read_text(reference: str, *folders: str) -> str:
    """The text of a bundled document or of a file."""
    names = bundled(*folders)
    path = names.get(reference, Path(reference))
    if not path.is_file():
        raise AfmlError(f"{reference} is not a file, a prompts:/ address or one of: {', '.join(names)}.")
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(MAX_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise AfmlError(f"{reference} is not UTF-8 text. Save it as UTF-8.") from None


class _Loader(yaml.BaseLoader):
    """Reads every scalar as text, so that `no` and `001` stay as written, and refuses repeated keys."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(text: str, source: str) -> tuple[dict[str, Any], yaml.Node]:
    data, root = _read_yaml(text, source)
    return deepcopy(data), root


@lru_cache(32)  # a command reads its template several times, and the parser is slow
def _read_yaml(text: str, source: str) -> tuple[dict[str, Any], yaml.Node]:
    if len(text) > MAX_CHARACTERS:
        raise AfmlError(f"{source} is longer than the limit of {MAX_CHARACTERS:,} characters.")
    try:
        depth = 0
        for event in yaml.parse(text, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise AfmlError(f"{source} is nested deeper than the limit of {MAX_DEPTH} levels.")
        root = yaml.compose(text, _Loader)
        data = root and _Loader("").construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise AfmlError(f"{source}, line {line}: not valid YAML: {error.problem}.") from None
    except yaml.YAMLError:
        raise AfmlError(f"{source} holds control characters. Save it as plain UTF-8 text.") from None
    if root is None or not isinstance(data, dict):
        raise AfmlError(f"{source} must hold YAML keys and values.")
    return data, root


def _line(node: yaml.Node, path: tuple[str | int, ...]) -> int:
    line = node.start_mark.line
    for step in path:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            node = node.value[step]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == step:
                    node, line = value, key.start_mark.line
    return line + 1
