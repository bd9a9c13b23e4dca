"""How a text column stores a translatable message. Ordinary text is stored as it is."""

from typing import Any

import msgspec

from wakeline.i18n import Message
from wakeline.wire import json

# A Unicode noncharacter. The JSON of `[template, arguments]` follows it.
_MARKER = "\ufdd0"


def needs_packing(text: str | None) -> bool:
    """Ordinary text that starts with the marker is packed too, so that it is never mistaken for a message."""
    return text is not None and (type(text) is Message or text.startswith(_MARKER))


def pack(text: str | None) -> str | None:
    return _MARKER + json.encode(_to_json(text)).decode() if needs_packing(text) else text


def unpack(stored: str) -> str:
    if not stored.startswith(_MARKER):
        return stored
    try:
        return _from_json(msgspec.json.decode(stored[1:]))
    except (ValueError, TypeError, AttributeError):
        # Release 0.1.0 did not pack ordinary text that starts with the marker.
        return stored


def _to_json(text: str | None) -> Any:
    if isinstance(text, Message):
        return [text.template, {name: _to_json(value) for name, value in text.arguments.items()}]
    return text


def _from_json(value: Any) -> str:
    if isinstance(value, str):
        return value
    template, arguments = value
    return Message.of(template, {name: _from_json(it) for name, it in arguments.items()})
