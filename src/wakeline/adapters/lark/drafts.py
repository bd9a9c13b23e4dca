"""Shows a reply while it is written, in a CardKit card in streaming mode."""

from contextlib import suppress
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from wakeline.adapters.api import Draft, Drafter, DraftExpired, MessageDrafter, Permanent, Send, Sent, safe_to_repeat
from wakeline.adapters.lark.client import Client, Refused, compact, message_path, parse_response
from wakeline.adapters.lark.markdown import STREAMED_ELEMENT_ID, streaming_card, summary, to_lark
from wakeline.adapters.lark.outbound import Outbound, as_card
from wakeline.adapters.lark.payloads import Id

# Lark allows ten updates a second for one card, five for one message, and 1,000 a minute for an app.
INTERVAL_S = 0.3
ACCOUNT_INTERVAL_S = 0.07

_STREAM_CLOSED = frozenset({200510, 200850, 300309})
# Each request about a card needs a higher sequence number than the last, and `finish` makes up to three.
_REQUESTS_PER_CALL = 3


class CardEntity(Struct):
    card_id: Id


class CardDrafter(Drafter):
    """The handle holds `card_id`, `message_id` and `thread_id`. One that `find` recovered holds only `message_id`."""

    interval_s = INTERVAL_S
    account_interval_s = start_interval_s = ACCOUNT_INTERVAL_S
    # Lark ends streaming mode after ten minutes.
    lifetime_s = 570

    def __init__(self, client: Client, outbound: Outbound, fallback: MessageDrafter) -> None:
        self._client = client
        self._outbound = outbound
        self._fallback = fallback

    async def show(self, draft: Draft) -> Any:
        if draft.handle is None:
            return await self._start(draft)
        try:
            await self._stream(draft, draft.text)
        except Refused as refusal:
            if refusal.code in _STREAM_CLOSED:
                raise DraftExpired(str(refusal)) from None
            raise
        return None

    async def finish(self, draft: Draft, send: Send) -> Sent | None:
        if "card_id" not in draft.handle:
            return None
        try:
            await self._stream(draft, send.text)
            await self._close(draft, send.text)
        except Refused:
            # The stream has ended or Lark rejects the Markdown. Replacing the whole card works in both cases.
            await as_card(send, lambda card: self._update(draft, 2, "PUT", "", card=_card_json(card)))
        return Sent(draft.handle["message_id"], draft.handle["thread_id"])

    async def clear(self, draft: Draft) -> None:
        if "card_id" in draft.handle:
            # If Lark refuses the recall, the chat list must still stop saying that a reply is being written.
            with suppress(Permanent):
                await self._close(draft, draft.shown or "…")
        await self._client.request("DELETE", message_path(draft.handle["message_id"]))

    async def find(self, draft: Draft) -> Any:
        message_id = await self._fallback.find(draft)
        return {"message_id": message_id} if message_id else None

    async def _start(self, draft: Draft) -> Any:
        try:
            with safe_to_repeat():  # Nobody sees a card until it is sent.
                created = await self._client.request("POST", "cardkit/v1/cards", _card_json(streaming_card(draft.text)))
                card_id = parse_response(created, CardEntity).card_id
        except Permanent:
            # The usual cause is that the app lacks the scope cardkit:card:write.
            return await self._fallback.show(draft)
        content = compact({"type": "card", "data": {"card_id": card_id}})
        sent = await self._outbound.create(self._fallback.first_message(draft), "interactive", content)
        return {"card_id": card_id, "message_id": sent.entry_id, "thread_id": sent.thread_id}

    async def _stream(self, draft: Draft, markdown: str) -> None:
        await self._update(draft, 0, "PUT", f"/elements/{STREAMED_ELEMENT_ID}/content", content=to_lark(markdown))

    async def _close(self, draft: Draft, markdown: str) -> None:
        settings = {"config": {"streaming_mode": False, "summary": summary(markdown)}}
        await self._update(draft, 1, "PATCH", "/settings", settings=compact(settings))

    async def _update(self, draft: Draft, step: int, method: str, path: str, **body: object) -> None:
        card = f"cardkit/v1/cards/{quote(draft.handle['card_id'], safe='')}"
        await self._client.request(method, card + path, body | {"sequence": draft.sequence * _REQUESTS_PER_CALL + step})


def _card_json(card: str) -> dict[str, str]:
    return {"type": "card_json", "data": card}
