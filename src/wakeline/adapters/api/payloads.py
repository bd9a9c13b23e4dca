"""Converts a provider's parsed JSON to msgspec types."""

from typing import Any, TypeVar

import msgspec

from wakeline.errors import BadRequest
from wakeline.i18n import msg

T = TypeVar("T")


def shaped(value: Any, shape: type[T], *, strict: bool = True) -> T:
    """Converts `value` to `shape`. Unless `strict`, numbers may come as strings. The error quotes no value."""
    try:
        return msgspec.convert(value, shape, strict=strict)
    except (msgspec.ValidationError, UnicodeError):
        raise BadRequest(msg("The payload is not shaped like the provider's {name}", name=shape.__name__)) from None
