"""Verifies and ingests Telegram updates that arrive by webhook."""

import msgspec

from wakeline.adapters.api import BadRequest, DoorRequest, DoorResponse, Handler, Unauthorized, same_secret
from wakeline.adapters.telegram.adapter import DOOR_KIND, TelegramAdapter
from wakeline.adapters.telegram.payloads import Update


class TelegramHandler(Handler[TelegramAdapter]):
    adapter_id = "telegram"
    kinds = frozenset({DOOR_KIND})

    async def handle(self, adapter: TelegramAdapter, request: DoorRequest) -> DoorResponse:
        given = request.headers.get("x-telegram-bot-api-secret-token", "")
        if adapter.listens or not same_secret(given, adapter.config.webhook_secret):
            raise Unauthorized("The secret token is wrong")
        payload = request.json()
        if not isinstance(payload, dict) or "update_id" not in payload:
            raise BadRequest("The body is not a Telegram update")
        try:
            update = msgspec.convert(payload, Update)
        except (msgspec.ValidationError, UnicodeEncodeError):
            # Telegram would resend a refused update for a day, and hold the chat's later ones behind it.
            return DoorResponse()
        await adapter.inbound.ingest([update])
        if query := update.callback_query:
            return DoorResponse.of_json({"method": "answerCallbackQuery", "callback_query_id": query.id})
        return DoorResponse()
