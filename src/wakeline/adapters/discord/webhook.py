"""Verifies and ingests Discord interactions (button presses) that arrive by webhook."""

import time

import msgspec

from wakeline.adapters.api import BadRequest, DoorRequest, DoorResponse, Handler, Unauthorized
from wakeline.adapters.discord.adapter import DOOR_KIND, DiscordAdapter
from wakeline.adapters.discord.connection import ACKNOWLEDGE_SILENTLY
from wakeline.adapters.discord.payloads import Interaction

_PING = 1
_CLOCK_TOLERANCE_S = 300


class DiscordHandler(Handler[DiscordAdapter]):
    adapter_id = "discord"
    kinds = frozenset({DOOR_KIND})

    async def handle(self, adapter: DiscordAdapter, request: DoorRequest) -> DoorResponse:
        _verify(request, adapter.config.public_key)
        try:
            interaction = msgspec.convert(request.json(), Interaction)
        except (msgspec.ValidationError, UnicodeEncodeError):
            raise BadRequest("The body is not a Discord interaction") from None
        if interaction.type == _PING:
            return DoorResponse.of_json({"type": _PING})
        facts = adapter.inbound.actions(interaction)
        if not facts:
            raise BadRequest("The only interactions taken are those with a message's buttons and menus")
        await adapter.context.ingest(facts)
        return DoorResponse.of_json(ACKNOWLEDGE_SILENTLY)


def _verify(request: DoorRequest, public_key: str | None) -> None:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    timestamp = request.headers.get("x-signature-timestamp", "")
    try:
        signature = bytes.fromhex(request.headers.get("x-signature-ed25519", ""))
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key or ""))
        key.verify(signature, timestamp.encode() + request.body)
        age_s = time.time() - int(timestamp)
    except (InvalidSignature, ValueError):
        raise Unauthorized("The signature is wrong") from None
    if abs(age_s) > _CLOCK_TOLERANCE_S:
        raise Unauthorized("The signature's time is more than five minutes off")
