"""The one scrubber. Whatever afml prints, logs or stores of its options and of errors passes through it."""

import hashlib
import os
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

T = TypeVar("T")

MASK = "***"
SHORTEST = 8
"""A shorter value is hidden where it stands, but not searched for, since it could be part of any word."""
PUBLIC_PARAMETERS = {"api-version", "deployment", "model", "region", "version"}
"""The parts of a URL's query that are shown. Any other may be a key."""

_CREDENTIAL = re.compile(
    r"password|secret|(?:api|admin|access)_?key"
    r"|(?<![a-z])(?<!eos_)(?<!bos_)(?<!pad_)(?<!cache_)"
    r"(?:key|token|passwd|credentials?|auth|authorization|bearer|sig|signature|cookie)$"
)
_URL = re.compile(r"(?<!\w)(\w+://)(?:[^\s/]*@)?([^\s?#'\"]*)(?:\?([^\s#'\"]*))?")
_NAMED = re.compile(r'(?<![\w-])(?:([\w-]+)=([^\s,&\'"]+)|([\w-]+)": ?"([^"]+))')
_KEY_SHAPED = re.compile(
    r"(?<![\w/-])(?:sk-[\w-]{16,}|(?:hf|gsk)_[A-Za-z0-9]{20,}|AIza[\w-]{30,})|(?<=Bearer )[\w.~+/=-]{8,}"
)
_OPAQUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?=.*[A-Za-z0-9]{16})[\w+=-]{20,}")

_masks: dict[str, str] = {}
"""The secrets that were seen in this process's options, each with what stands for it."""


def scrub(value: T, secrets: Iterable[str] = ()) -> T:
    """A text, or a copy of a list or a dict of any depth, without secrets.

    A value that may be a key or may choose a model becomes a short hash, so that two of them still differ.
    """
    return _scrub(value, known_secrets() | dict.fromkeys(secrets, MASK))


def known_secrets() -> dict[str, str]:
    """Those of the environment and of the options, each with its mask."""
    keys = [value.strip() for name, value in os.environ.items() if _is_credential(name)]
    return _masks | {key: MASK for key in keys if len(key) >= SHORTEST}


def remember_secrets(value: Any, name: str = "") -> None:
    """Find the secrets in an option, so that they are also hidden where an error or a service quotes them."""
    if isinstance(value, dict):
        for inner, item in value.items():
            remember_secrets(item, name if _is_credential(name) else str(inner))
    elif isinstance(value, list | tuple):
        for item in value:
            remember_secrets(item, name)
    elif isinstance(value, str):
        for url in _URL.finditer(value):
            login = re.match(r"\w+://[^\s/]*?:?([^\s/:]*)@", url[0])
            remember_secrets(login and [login[1], unquote(login[1])], "password")
            remember_secrets({key: unquote(text) for key, text in _parameters(url[3])})
        if _is_credential(name):
            _masks.update({word: MASK for word in (value, *value.split()[-1:]) if len(word) >= SHORTEST})
        elif _OPAQUE.fullmatch(value) and not name.endswith("revision") and name not in PUBLIC_PARAMETERS:
            _masks.setdefault(value, _hashed(value))


def public_address(url: str) -> str:
    """All of a service's address but its secrets, in one spelling."""
    parts = urlsplit(scrub(url))
    query = sorted(f"{name}={value}" for name, value in _parameters(parts.query) if value != MASK)
    return parts._replace(path=parts.path.rstrip("/") or "/v1", query="&".join(query), fragment="").geturl()


def _scrub(value: Any, masks: dict[str, str], name: str = "") -> Any:
    if isinstance(value, dict):
        return {
            key: _scrub(item, masks, name if _is_credential(name) else str(key))
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_scrub(item, masks, name) for item in value]
    if not isinstance(value, str):
        return value
    if value and _is_credential(name):
        return MASK
    for secret in sorted(masks, key=len, reverse=True):
        value = value.replace(secret, masks[secret])
    return _KEY_SHAPED.sub(MASK, _NAMED.sub(_hide_named, _URL.sub(_hide_in_url, value)))


def _hide_named(pair: re.Match[str]) -> str:
    name, value = pair[1] or pair[3], pair[2] or pair[4]
    return pair[0].removesuffix(value) + MASK if _is_credential(name) and value != "null" else pair[0]


def _hide_in_url(url: re.Match[str]) -> str:
    query = []
    for name, value in _parameters(url[3]):
        if name.lower() not in PUBLIC_PARAMETERS and not value.startswith(MASK):
            value = MASK if _is_credential(name) else _hashed(value)
        query.append(f"{name}={value}")
    return url[1] + url[2] + (f"?{'&'.join(query)}" if query else "")


def _parameters(query: str | None) -> list[tuple[str, str]]:
    """A bare word is a value without a name."""
    parts = (item.partition("=") for item in (query or "").split("&") if item)
    return [(first, rest) if equals else ("", first) for first, equals, rest in parts]


def _hashed(value: str) -> str:
    return MASK + hashlib.sha256(value.encode(errors="replace")).hexdigest()[:8]


@lru_cache(4096)
def _is_credential(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()
    return bool(_CREDENTIAL.search(words))
