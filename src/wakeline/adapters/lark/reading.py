"""Reads a whole message, fetching what Lark leaves out: a forward's messages, a card's source and shared names."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from msgspec import Struct

from wakeline.adapters.api import (
    AttachedFile,
    BadRequest,
    Embed,
    Forward,
    Part,
    Placeholder,
    ProviderError,
    Text,
    parse_json,
)
from wakeline.adapters.lark.content import Body, read
from wakeline.adapters.lark.directory import Directory
from wakeline.adapters.lark.payloads import Mention, OptionalId, StoredMessage, shaped

_MAX_FORWARD_DEPTH = 5


class Shared(Struct):
    chat_id: OptionalId = None
    user_id: OptionalId = None


class Reader:
    """A fetch that fails becomes a placeholder, so that the message itself is neither delayed nor lost."""

    def __init__(self, directory: Directory) -> None:
        self._directory = directory

    async def read(self, message_id: str, message_type: str, content: str, mentions: Sequence[Mention]) -> Body:
        if message_type == "merge_forward":
            return Body(parts=await self._merged_forward(message_id))
        if message_type in ("share_chat", "share_user"):
            with suppress(BadRequest):
                return Body(parts=[await self._shared(shaped(parse_json(content), Shared))])
        return read(message_id, message_type, content, mentions)

    async def card_source(self, message_id: str) -> str | None:
        """A card as its app wrote it. In an event, a JSON 2.0 card is only a request to upgrade the client."""
        with suppress(ProviderError):
            for message in (await self._directory.fetch_messages(message_id, StoredMessage))[:1]:
                return message.body.content
        return None

    async def _shared(self, shared: Shared) -> Part:
        if shared.chat_id:
            kind, native_id, name = "shared group", shared.chat_id, await self._directory.chat_name(shared.chat_id)
        else:
            kind, native_id = "contact", shared.user_id or ""
            name = (await self._directory.person(native_id)).name
        return Embed(
            kind=kind, title=name, fields=[("id", native_id)], content=[] if name else [Placeholder("its name")]
        )

    async def _merged_forward(self, message_id: str) -> list[Part]:
        # Lark lists the forward and all the messages in it, at any depth, each with the id of its container.
        inside: defaultdict[str, list[StoredMessage]] = defaultdict(list)
        with suppress(ProviderError):
            for message in await self._directory.fetch_messages(message_id, StoredMessage):
                if message.message_id != message_id:
                    inside[message.upper_message_id or message_id].append(message)
        senders = [it.sender for messages in inside.values() for it in messages]
        people = await self._directory.people([it.id for it in senders if it.id and it.sender_type == "user"])

        async def forwards(container_id: str, depth: int) -> list[Part]:
            messages = inside.pop(container_id, []) if depth < _MAX_FORWARD_DEPTH else []
            parts = await asyncio.gather(*(forward(message, depth) for message in messages))
            return list(parts) or [Placeholder("forwarded messages that could not be fetched")]

        async def forward(message: StoredMessage, depth: int) -> Part:
            if message.msg_type == "merge_forward":
                content = await forwards(message.message_id, depth + 1)
            else:
                # Lark serves a forwarded file only through the outermost message.
                body = await self.read(message_id, message.msg_type, message.body.content, message.mentions or [])
                content = [*([Text(body.text)] if body.text else []), *body.parts, *map(AttachedFile, body.attachments)]
            sender, written_at = message.sender, message.create_time
            person = people.get(sender.id or "")
            return Forward(
                content=content,
                author=(person and person.name) or sender.sender_name or sender.id or None,
                time=datetime.fromtimestamp(written_at / 1000, UTC) if written_at else None,
                channel_id=message.chat_id or None,
                entry_id=message.message_id if message.chat_id else None,
            )

        return await forwards(message_id, 0)
