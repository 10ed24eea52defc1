"""The one way to reach a service, for subjects and judges alike."""

from contextlib import closing
from pkgutil import resolve_name
from typing import Any

from afml.engines.remote.service import Service

# By name, since the openai package is slow to import.
REMOTE = {
    "chat": "afml.engines.remote.chat:ChatEngine",
    "server": "afml.engines.remote.server:ServerEngine",
}


def connect(service: Service, **options: Any) -> closing[Any]:
    """An engine that has found its model, for a `with` block."""
    return closing(resolve_name(REMOTE[service.engine])(service, **options))
