"""Sends outbox operations to WeCom, on its socket."""

from collections import deque
from contextlib import suppress
from typing import Any

from wakeline.adapters.api import Permanent, Send, Sent, converted
from wakeline.adapters.wecom import cards, files
from wakeline.adapters.wecom.chats import push_address, request_to_answer
from wakeline.adapters.wecom.client import Client, StaleRequest
from wakeline.adapters.wecom.markdown import to_wecom


class Outbound:
    def __init__(self) -> None:
        self._introduced: deque[str] = deque(maxlen=100)

    async def send(self, client: Client, send: Send) -> Sent:
        """WeCom gives no id for what is sent."""
        match send.operation:
            case "post":
                await _create(client, send, await _markdown(send.text))
            case "card" if card := send.card:
                await self._introduce(client, send, f"{send.text}\n\n{card.as_text()}")
                if len(card.options) <= cards.MAX_BUTTONS:
                    # Some chats take no cards. The question can still be answered in words.
                    with suppress(Permanent):
                        await _create(client, send, cards.asking(send.text, card))
            case "file" if send.file:
                message = await files.upload(client, send.file)
                await self._introduce(client, send, send.text)
                await _create(client, send, message)
            case _:
                raise Permanent(f"WeCom has no way to send this {send.operation}")
        return Sent()

    async def _introduce(self, client: Client, send: Send, text: str) -> None:
        """Sends the text that goes before a card or a file. A retry of what follows does not repeat it."""
        if text and send.key not in self._introduced:
            await _create(client, send, await _markdown(text))
            self._introduced.append(send.key)


async def _markdown(text: str) -> dict[str, Any]:
    return {"msgtype": "markdown", "markdown": {"content": await converted(to_wecom, text)}}


async def _create(client: Client, send: Send, message: dict[str, Any]) -> None:
    """Answers the chat's last message if it can, since some groups refuse a push."""
    if request_id := request_to_answer(send.route):
        with suppress(StaleRequest):
            await client.request("aibot_respond_msg", message, answering=request_id)
            return
    await client.request("aibot_send_msg", push_address(send.channel_id) | message)
