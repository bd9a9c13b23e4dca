"""Lists mirrored channels and entries for the admin API and the console."""

from collections.abc import Sequence
from typing import Any, TypedDict

from sqlalchemy import select

from wakeline.common.clock import iso, wall_iso
from wakeline.errors import NotFound
from wakeline.i18n import keep_translatable
from wakeline.store import messages
from wakeline.store.dialects import among
from wakeline.store.paging import Page, Paging, read_page
from wakeline.store.schema.mirror import channels, entries, reactions
from wakeline.store.transaction import Reader
from wakeline.wire.facts import ChannelKind, ReplyMode
from wakeline.workspace.bindings.routing import Routing
from wakeline.workspace.mirror.channels import MirroredChannel, channels_by_id
from wakeline.workspace.mirror.content import for_clients
from wakeline.workspace.mirror.records import sent_among


class ChannelView(TypedDict):
    uuid: str
    id: str
    adapter: str
    config_ref: str | None
    kind: ChannelKind
    reply_mode: ReplyMode
    name: str | None
    title: str
    public: bool


class AttachmentView(TypedDict):
    name: str
    content_type: str | None
    size: int | None


class AuthorView(TypedDict):
    id: str | None
    name: str | None
    bot: bool


class EntryView(TypedDict):
    uuid: str
    id: str
    thread_id: str | None
    reply_to_id: str | None
    text: str
    content: list[dict[str, Any]]
    author: AuthorView
    own: bool
    event: str | None
    card_uuid: str | None
    attachments: list[AttachmentView]
    reactions: dict[str, list[str]]
    provider_time: str | None
    created_at: str
    edited_at: str | None


def list_channels(reader: Reader, workspace_id: str, paging: Paging) -> Page[ChannelView]:
    query = select(channels).where(channels.c.workspace_id == workspace_id)
    routing = Routing(reader, workspace_id)
    return read_page(reader, query, channels.c.id, paging).shown(lambda channel: _show_channel(routing, channel))


def channel_title(routing: Routing, channel: Any) -> str:
    """A channel's name for people. Every webhook's channel has the same id, so its bindings tell it apart."""
    if channel.name or channel.kind != "webhook_endpoint":
        return str(channel.name or channel.native_id)
    users = (it for it in routing.by_id.values() if it.channel_id(channel.native_id) == channel.id)
    return ", ".join(f"{it.agent_uid}/{it.name}" for it in users) or channel.native_id


def get_channel(reader: Reader, workspace_id: str, channel_id: str) -> MirroredChannel:
    channel = channels_by_id(reader, [channel_id]).get(channel_id)
    if channel is None or channel.workspace_id != workspace_id:
        raise NotFound("Channel not found")
    return channel


def list_entries(reader: Reader, workspace_id: str, channel_id: str, paging: Paging) -> Page[EntryView]:
    get_channel(reader, workspace_id, channel_id)
    query = select(entries).where(entries.c.channel_id == channel_id, entries.c.removed_at.is_(None))
    page = read_page(reader, query, entries.c.id, paging)
    reacted: dict[str, dict[str, list[str]]] = {}
    for row in reader.all(select(reactions).where(among(reactions.c.entry_id, "ids")), ids=[e.id for e in page.items]):
        reacted.setdefault(row.entry_id, {}).setdefault(row.key, []).append(row.actor_id)
    sent = sent_among(reader, [entry.id for entry in page.items])
    return page.shown(lambda entry: _show_entry(entry, reacted.get(entry.id, {}), own=entry.id in sent))


def _show_channel(routing: Routing, channel: Any) -> ChannelView:
    return {
        "uuid": channel.id,
        "id": channel.native_id,
        "adapter": channel.adapter,
        "config_ref": channel.namespace or None,
        "kind": channel.kind,
        "reply_mode": channel.reply_mode,
        "name": channel.name,
        "title": channel_title(routing, channel),
        "public": channel.public,
    }


def show_attachments(entry: Any) -> list[AttachmentView]:
    return [
        {"name": it["name"], "content_type": it["content_type"], "size": it["size"]} for it in entry.attachments or ()
    ]


def show_content(entry: Any, files: Sequence[Any]) -> list[dict[str, Any]]:
    """`files` has a view of each of the entry's attachments, which takes the place of that file in the content."""
    if not entry.content:
        return []
    return for_clients(
        entry.content, {it["ref"]: view for it, view in zip(entry.attachments or (), files, strict=True)}
    )


def _text(entry: Any) -> str:
    """A notice is returned as a translatable message, unless it was split or changed when it was sent."""
    packed = (entry.payload or {}).get("message")
    return keep_translatable(messages.unpack(packed), entry.text) if packed else str(entry.text)


def _show_entry(entry: Any, reacted: dict[str, list[str]], *, own: bool) -> EntryView:
    return {
        "uuid": entry.id,
        "id": entry.native_id,
        "thread_id": entry.thread_id,
        "reply_to_id": entry.reply_to_id,
        "text": _text(entry),
        "content": show_content(entry, show_attachments(entry)),
        "author": {"id": entry.author_id, "name": entry.author_name, "bot": entry.author_bot},
        "own": own,
        "event": entry.event,
        "card_uuid": (entry.payload or {}).get("card"),
        "attachments": show_attachments(entry),
        "reactions": reacted,
        "provider_time": None if entry.provider_time is None else wall_iso(entry.provider_time),
        "created_at": iso(entry.created_at),
        "edited_at": iso(entry.edited_at),
    }
