"""Turns an HTTP call to a callback into event data, within limits on headers and body."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from wakeline.wire.text import body_as_text

_MAX_HEADER_BYTES = 8 << 10
_MAX_BODY_BYTES = 32 << 10

# Headers that identify a delivery. `X-Request-Id` is left out, as proxies reuse it across different calls.
_DELIVERY_IDS = (
    "webhook-id",
    "svix-id",
    "x-github-delivery",
    "idempotency-key",
    "x-gitlab-event-uuid",
    "x-delivery-id",
    "ce-id",
)
_KEPT_HEADERS = (
    "content-type",
    *_DELIVERY_IDS,
    "ce-source",
    "ce-subject",
    "ce-time",
    "ce-type",
    "webhook-timestamp",
    "x-event-type",
    "x-github-event",
    "x-gitlab-event",
    "x-request-id",
    "user-agent",
)


class Call(Struct, frozen=True):
    headers: Mapping[str, str]
    """The header names are in lower case."""
    body: bytes

    @property
    def delivery_id(self) -> str | None:
        return next(filter(None, map(self.headers.get, _DELIVERY_IDS)), None)

    def as_data(self) -> dict[str, Any]:
        body, encoding = body_as_text(self.body, _MAX_BODY_BYTES)
        return {
            "untrusted": True,
            "headers": self._kept_headers(),
            "body": body,
            "body_encoding": encoding,
            "body_size": len(self.body),
            "body_truncated": len(self.body) > _MAX_BODY_BYTES,
        }

    def _kept_headers(self) -> dict[str, str]:
        kept, room = {}, _MAX_HEADER_BYTES
        for name in _KEPT_HEADERS:
            if (value := self.headers.get(name)) and (size := len(name) + len(value.encode())) <= room:
                kept[name] = value
                room -= size
        return kept
