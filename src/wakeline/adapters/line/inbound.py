"""Translates LINE's events into facts, and ingests them."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from wakeline.adapters.api import CARD_ID_PREFIX, Action, Author, BadRequest, Channel, Context, Entry, Fact, shaped
from wakeline.adapters.line.client import Client
from wakeline.adapters.line.content import entry_of
from wakeline.adapters.line.names import Names
from wakeline.adapters.line.payloads import Event, Postback
from wakeline.adapters.line.tokens import save_tokens


class Inbound:
    def __init__(self, client: Client, context: Context) -> None:
        self._context = context
        self._names = Names(client)

    async def ingest(self, payloads: list[Any]) -> None:
        events = []
        for payload in payloads:
            with suppress(BadRequest):  # One event that cannot be read must not lose the others.
                events.append(shaped(payload, Event))
        # On standby another program has the chat, and LINE asks this one to keep silent.
        wanted = [it for it in events if it.source.chat_id and (it.mode != "standby" or it.unsend)]
        if facts := [fact for fact in await asyncio.gather(*map(self._fact, wanted)) if fact]:
            await self._context.ingest(facts)

    async def _fact(self, event: Event) -> Fact | None:
        source, event_id = event.source, event.webhook_event_id
        channel = Channel(
            id=source.chat_id,
            kind="im_dm" if source.is_direct else "im_group",
            reply_mode="channel" if source.is_direct else "entry",
        )
        if event.unsend:
            removed = Entry(id=event.unsend.message_id)
            return Fact(kind="entry_removed", source_event_id=event_id, channel=channel, entry=removed)
        if not (event.postback or event.type in ("message", "messageEdited")):
            return None
        sender, group, _ = await asyncio.gather(
            self._names.of_sender(source), self._names.of_group(source), save_tokens(self._context, event)
        )
        channel.name = sender if source.is_direct else group
        # In a group LINE may withhold the sender. An id of the event's own keeps such people from sharing any trust.
        author = Author(id=source.user_id or f"unknown-{event_id}", name=sender, authenticated=bool(source.user_id))
        if event.postback:
            action = _action(event.postback, author)
            return Fact(
                kind="action", source_event_id=event_id, channel=channel, entry=Entry(id=event_id), action=action
            )
        if not event.message:
            return None
        entry = entry_of(event.message)
        entry.author, entry.edited = author, event.type == "messageEdited"
        entry.provider_time = datetime.fromtimestamp(event.timestamp / 1000, UTC)
        return Fact(kind="entry", source_event_id=event_id, channel=channel, entry=entry)


def _action(postback: Postback, actor: Author) -> Action:
    if postback.data.startswith(CARD_ID_PREFIX):
        card_id, _, value = postback.data.partition(":")
        return Action(id=card_id, value=value, actor_id=actor.id, actor_name=actor.name)
    chosen = {**postback.params, "data": postback.data}
    return Action(id="postback", value=chosen, actor_id=actor.id, actor_name=actor.name)
