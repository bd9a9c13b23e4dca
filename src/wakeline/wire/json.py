"""Encodes and decodes JSON, replacing the characters that a database cannot store."""

import json
import re
from typing import Any, TypeVar

import msgspec

from wakeline.errors import BadRequest
from wakeline.i18n import msg
from wakeline.wire.text import BOM_BYTES

T = TypeVar("T")

CONTAINERS = (dict, list, tuple)

# PostgreSQL stores no NUL, and UTF-8 has no lone surrogates.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def _plain_text(value: object) -> str:
    """msgspec encodes no subclass of `str`, such as a translatable message, by itself."""
    if not isinstance(value, str):
        raise TypeError(f"Encoding objects of type {type(value).__name__} is unsupported")
    return str(value)


_encode = msgspec.json.Encoder(enc_hook=_plain_text).encode


def to_builtins(value: object) -> Any:
    """`value` as dicts, lists and plain scalars."""
    return msgspec.to_builtins(value, enc_hook=_plain_text)


def storable(value: Any) -> Any:
    """`value` with every unstorable character in its text replaced by U+FFFD."""
    if isinstance(value, str):
        return _UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {storable(key): storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable(item) for item in value]
    if isinstance(value, msgspec.Struct):
        return storable(to_builtins(value))
    return value


def all_storable(values: list[Any]) -> list[Any]:
    """`storable` for many values, with a fast path for the usual case in which none needs changing."""
    return values if _encode_if_storable(values) else storable(values)


def encode(value: Any) -> bytes:
    """One line of JSON whose text is storable."""
    return _encode_if_storable(value) or _encode(storable(value))


def _encode_if_storable(value: Any) -> bytes | None:
    try:
        encoded = _encode(value)
    except UnicodeEncodeError:
        return None
    return None if may_hold_nul(encoded) else encoded


def may_hold_nul(encoded: bytes) -> bool:
    # Looking for one byte is many times faster than for six.
    return b"\\" in encoded and b"\\u0000" in encoded


def nested_deeper_than(value: Any, depth: int) -> bool:
    """Whether `value` has more than `depth` levels of objects and arrays. It recurses no deeper than that."""
    if not isinstance(value, CONTAINERS):
        return False
    if depth == 0:
        return True
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, CONTAINERS) and nested_deeper_than(item, depth - 1):
            return True
    return False


def decode(body: bytes, decoder: "msgspec.json.Decoder[T]") -> T:
    """Reads a request body as the decoder's type, or says what is wrong with it."""
    try:
        return decoder.decode(body.removeprefix(BOM_BYTES))
    except msgspec.ValidationError as error:
        raise BadRequest(str(error)) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadRequest(msg("The body is not valid JSON: {error}", error=error)) from None
    except RecursionError:
        raise BadRequest("The body is nested too deeply") from None


def parse(body: bytes | str) -> Any:
    """Reads a provider's JSON. Unlike `decode` it admits lone surrogates, which people's messages do contain."""
    try:
        return json.loads(body)
    except ValueError as error:
        raise BadRequest(msg("The body is not valid JSON: {error}", error=error)) from None
    except RecursionError:
        raise BadRequest("The body is nested too deeply") from None
