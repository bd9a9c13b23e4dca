"""Keeps the tokens that come with LINE's events: one to answer for free, and one to quote the message."""

import asyncio
from typing import NamedTuple

from wakeline.adapters.api import Context, EntryRef
from wakeline.adapters.line.payloads import Event

_KEY = "tokens"
# No entry has this id, so the gateway erases what is saved under it after a day.
_NEWEST = "newest event"


class UsableTokens(NamedTuple):
    reply: list[str]
    """In the order in which to try them. Only LINE knows whether one still works."""
    quote: str | None


async def save_tokens(context: Context, event: Event) -> None:
    tokens = {"reply": event.reply_token, "quote": event.message.quote_token if event.message else None}
    owners = [_NEWEST] * bool(event.reply_token) + ([event.message.id] if event.message else [])
    await asyncio.gather(*(context.save_secret(_KEY, tokens, of=EntryRef(event.source.chat_id, it)) for it in owners))


async def load_tokens(context: Context, chat_id: str, answered_id: str | None) -> UsableTokens:
    """The answered message's own token comes first, which leaves the chat's newest for the answer to that one."""
    own = (await context.load_secret(_KEY, of=EntryRef(chat_id, answered_id)) if answered_id else None) or {}
    newest = await context.load_secret(_KEY, of=EntryRef(chat_id, _NEWEST)) or {}
    reply = dict.fromkeys(token for it in (own, newest) if (token := it.get("reply")))
    return UsableTokens(list(reply), own.get("quote"))
