"""Providers' payloads as typed values."""

from typing import Any, TypeVar

import msgspec

from wakeline.errors import BadRequest

T = TypeVar("T")


def shaped(value: Any, shape: type[T], *, strict: bool = True) -> T:
    """Parsed JSON as a msgspec type. Unless `strict`, numbers may come as strings. A refusal quotes no value."""
    try:
        return msgspec.convert(value, shape, strict=strict)
    except (msgspec.ValidationError, UnicodeError):
        raise BadRequest(f"The payload is not shaped like the provider's {shape.__name__}") from None
