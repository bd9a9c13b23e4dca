"""Answers Meta's check of the callback URL, and verifies and ingests its deliveries."""

import hmac

from wakeline.adapters.api import DoorRequest, DoorResponse, Forbidden, Handler, Unauthorized, msg, same_secret, shaped
from wakeline.adapters.whatsapp.adapter import DOOR_KIND, WhatsAppAdapter
from wakeline.adapters.whatsapp.payloads import Delivery


class WhatsAppHandler(Handler[WhatsAppAdapter]):
    adapter_id = "whatsapp"
    kinds = frozenset({DOOR_KIND})
    large_bodies = True

    async def handshake(self, adapter: WhatsAppAdapter, request: DoorRequest) -> DoorResponse:
        given, expected = request.query.get("hub.verify_token", ""), adapter.config.verify_token.get_secret_value()
        if request.query.get("hub.mode") != "subscribe" or not same_secret(given, expected):
            raise Forbidden(msg("The verify token is not the binding's `verify_token`"))
        return DoorResponse(body=request.query.get("hub.challenge", "").encode(errors="replace"))

    async def handle(self, adapter: WhatsAppAdapter, request: DoorRequest) -> DoorResponse:
        secret = adapter.config.app_secret.get_secret_value()
        signature = "sha256=" + hmac.digest(secret.encode(), request.body, "sha256").hex()
        if not same_secret(request.headers.get("x-hub-signature-256", ""), signature):
            raise Unauthorized(msg("The signature is wrong. Check `app_secret`"))
        await adapter.inbound.ingest(shaped(request.json(), Delivery))
        return DoorResponse()
