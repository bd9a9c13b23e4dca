"""Translates Graph change notifications into facts, by fetching the message that each one names."""

import re
from typing import Annotated

from msgspec import Meta, Struct, field

from wakeline.adapters.api import Attachment, Author, BadRequest, Entry, Fact, Permanent, converted, shaped
from wakeline.adapters.teams.client import LOOKUP_TIMEOUT_S, Graph, Id, path
from wakeline.adapters.teams.config import TeamsConfig
from wakeline.adapters.teams.content import read_html, read_plain
from wakeline.adapters.teams.directory import Directory
from wakeline.adapters.teams.inbound import describe_channel, event_id
from wakeline.adapters.teams.payloads import Time

_KEY = r"\('([\w:@=-][\w:@.=-]{0,199})'\)"
_MESSAGE = re.compile(rf"/?(?:teams{_KEY}/channels|chats){_KEY}/messages{_KEY}(?:/replies{_KEY})?")
# The bot knows a one-to-one chat by another id, so Graph's copy would wake the agent a second time.
_ONE_TO_ONE = "@unq.gbl.spaces"


class Notification(Struct, rename="camel"):
    client_state: str | None = None
    change_type: str | None = None
    resource: str | None = None
    lifecycle_event: str | None = None


class Batch(Struct):
    value: Annotated[list[Notification], Meta(max_length=1000)]


class Identity(Struct, rename="camel"):
    id: Id
    display_name: str | None = None


class Identities(Struct):
    user: Identity | None = None
    application: Identity | None = None


class Mention(Struct):
    mentioned: Identities


class Body(Struct, rename="camel"):
    content_type: str = "html"
    content: str | None = None


class TeamsAttachment(Struct, rename="camel"):
    id: Id | None = None
    content_type: str | None = None
    content_url: str | None = None
    name: str | None = None


class ChatMessage(Struct, rename="camel", kw_only=True):
    message_type: str
    body: Body
    sender: Identities | None = field(name="from", default=None)
    created_date_time: Time | None = None
    last_edited_date_time: Time | None = None
    deleted_date_time: Time | None = None
    mentions: list[Mention] = []
    attachments: list[TeamsAttachment] = []


class Notifications:
    def __init__(self, config: TeamsConfig, graph: Graph, directory: Directory) -> None:
        self._config = config
        self._graph = graph
        self._directory = directory

    async def fact_of(self, notification: Notification) -> Fact | None:
        named = _MESSAGE.fullmatch(notification.resource or "")
        if not named or named[2].endswith(_ONE_TO_ONE):
            return None
        team_id, channel_id, root_id, reply_id = named.groups()
        channel = describe_channel(channel_id, "channel" if team_id else "groupChat")
        entry_id = reply_id or root_id
        if notification.change_type == "deleted":
            removal = event_id(channel_id, entry_id, "deleted")
            return Fact(kind="entry_removed", source_event_id=removal, channel=channel, entry=Entry(id=entry_id))

        place = path("teams", team_id, "channels", channel_id) if team_id else path("chats", channel_id)
        url = self._config.graph_url + place + path("messages", root_id, *(("replies", reply_id) if reply_id else ()))
        edited = notification.change_type == "updated"
        try:
            response = await self._graph.request("GET", url, timeout_s=LOOKUP_TIMEOUT_S)
            message = shaped(response.json(), ChatMessage)
            # A reaction is announced as an update too.
            entry = None if edited and not message.last_edited_date_time else await self._entry(message, named)
        except (Permanent, BadRequest):
            return None
        if entry is None:
            return None
        entry.edited, entry.event = edited, "messageUpdate" if edited else "message"
        version = (str(entry.provider_time),) if edited else ()
        return Fact(
            kind="entry", source_event_id=event_id(channel_id, entry_id, *version), channel=channel, entry=entry
        )

    async def _entry(self, message: ChatMessage, named: re.Match[str]) -> Entry | None:
        _, channel_id, root_id, reply_id = named.groups()
        sender = message.sender or Identities()
        author = sender.user or sender.application
        if message.message_type != "message" or message.deleted_date_time or author is None:
            return None
        # The bot's own messages are mirrored when they are sent, and Graph's copy has been through HTML.
        if author.id == self._config.app_id:
            return None
        read = read_html if message.body.content_type == "html" else read_plain
        parsed = await converted(read, message.body.content or "")
        trusted = sender.user is not None and await self._directory.is_member(None, channel_id, author.id)
        to_bot = [
            mention.mentioned.application is not None and mention.mentioned.application.id == self._config.app_id
            for mention in message.mentions
        ]
        files = [
            Attachment(name=attachment.name or "file", ref=f"shared {attachment.content_url}")
            for attachment in message.attachments
            if attachment.content_type == "reference" and attachment.content_url
        ]
        images = [Attachment(name="image", ref=f"graph {url}") for url in parsed.image_urls if self.is_image(url)]
        return Entry(
            id=reply_id or root_id,
            thread_id=root_id if reply_id else None,
            reply_to_id=next(
                (each.id for each in message.attachments if each.content_type == "messageReference"), None
            ),
            text=parsed.text,
            addressed=any(to_bot),
            mentions_others=not all(to_bot),
            author=Author(id=author.id, name=author.display_name, bot=sender.user is None, trusted=trusted),
            provider_time=message.last_edited_date_time or message.created_date_time,
            attachments=files + images,
        )

    def is_image(self, url: str) -> bool:
        """Whether `url` is an image hosted by Graph. A sender chooses the URL, so no other may get Graph's token."""
        inside = url.removeprefix(self._config.graph_url)
        shape = r"/(teams|chats)(/[\w:@=-][\w:@.=-]*)+/hostedContents/[\w=-]+/\$value"
        return inside != url and re.fullmatch(shape, inside) is not None
