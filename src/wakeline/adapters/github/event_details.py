"""Lists what an event without anyone's text says, such as a push's commits or a check's output."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from wakeline.adapters.api import Embed, Part, Placeholder
from wakeline.adapters.github.payloads import is_api_link

_MAX_FIELDS = 300
_MAX_DEPTH = 6
_ALREADY_SHOWN = {"action", "sender", "repository", "organization", "enterprise", "installation"}
_TOPICS = {"issue.body", "pull_request.body", "discussion.body"}
_UNSEEN_KEYS = {"_links", "url", "app", "config", "secret", "token", "email", "color", "author_association"}


def event_details(payload: dict[str, Any]) -> list[Part]:
    """The details are an embed, which the prompt labels as untrusted: even a trusted event may quote a stranger."""
    found = (field for key, value in payload.items() if key not in _ALREADY_SHOWN for field in _fields(key, value))
    fields = list(islice(found, _MAX_FIELDS + 1))
    rest: list[Part] = [Placeholder("more details of the event")] if len(fields) > _MAX_FIELDS else []
    return [Embed(kind="event details", fields=fields[:_MAX_FIELDS], content=rest)] if fields else []


def _fields(path: str, value: Any, depth: int = 0) -> Iterator[tuple[str, str]]:
    key = path.rpartition(".")[2]
    is_unseen = key in _UNSEEN_KEYS or key.endswith(("node_id", "_at")) or is_api_link(key)
    if is_unseen or path in _TOPICS or depth > _MAX_DEPTH or value is None or value is False or value == "":
        return
    match value:
        case {"login": str(name)} | {"full_name": str(name)}:
            yield path, name
        case dict():
            for inner_key, item in value.items():
                yield from _fields(f"{path}.{inner_key}", item, depth + 1)
        case list():
            for index, item in enumerate(value):
                yield from _fields(f"{path}[{index}]", item, depth + 1)
        case _:
            yield path, str(value)
