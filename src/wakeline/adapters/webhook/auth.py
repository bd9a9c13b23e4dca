"""Authenticates a webhook request: Standard Webhooks, a bearer token, an HMAC or Stripe's signature."""

import base64
import hmac
import time

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from wakeline.adapters.api import DoorRequest, same_secret
from wakeline.adapters.webhook.config import WebhookConfig

_STRIPE_TOLERANCE_S = 300


class Verifier:
    """Derives its keys once; `accepts` is the check that the config chose."""

    def __init__(self, config: WebhookConfig) -> None:
        self.standard = Webhook(config.signing_key())
        self._secret = config.secret.get_secret_value()
        self._key = self._secret.encode()
        self._header = (config.header or "").lower()
        checks = {"standard": self._standard, "bearer": self._bearer, "hmac": self._hmac, "stripe": self._stripe}
        self.accepts = checks[config.auth]

    def _standard(self, request: DoorRequest) -> bool:
        try:
            self.standard.verify(request.body, request.headers, json_parse=False)
        except (WebhookVerificationError, UnicodeError):
            return False
        return True

    def _bearer(self, request: DoorRequest) -> bool:
        scheme, _, token = request.headers.get("authorization", "").strip().partition(" ")
        return scheme.lower() == "bearer" and same_secret(token.strip(), self._secret)

    def _hmac(self, request: DoorRequest) -> bool:
        given = request.headers.get(self._header, "").strip()
        if given[:7].lower() == "sha256=":
            given = given[7:]
        digest = hmac.digest(self._key, request.body, "sha256")
        return same_secret(given.lower(), digest.hex()) or same_secret(given, base64.b64encode(digest).decode())

    def _stripe(self, request: DoorRequest) -> bool:
        fields = [field.strip().partition("=") for field in request.headers.get("stripe-signature", "").split(",")]
        try:
            sent_at = int(next((value for name, _, value in fields if name == "t"), ""))
        except ValueError:
            return False
        if abs(int(time.time()) - sent_at) > _STRIPE_TOLERANCE_S:
            return False
        expected = hmac.digest(self._key, b"%d.%b" % (sent_at, request.body), "sha256").hex()
        return any(name == "v1" and same_secret(value, expected) for name, _, value in fields)
