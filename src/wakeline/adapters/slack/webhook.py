"""Verifies and ingests Slack's Events API calls and interactions."""

import hmac
import time

from pydantic import SecretStr

from wakeline.adapters.api import DoorRequest, DoorResponse, Handler, Unauthorized, parse_json, same_secret, shaped
from wakeline.adapters.slack.adapter import SlackAdapter
from wakeline.adapters.slack.payloads import Callback, Interaction

_TOLERANCE_S = 300
_MAX_PROBE_BYTES = 1024


class SlackHandler(Handler[SlackAdapter]):
    adapter_id = "slack"
    kinds = frozenset({"events", "interactions"})

    async def handle(self, adapter: SlackAdapter, request: DoorRequest) -> DoorResponse:
        secret = adapter.config.signing_secret
        if secret and _is_certificate_probe(request):
            return DoorResponse()
        if not (secret and _is_signed(request, secret)):
            raise Unauthorized("The Slack signature is missing, wrong or too old")
        if request.kind == "interactions":
            payload = parse_json(request.form().get("payload", ""))
            facts = await adapter.inbound.action_facts(shaped(payload, Interaction))
        else:
            callback = shaped(request.json(), Callback)
            if callback.type == "url_verification":
                return DoorResponse.of_json({"challenge": callback.challenge})
            facts = await adapter.inbound.event_facts(callback)
        if facts:
            await adapter.context.ingest(facts)
        return DoorResponse()


def _is_certificate_probe(request: DoorRequest) -> bool:
    """Slack's `ssl_check` requests are unsigned, so anyone can send one. Only a small body is parsed."""
    if len(request.body) > _MAX_PROBE_BYTES:
        return False
    return request.body.startswith((b"ssl_check=", b"token=")) and request.form().get("ssl_check") == "1"


def _is_signed(request: DoorRequest, secret: SecretStr) -> bool:
    try:
        sent_at = int(request.headers.get("x-slack-request-timestamp", ""))
    except ValueError:
        return False
    if abs(int(time.time()) - sent_at) > _TOLERANCE_S:
        return False
    digest = hmac.digest(secret.get_secret_value().encode(), b"v0:%d:%b" % (sent_at, request.body), "sha256")
    return same_secret(request.headers.get("x-slack-signature", ""), f"v0={digest.hex()}")
