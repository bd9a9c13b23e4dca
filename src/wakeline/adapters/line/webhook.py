"""Verifies and ingests LINE's webhook deliveries."""

import base64
import hmac

from wakeline.adapters.api import DoorRequest, DoorResponse, Handler, Unauthorized, msg, same_secret, shaped
from wakeline.adapters.line.adapter import DOOR_KIND, LineAdapter
from wakeline.adapters.line.payloads import Delivery


class LineHandler(Handler[LineAdapter]):
    adapter_id = "line"
    kinds = frozenset({DOOR_KIND})

    async def handle(self, adapter: LineAdapter, request: DoorRequest) -> DoorResponse:
        secret = adapter.config.channel_secret.get_secret_value()
        signature = base64.b64encode(hmac.digest(secret.encode(), request.body, "sha256")).decode()
        if not same_secret(request.headers.get("x-line-signature", ""), signature):
            raise Unauthorized(msg("The signature is wrong. Check `channel_secret`"))
        await adapter.inbound.ingest(shaped(request.json(), Delivery).events)
        return DoorResponse()
