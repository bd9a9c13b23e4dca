"""Converts a message's content to and from the form in which the mirror stores it.

A stored part is the part as JSON. One that copies another entry also has `source`, that entry's address. A voice
note whose `transcript` or `failure` came from a daemon also has `by_daemon`.
"""

from collections.abc import Callable, Container, Iterator, Sequence
from copy import deepcopy
from typing import Any

import msgspec

from wakeline.wire import json
from wakeline.wire.content import Part, Placeholder

StoredPart = dict[str, Any]

_ERASED: StoredPart = json.to_builtins(Placeholder("a copy of a message that has been deleted"))


def to_stored(
    content: Sequence[Part], replied_to: str | None, address_of: Callable[[str, str], str]
) -> list[StoredPart]:
    """`replied_to` is the address of the entry replied to. `address_of` takes a channel's and an entry's native ids."""
    stored: list[StoredPart] = msgspec.json.decode(json.encode(content))
    for part in _walk(stored):
        if part.get("channel_id") and part.get("entry_id"):
            part["source"] = address_of(part["channel_id"], part["entry_id"])
    for part in stored:
        if part["type"] == "quote" and replied_to:
            part["source"] = replied_to
    return stored


def from_stored(stored: list[StoredPart] | None) -> list[Part]:
    return msgspec.convert(stored, list[Part]) if stored else []


def as_reported(stored: list[StoredPart] | None) -> list[Part]:
    """The content as its provider gave it, so that a daemon's transcript is not taken for an edit."""
    stored = deepcopy(stored)
    for part in voice_parts(stored):
        if part.get("by_daemon"):
            part.update(transcript=None, failure=None)
    return from_stored(stored)


def voice_parts(stored: list[StoredPart] | None) -> list[StoredPart]:
    return [part for part in _walk(stored or []) if part["type"] == "voice" and "file" in part]


def add_transcript(part: StoredPart, text: str | None, failure: str | None) -> None:
    """Records a daemon's result. An existing transcript is never replaced."""
    if not part.get("transcript"):
        part.pop("failure", None)
        part.update({"transcript": text} if text else {"failure": failure}, by_daemon=True)


def keep_transcripts(earlier: list[StoredPart] | None, content: list[StoredPart]) -> None:
    """Copies daemons' results into `content`, for the voice notes that it still has."""
    made = {part["file"]["ref"]: part for part in voice_parts(earlier) if part.get("by_daemon")}
    for part in voice_parts(content) if made else ():
        if known := made.get(part["file"]["ref"]):
            add_transcript(part, known.get("transcript"), known.get("failure"))


def sources_of(stored: list[StoredPart] | None) -> set[str]:
    return {part["source"] for part in _walk(stored or []) if "source" in part}


def without_copies(stored: list[StoredPart], sources: Container[str]) -> list[StoredPart]:
    """Replaces each part that copies one of `sources` with a placeholder."""

    def kept(part: StoredPart) -> StoredPart:
        if part.get("source", "") in sources:
            return _ERASED
        return part | {"content": without_copies(part["content"], sources)} if "content" in part else part

    return list(map(kept, stored))


def file_refs(stored: list[StoredPart] | None) -> set[str]:
    return {part["file"]["ref"] for part in _walk(stored or []) if "file" in part}


def for_clients(stored: list[StoredPart] | None, files: dict[str, Any]) -> list[StoredPart]:
    """The parts without what only the gateway uses. Each file is replaced by its value in `files`, found by `ref`."""

    def shown(part: StoredPart) -> StoredPart:
        result = {name: value for name, value in part.items() if name not in ("source", "by_daemon")}
        if "file" in part:
            result["file"] = files.get(part["file"]["ref"])
        if "content" in part:
            result["content"] = for_clients(part["content"], files)
        return result

    return list(map(shown, stored or ()))


def _walk(stored: list[StoredPart]) -> Iterator[StoredPart]:
    for part in stored:
        yield part
        yield from _walk(part.get("content", []))
