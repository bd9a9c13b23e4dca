"""An edit form carries, in hidden fields, what it was filled from. The board merges or refuses its Save by that."""

import hashlib
from collections.abc import Mapping

from wakeline.errors import BadRequest
from wakeline.workspace.board.versions import BaseVersion

# A longer text is carried as a digest, since sending it twice could pass the limit on a request's size.
_MOST_CARRIED_BYTES = 100_000


def basis_fields(entity: object, *names: str) -> dict[str, str]:
    """The hidden fields for a form that edits these texts."""
    hidden: dict[str, str] = {}
    for name in names:
        text = getattr(entity, name)
        fits = len(text.encode()) <= _MOST_CARRIED_BYTES
        hidden |= {f"was.{name}": text} if fits else {f"digest.{name}": _digest(text)}
    return hidden


def read_basis(fields: Mapping[str, str]) -> BaseVersion:
    """`overwrite.NAME` is added to the form when it shows a conflict."""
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
