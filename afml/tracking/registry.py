"""Templates and judge prompts as versions in MLflow's prompt registry."""

import json
from collections.abc import Collection
from contextlib import suppress
from typing import Any, NamedTuple

from afml.errors import AfmlError
from afml.files.documents import D, Document, Version, read_text
from afml.tracking.store import Store
from afml.tracking.stored import StoredRun

LINKS_TAG = "mlflow.linkedPrompts"
RUNS_TAG, LISTED_RUNS = "mlflow.prompt.run_ids", 100


class Link(NamedTuple):
    name: str
    version: int


def resolve(store: Store, reference: str, kind: type[D]) -> Version[D]:
    """The version that a bundled name, a file or an address stands for. New content is registered."""
    if reference.startswith("prompts:/"):
        text, name, number = fetch(store, reference)
        return Version(kind.parse(text, reference), text, name, number)
    text = read_text(store.local(reference), kind.folder)
    return register(store, kind.parse(text, reference), text)


def fetch(store: Store, address: str) -> tuple[str, str, int]:
    try:
        # MLflow would otherwise remember for a minute where an alias pointed.
        prompt = store.client.load_prompt(address, cache_ttl_seconds=0)
    except AfmlError as error:
        raise AfmlError(
            f"Could not load {address} (write prompts:/name/3 or prompts:/name@alias). {error}"
        ) from None
    return str(prompt.template), prompt.name, int(prompt.version)


def register(
    store: Store, document: D, text: str, message: str | None = None, alias: str | None = None
) -> Version[D]:
    """Identical content reuses its version."""
    with store.lock:
        number = _find(store, document)
        if number is None:
            tags = {"sha256": document.sha256}
            number = int(store.client.register_prompt(document.name, text, message, tags).version)
    if alias:
        store.client.set_prompt_alias(document.name, alias, number)
    return Version(document, text, document.name, number)


def linked_prompts(run: StoredRun) -> list[Link]:
    return [Link(each["name"], int(each["version"])) for each in json.loads(run.tags.get(LINKS_TAG, "[]"))]


def link_to_run(store: Store, links: Collection[Link], run_id: str) -> dict[str, str]:
    """List the run on each version's page, and return the run's own tag.

    The run's page shows what either side names, even twice. It passes over a version that is a number, so
    the run's tag has MLflow's own form only once the version's list has no more room for the run.
    """
    for name, number in links:
        with store.lock, suppress(AfmlError):  # the version may have been deleted, or be another user's
            tags = store.client.get_prompt_version(name, number).tags
            run_ids = [*filter(None, tags.get(RUNS_TAG, "").split(",")), run_id]
            store.client.set_prompt_version_tag(name, number, RUNS_TAG, ",".join(run_ids[-LISTED_RUNS:]))
            for oldest in run_ids[:-LISTED_RUNS]:
                store.client.link_prompt_version_to_run(oldest, f"prompts:/{name}/{number}")
    return {LINKS_TAG: json.dumps([each._asdict() for each in links])} if links else {}


def tag_version(store: Store, version: Version[Any], name: str, value: str) -> None:
    store.client.set_prompt_version_tag(version.name, version.number, name, value)


def still_holds(store: Store, address: str, text: str) -> bool:
    try:
        return fetch(store, address)[0] == text
    except AfmlError:
        return False


def _find(store: Store, document: Document) -> int | None:
    if store.client.get_prompt(document.name) is None:
        return None
    token = None
    while True:
        page = store.client.search_prompt_versions(document.name, page_token=token)
        for version in page:
            # A version from the UI has no tag, and a tag can be edited, so the text has the last word.
            tagged = version.tags.get("sha256", document.sha256)
            if tagged == document.sha256 and _holds(str(version.template), document):
                return int(version.version)
        if not (token := page.token):
            return None


def _holds(text: str, document: Document) -> bool:
    try:
        return document.parse(text, document.name).sha256 == document.sha256
    except AfmlError:
        return False
