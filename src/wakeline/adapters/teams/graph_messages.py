"""Fetches messages from Graph: the one that a notification names, the one replied to, and a thread's history."""

import asyncio
import re
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec import Struct, field

from wakeline.adapters.api import (
    Author,
    BadRequest,
    Channel,
    Entry,
    Pager,
    Permanent,
    ProviderError,
    Text,
    ThreadHistory,
    converted,
    is_provider_url,
    safe_to_repeat,
    shaped,
)
from wakeline.adapters.teams.attachments import AttachmentReader
from wakeline.adapters.teams.client import LOOKUP_TIMEOUT_S, Graph, Id, Refused, path
from wakeline.adapters.teams.config import TeamsConfig
from wakeline.adapters.teams.directory import Directory
from wakeline.adapters.teams.message_html import own_mentions, read_html, read_plain
from wakeline.adapters.teams.payloads import Identities, TeamsAttachment, Time

_PAGE_SIZE = 50


class Mention(Struct, rename="camel"):
    mentioned: Identities
    mention_text: str | None = None


class ItemBody(Struct, rename="camel"):
    content_type: str = "html"
    content: str | None = None


class ChatMessage(Struct, rename="camel", kw_only=True):
    id: Id
    message_type: str
    body: ItemBody
    sender: Identities | None = field(name="from", default=None)
    subject: str | None = None
    importance: str | None = None
    created_date_time: Time | None = None
    last_edited_date_time: Time | None = None
    deleted_date_time: Time | None = None
    mentions: list[Mention] = []
    attachments: list[TeamsAttachment] = []


class Replies(Struct):
    value: list[ChatMessage]
    next_url: str | None = field(name="@odata.nextLink", default=None)


class GraphMessages:
    def __init__(self, config: TeamsConfig, graph: Graph, directory: Directory) -> None:
        self._config = config
        self._graph = graph
        self._directory = directory
        self._attachments = AttachmentReader(config)

    async def fetch(self, message_path: str) -> ChatMessage | None:
        """None if Graph has no such message."""
        try:
            return shaped(await self._get(self._config.graph_url + message_path), ChatMessage)
        except Refused as refusal:
            if refusal.status == 404:
                return None
            raise

    async def entry(self, message: ChatMessage, channel: Channel) -> Entry | None:
        """None for a deleted message, and for an event such as a new member."""
        sender, app_id = message.sender or Identities(), self._config.app_id
        author = sender.identity
        if message.message_type != "message" or message.deleted_date_time:
            return None
        read = partial(read_html, read_image=self._attachments.image)
        body = await converted(read if message.body.content_type == "html" else read_plain, message.body.content or "")
        entry = self._attachments.entry(message.id, body, message.attachments)
        if message.importance in ("high", "urgent"):
            entry.content.insert(0, Text(f"Importance: {message.importance}"))
        if message.subject:
            entry.content.insert(0, Text(f"Subject: {message.subject}"))
        mentioned = own_mentions(body, list(map(_id_and_name, message.mentions)))
        entry.addressed = app_id in mentioned or body.reply_to_author_id == app_id
        entry.mentions_others = bool(mentioned - {app_id})
        entry.provider_time = message.last_edited_date_time or message.created_date_time
        entry.more_follows = False
        entry.author = Author(id="unknown", bot=True)
        if author:
            service_url = (channel.route or {}).get("service_url")
            trusted = sender.user is not None and await self._directory.is_member(service_url, channel.id, author.id)
            entry.author = Author(id=author.id, name=author.display_name, bot=sender.user is None, trusted=trusted)
            entry.own = sender.user is None and author.id == app_id
        return entry

    async def complete(self, entry: Entry, channel: Channel) -> None:
        """Gives the bot's copy of a message the attachments that only Graph has. If Graph fails, it stays as it is."""
        ids = (entry.thread_id, "replies", entry.id) if entry.thread_id else (entry.id,)
        with suppress(ProviderError, BadRequest, TimeoutError):
            async with asyncio.timeout(LOOKUP_TIMEOUT_S):
                message = await self.fetch(await self._place(channel) + path("messages", *ids))
                if message and (whole := await self.entry(message, channel)):
                    entry.content, entry.attachments = whole.content, whole.attachments

    async def read_entry(self, channel: Channel, entry_id: str) -> Entry | None:
        message = await self.fetch(await self._place(channel) + path("messages", entry_id))
        if message is None and _has_threads(channel):
            raise Permanent("Graph finds a reply in a channel only through its thread")
        return await self.entry(message, channel) if message else None

    async def read_thread(self, channel: Channel, thread_id: str, limit: int) -> ThreadHistory:
        root_path = await self._place(channel) + path("messages", thread_id)
        root = await self.fetch(root_path)
        replies, complete = await self._replies(root_path, limit) if root and _has_threads(channel) else ([], False)
        messages = [root, *replies] if root else []
        # Each author is looked up once and all at the same time. `entry` then finds the answers in the cache.
        users = {it.sender.user.id for it in messages if it.sender and it.sender.user}
        service_url = (channel.route or {}).get("service_url")
        await asyncio.gather(*(self._directory.is_member(service_url, channel.id, user) for user in users))
        entries = [entry for message in messages if (entry := await self.entry(message, channel))]
        return ThreadHistory(entries, complete)

    async def _replies(self, root_path: str, limit: int) -> tuple[list[ChatMessage], bool]:
        """The latest replies, oldest first, and whether they are all."""
        home, pager = self._config.graph_url, Pager()
        url: str | None = f"{home}{root_path}/replies?$top={_PAGE_SIZE}"
        newest_first: list[ChatMessage] = []
        while url and len(newest_first) < limit and is_provider_url(url, domains=(), api_url=home):
            page = shaped(await self._get(url), Replies)
            newest_first += page.value
            url = page.next_url
            if not await pager.goes_on(url, empty=not page.value):
                break
        # A message's id is the time of its creation in milliseconds.
        replies = sorted(newest_first[:limit], key=lambda message: (len(message.id), message.id))
        return replies, url is None and len(newest_first) <= limit

    async def _place(self, channel: Channel) -> str:
        """Graph's path to the channel or chat."""
        route = channel.route or {}
        if not _has_threads(channel):
            return path("chats", route.get("chat_id") or channel.id)
        followed = re.compile(rf"/?teams/([^/]+)/channels/{re.escape(channel.id)}/messages/?")
        group_id = next((found[1] for found in map(followed.fullmatch, self._config.graph_resources) if found), None)
        group_id = group_id or await self._directory.group_id(route.get("service_url"), route.get("team_id") or "")
        return path("teams", group_id, "channels", channel.id)

    async def _get(self, url: str) -> Any:
        with safe_to_repeat():
            return (await self._graph.request("GET", url, timeout_s=LOOKUP_TIMEOUT_S)).json()


def _has_threads(channel: Channel) -> bool:
    return channel.reply_mode == "entry"


def _id_and_name(mention: Mention) -> tuple[str, str]:
    """The id is empty for a team, a channel or a tag."""
    identity = mention.mentioned.identity
    if identity is None:
        return "", mention.mention_text or ""
    return identity.id, mention.mention_text or identity.display_name or ""
