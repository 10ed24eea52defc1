"""A model at an address, and the key that is meant for that address."""

import os
from dataclasses import dataclass
from typing import NamedTuple

from afml.errors import AfmlError

OPENAI = "https://api.openai.com/v1"


class Access(NamedTuple):
    address: str
    key: str | None
    variable: str
    """Where the key comes from."""


@dataclass(frozen=True)
class Service:
    engine: str
    model: str
    base_url: str | None
    """Without one, the service is OpenAI."""
    key_variable: str
    batch_size: int
    timeout: float

    def access(self) -> Access:
        """Raises if the key is known to be missing or broken, without making a call."""
        variable = self.key_variable
        if not self.base_url or (self.base_url.rstrip("/") == OPENAI and variable not in os.environ):
            variable = "OPENAI_API_KEY"
        address = self.base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI
        key = os.environ.get(variable, "").strip()
        if address.rstrip("/") == OPENAI and not key:
            raise AfmlError(f"OpenAI needs a key, and {variable} is not set.")
        if not (key.isascii() and key.isprintable()):
            raise AfmlError(f"{variable} holds characters that no key has. Set it again.")
        return Access(address, key or None, variable)
