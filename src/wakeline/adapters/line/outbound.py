"""Sends outbox operations to LINE: as a free reply while a token works, and otherwise as a push."""

import uuid
from contextlib import suppress
from typing import Any

from msgspec import Struct

from wakeline.adapters.api import Card, Context, Option, Send, Sent, as_chat_text, converted
from wakeline.adapters.line.client import Client, InvalidReplyToken
from wakeline.adapters.line.tokens import load_tokens

_LONGEST_LOADING_S = 60
# Of the 400 UTF-16 units that every version of LINE allows, since a character may take two.
_ALT_TEXT_LENGTH = 200


class _SentMessage(Struct):
    id: str | int


class _Accepted(Struct, rename="camel"):
    sent_messages: list[_SentMessage] = []

    def sent(self) -> Sent:
        return Sent(str(self.sent_messages[0].id) if self.sent_messages else None)


class Outbound:
    def __init__(self, client: Client, context: Context) -> None:
        self._client = client
        self._context = context

    async def send(self, send: Send) -> Sent:
        if send.operation == "typing":
            await self._show_loading(send.channel_id)
            return Sent()
        tokens = await load_tokens(self._context, send.channel_id, send.reply_to_entry_id)
        text = {"type": "text", "text": await converted(as_chat_text, send.text)}
        messages: list[dict[str, Any]] = [text | ({"quoteToken": tokens.quote} if tokens.quote else {})]
        if send.card:
            messages.append(_buttons(send.card))
        # If the try in doubt was a push, only another push with its key keeps LINE from showing it twice.
        for token in () if send.in_doubt else tokens.reply:
            with suppress(InvalidReplyToken):
                reply = {"replyToken": token, "messages": messages}
                return (await self._client.write("POST", "message/reply", reply, _Accepted)).sent()
        push, key = {"to": send.channel_id, "messages": messages}, str(uuid.uuid5(uuid.NAMESPACE_OID, send.key))
        return (await self._client.write("POST", "message/push", push, _Accepted, retry_key=key)).sent()

    async def _show_loading(self, chat_id: str) -> None:
        """LINE has the animation only in a chat with one user, whose id begins with U."""
        if chat_id.startswith("U"):
            loading = {"chatId": chat_id, "loadingSeconds": _LONGEST_LOADING_S}
            await self._client.write("POST", "chat/loading/start", loading, dict)


def _buttons(card: Card) -> dict[str, Any]:
    """A Flex Message, since a template holds only four buttons and quick replies vanish at the next message."""
    rows = [_button(card, option) for option in card.options]
    return {
        "type": "flex",
        "altText": " / ".join(option.label for option in card.options)[:_ALT_TEXT_LENGTH],
        "contents": {
            "type": "bubble",
            "body": {"type": "box", "layout": "vertical", "spacing": "sm", "contents": rows},
        },
    }


def _button(card: Card, option: Option) -> dict[str, Any]:
    """A box that can be pressed. LINE's own button would cut a long label."""
    return {
        "type": "box",
        "layout": "vertical",
        "paddingAll": "md",
        "cornerRadius": "md",
        "backgroundColor": "#EEF1F4",
        "action": {"type": "postback", "data": f"{card.id}:{option.value}", "displayText": option.label},
        "contents": [{"type": "text", "text": option.label, "wrap": True, "align": "center", "color": "#1A4FA0"}],
    }
