"""How widely used senders sign a call, identify a delivery and name an event."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Scheme:
    """An HMAC scheme. The default is the most common one: SHA-256 of the body alone."""

    algorithms: tuple[str, ...] = ("sha256",)
    signed_prefix: str = ""
    """What is signed ahead of the body, with `{}` for the time."""
    time_header: str | None = None
    time_label: str | None = None
    """The time's label, where the signature's own header has it."""
    signature_label: str | None = None
    """The only label under which a signature counts."""


_LIKE_STRIPE = Scheme(signed_prefix="{}.", time_label="t", signature_label="v1")

SCHEMES = {
    "stripe-signature": _LIKE_STRIPE,
    "calendly-webhook-signature": _LIKE_STRIPE,
    "tailscale-webhook-signature": _LIKE_STRIPE,
    "x-buildkite-signature": Scheme(signed_prefix="{}.", time_label="timestamp", signature_label="signature"),
    "paddle-signature": Scheme(signed_prefix="{}:", time_label="ts", signature_label="h1"),
    "x-zendesk-webhook-signature": Scheme(signed_prefix="{}", time_header="x-zendesk-webhook-signature-timestamp"),
    "x-hub-signature": Scheme(algorithms=("sha256", "sha1")),
    "x-vercel-signature": Scheme(algorithms=("sha1",)),
}
"""By the name of the header that carries the signature."""

TOKEN_HEADERS = ("x-gitlab-token", "x-buildkite-token")

_ID_HEADERS = (
    *("webhook-id", "svix-id", "idempotency-key", "x-github-delivery", "x-gitea-delivery", "linear-delivery"),
    *("x-shopify-webhook-id", "x-atlassian-webhook-identifier", "x-zendesk-webhook-invocation-id"),
)
_ID_IN_BODY = {
    "stripe-signature": ("id",),
    "circleci-signature": ("id",),
    "x-vercel-signature": ("id",),
    "paddle-signature": ("event_id",),
    "x-pagerduty-signature": ("event", "id"),
}
_EVENT_HEADERS = (
    *("x-github-event", "x-gitea-event", "x-gitlab-event", "x-event-key"),
    *("sentry-hook-resource", "x-shopify-topic", "x-buildkite-event"),
)


def delivery_id(signature_header: str, headers: Mapping[str, str], body: Any) -> str | None:
    """The id that the sender repeats when it tries a call again."""
    if path := _ID_IN_BODY.get(signature_header):
        for key in path:
            body = body.get(key) if isinstance(body, dict) else None
        if body and isinstance(body, str):
            return body
    # Proxies set `Request-ID` too, so it counts only from Sentry.
    sentry = ("request-id",) if signature_header == "sentry-hook-signature" else ()
    return _first(headers, (*_ID_HEADERS, *sentry))


def event_name(headers: Mapping[str, str]) -> str | None:
    return _first(headers, _EVENT_HEADERS)


def _first(headers: Mapping[str, str], names: tuple[str, ...]) -> str | None:
    return next(filter(None, map(headers.get, names)), None)
