"""Authenticates a webhook request: Standard Webhooks, a token, or one of the HMAC schemes that senders use."""

import base64
import hmac
import re
import time
from collections.abc import Mapping
from datetime import datetime

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from wakeline.adapters.api import DoorRequest, same_secret
from wakeline.adapters.webhook.config import WebhookConfig
from wakeline.adapters.webhook.senders import SCHEMES, TOKEN_HEADERS, Scheme

_TOLERANCE_S = 300
_SEPARATORS = re.compile(r"[,;\s]+")
# A label such as `sha256=` or `v1=`. The `=` that pads base64 is followed by nothing else.
_LABELLED = re.compile(r"(?:([\w-]+)=(?=[^=]))?(.*)")


def standard_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """The three Standard Webhooks headers, which Svix and its customers send as `svix-*`."""
    prefix = "svix" if "svix-signature" in headers and "webhook-signature" not in headers else "webhook"
    return {f"webhook-{name}": headers.get(f"{prefix}-{name}", "") for name in ("id", "timestamp", "signature")}


class Verifier:
    """Derives its keys once, and applies the checks that the config chose."""

    def __init__(self, config: WebhookConfig) -> None:
        self.standard = Webhook(config.signing_key())
        self._secret = config.secret.get_secret_value()
        self._key = self._secret.encode()
        self._header = config.header_name()
        self._scheme = SCHEMES.get(self._header, Scheme())
        if timestamp_header := (config.timestamp_header or "").strip().lower():
            self._scheme = Scheme(signed_prefix="{}:", time_header=timestamp_header)
        checks = {"standard": self._standard, "bearer": self._bearer, "hmac": self._hmac, "stripe": self._hmac}
        self._checks = [checks[method] for method in config.auth_methods()]

    def accepts(self, request: DoorRequest) -> bool:
        return any(check(request) for check in self._checks)

    def _standard(self, request: DoorRequest) -> bool:
        try:
            self.standard.verify(request.body, standard_headers(request.headers), json_parse=False)
        except (WebhookVerificationError, UnicodeError):
            return False
        return True

    def _bearer(self, request: DoorRequest) -> bool:
        tokens = [request.headers.get(name, "").strip() for name in (self._header, *TOKEN_HEADERS)]
        tokens.append(_authorization_token(request.headers.get("authorization", "")))
        return any(same_secret(token, self._secret) for token in tokens)

    def _hmac(self, request: DoorRequest) -> bool:
        scheme = self._scheme
        items = _SEPARATORS.split(request.headers.get(self._header, ""))
        fields = [((found[1] or "").lower(), found[2]) for item in items if (found := _LABELLED.match(item))]
        signed = request.body
        if scheme.signed_prefix:
            inline = next((value for label, value in fields if label == scheme.time_label), "")
            sent_at = request.headers.get(scheme.time_header, "").strip() if scheme.time_header else inline
            if not _is_recent(sent_at):
                return False
            signed = scheme.signed_prefix.format(sent_at).encode() + signed
        digests = [hmac.digest(self._key, signed, algorithm) for algorithm in scheme.algorithms]
        return any(
            same_secret(given.lower(), digest.hex()) or same_secret(given, base64.b64encode(digest).decode())
            for label, given in fields
            if scheme.signature_label in (None, label)
            for digest in digests
        )


def _authorization_token(header: str) -> str:
    """A bearer token, or the password of Basic authentication."""
    scheme, _, token = header.strip().partition(" ")
    if scheme.lower() != "basic":
        return token.strip() if scheme.lower() == "bearer" else ""
    try:
        return base64.b64decode(token).decode().partition(":")[2]
    except ValueError:
        return ""


def _is_recent(sent_at: str) -> bool:
    """`sent_at` is in Unix seconds or ISO 8601."""
    try:
        seconds = int(sent_at) if sent_at.isdecimal() else datetime.fromisoformat(sent_at).timestamp()
        return abs(int(time.time()) - seconds) <= _TOLERANCE_S
    except (ValueError, OverflowError):
        return False
