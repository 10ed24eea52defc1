"""Where a model's files are: a folder or a hub commit, and for a LoRA adapter its base model's too."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from afml.errors import AfmlError
from afml.records.digest import weights_digest

ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_FILES = [ADAPTER_CONFIG, "adapter_model.*"]


class UnknownModel(AfmlError):
    pass


@dataclass(frozen=True)
class Source:
    name: str
    revision: str | None = None
    """A commit, or None for a folder."""
    base: "Source | None" = None
    """For an adapter, the model that it changes. This and `rank` come from its adapter_config.json."""
    rank: int = 0

    @property
    def whole(self) -> "Source":
        """The model whose weights are loaded."""
        return self.base or self

    @property
    def version(self) -> str:
        return self.revision or weights_digest(Path(self.name))

    def facts(self) -> dict[str, str]:
        of_base = {"base_model": self.base.name, "base_revision": self.base.version} if self.base else {}
        return {"model_revision": self.version, **of_base}

    def has(self, file: str) -> bool:
        return _file(self.name, self.revision, file) is not None

    def adapter_folder(self) -> str:
        from huggingface_hub import snapshot_download

        if self.revision is None:
            return self.name
        return snapshot_download(self.name, revision=self.revision, allow_patterns=ADAPTER_FILES)


def find_source(
    name: str, revision: str | None = None, base_model: str | None = None, base_revision: str | None = None
) -> Source:
    """With the commit that `revision` points to now. `base_model` stands in for the one an adapter names."""
    is_folder = Path(name).is_dir()
    # Some trainers save the base's config.json beside an adapter, so that file alone does not decide.
    config = None if is_folder else _file(name, revision, "config.json")
    adapter = _file(name, config.parent.name if config else revision, ADAPTER_CONFIG)
    if not (is_folder or config or adapter):
        raise _unknown(name, "it has no config.json")
    commit = None if is_folder else (config or adapter or Path()).parent.name
    if adapter is None:
        if base_model or base_revision:
            raise AfmlError(
                f"{name} has no {ADAPTER_CONFIG}, so it takes no --base-model or --base-revision."
            )
        return Source(name, commit)
    keys = _lora_keys(adapter, name)
    base_name = base_model or str(keys.get("base_model_name_or_path"))
    try:
        base = find_source(base_name, base_revision or (None if base_model else keys.get("revision")))
    except UnknownModel as error:
        raise UnknownModel(f"{name} is an adapter, whose base --base-model can name. {error}") from None
    if base.base:
        raise AfmlError(f"The base of {name} is an adapter too. Merge {base_name} into its own base first.")
    return Source(name, commit, base, max([keys.get("r", 8), *(keys.get("rank_pattern") or {}).values()]))


def _lora_keys(path: Path, name: str) -> dict[str, Any]:
    try:
        keys = json.loads(path.read_bytes())
    except ValueError as error:
        raise AfmlError(f"The {ADAPTER_CONFIG} of {name} is not valid JSON: {error}.") from None
    # The others act through peft's own generate, which afml does not call.
    if not isinstance(keys, dict) or keys.get("peft_type") != "LORA" or keys.get("alora_invocation_tokens"):
        raise AfmlError(f"{name} is not a plain LoRA adapter. Serve it, or merge it into its base.")
    return keys


def _file(name: str, revision: str | None, file: str) -> Path | None:
    from huggingface_hub import errors, hf_hub_download

    if Path(name).is_dir():
        return Path(name, file) if Path(name, file).is_file() else None
    try:
        return Path(hf_hub_download(name, file, revision=revision))
    except errors.GatedRepoError:
        raise AfmlError(
            f"{name} is gated: accept its licence at https://huggingface.co/{name}, "
            "then run `hf auth login` or set HF_TOKEN."
        ) from None
    except errors.EntryNotFoundError:  # also where the hub is out of reach and the file is not cached
        return None
    except (OSError, ValueError) as error:
        raise _unknown(name, type(error).__name__) from None


def _unknown(name: str, why: str) -> UnknownModel:
    return UnknownModel(
        f"{name} is not a folder and could not be fetched from Hugging Face ({why}). "
        "Check the name and the connection; a gated or private model also needs HF_TOKEN."
    )
