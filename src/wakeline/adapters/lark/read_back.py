"""Reads back a thread or one message, for a turn that points at what the gateway has not seen."""

import asyncio
from contextlib import aclosing

from wakeline.adapters.api import Entry, Permanent, ThreadHistory
from wakeline.adapters.lark.client import CARDS_AS_WRITTEN, MESSAGE_GONE, Client, Refused, parse_response
from wakeline.adapters.lark.directory import Directory
from wakeline.adapters.lark.inbound import Inbound
from wakeline.adapters.lark.payloads import PastMessage


class ReadBack:
    def __init__(self, client: Client, directory: Directory, inbound: Inbound) -> None:
        self._client = client
        self._directory = directory
        self._inbound = inbound

    async def entry(self, chat_id: str, message_id: str) -> Entry | None:
        message = await self._message(chat_id, message_id)
        return await self._inbound.past_entry(message) if message and not message.deleted else None

    async def thread(self, chat_id: str, root_id: str, limit: int) -> ThreadHistory:
        root = await self._message(chat_id, root_id)
        if root is None:
            raise Permanent("The thread's first message is gone, and only it has Lark's id for the thread")
        replies = await self._latest_replies(root, limit + 1) if root.thread_id else []
        messages = [message for message in (root, *replies[:limit][::-1]) if not message.deleted]
        await self._directory.people(
            [it.sender.id for it in messages if it.sender.id and it.sender.sender_type == "user"]
        )
        entries = await asyncio.gather(*map(self._inbound.past_entry, messages))
        return ThreadHistory(entries, complete=len(replies) <= limit)

    async def _message(self, chat_id: str, message_id: str) -> PastMessage | None:
        try:
            messages = await self._directory.fetch_messages(message_id, PastMessage, limit=1)
        except Refused as refusal:
            if refusal.code in MESSAGE_GONE:
                return None
            raise
        return next((message for message in messages if message.chat_id == chat_id), None)

    async def _latest_replies(self, root: PastMessage, count: int) -> list[PastMessage]:
        """Newest first. It stops at the page that reaches `count`."""
        query = {"container_id_type": "thread", "container_id": root.thread_id or "", "sort_type": "ByCreateTimeDesc"}
        replies: list[PastMessage] = []
        async with aclosing(self._client.pages("im/v1/messages", query | CARDS_AS_WRITTEN)) as pages:
            async for page in pages:
                messages = (parse_response(item, PastMessage) for item in page)
                replies += [message for message in messages if message.message_id != root.message_id]
                if len(replies) >= count:
                    break
        return replies
