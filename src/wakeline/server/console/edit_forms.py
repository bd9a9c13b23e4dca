"""Hidden fields with the values that an edit form started from. The board uses them to merge or refuse an edit."""

import hashlib
from collections.abc import Mapping

from wakeline.errors import BadRequest
from wakeline.workspace.board.versions import BaseVersion

# A longer original is sent as a hash, because sending the text twice could exceed the request size limit.
_MAX_ORIGINAL_BYTES = 100_000


def base_version_fields(entity: object, *names: str) -> dict[str, str]:
    """Returns the hidden fields for a form that edits the named text attributes of `entity`."""
    hidden: dict[str, str] = {}
    for name in names:
        text = getattr(entity, name)
        fits = len(text.encode()) <= _MAX_ORIGINAL_BYTES
        hidden |= {f"was.{name}": text} if fits else {f"digest.{name}": _digest(text)}
    return hidden


def read_base_version(fields: Mapping[str, str]) -> BaseVersion:
    """Reads the hidden fields back. A form that has shown a conflict also sends `overwrite.NAME`."""
    if "version" not in fields:
        return BaseVersion()
    texts = _prefixed(fields, "was.")
    for name, digest in _prefixed(fields, "digest.").items():
        if name in fields and _digest(fields[name]) == digest:
            texts[name] = fields[name]
    overwrites = {name: _version(seen) for name, seen in _prefixed(fields, "overwrite.").items()}
    return BaseVersion((_version(fields["version"]),), texts, overwrites)


def _prefixed(fields: Mapping[str, str], prefix: str) -> dict[str, str]:
    return {name.removeprefix(prefix): value for name, value in fields.items() if name.startswith(prefix)}


def _version(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise BadRequest("`version` must be a whole number") from None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
