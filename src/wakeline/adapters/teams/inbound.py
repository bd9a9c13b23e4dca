"""Translates Bot Framework activities into facts."""

import re
from functools import partial
from hashlib import sha256
from typing import Any, Literal

from wakeline.adapters.api import (
    MAX_ID_LENGTH,
    Action,
    Author,
    Channel,
    Entry,
    Fact,
    Part,
    Quote,
    Reaction,
    converted,
    shaped,
)
from wakeline.adapters.teams import reactions
from wakeline.adapters.teams.attachments import AttachmentReader
from wakeline.adapters.teams.config import TeamsConfig
from wakeline.adapters.teams.directory import Directory
from wakeline.adapters.teams.message_html import Body, image_placeholder, own_mentions, read_html, read_plain
from wakeline.adapters.teams.payloads import Activity, ConversationType, Envelope, ReactionType

THREAD_MARK = ";messageid="
_TEAMS_QUOTATION = re.compile(r"<blockquote [^<>]*schema\.skype\.com/")
_MAX_TIMEZONE_LENGTH = 64


def event_id(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:40]


def describe_channel(channel_id: str, conversation_type: ConversationType) -> Channel:
    return Channel(
        id=channel_id,
        kind="im_dm" if conversation_type == "personal" else "im_group",
        reply_mode="entry" if conversation_type == "channel" else "channel",
    )


def is_press(envelope: Envelope) -> bool:
    return envelope.type == "invoke" and envelope.name == "adaptiveCard/action"


async def facts_of(payload: Any, config: TeamsConfig, directory: Directory) -> list[Fact]:
    envelope = shaped(payload, Envelope)
    wanted = envelope.type in ("message", "messageUpdate", "messageDelete", "messageReaction") or is_press(envelope)
    if not wanted or envelope.channel_id != "msteams":
        return []
    activity = shaped(payload, Activity)
    conversation, sender = activity.conversation, activity.sender
    channel_id, _, root_id = conversation.id.partition(THREAD_MARK)
    channel = describe_channel(channel_id, conversation.conversation_type)
    channel.name = conversation.name
    channel.route = _route(activity, config.app_id)
    occurrence = event_id(channel_id, activity.type, activity.id, str(activity.timestamp), sender.id)

    if activity.type == "messageDelete":
        return [Fact(kind="entry_removed", source_event_id=occurrence, channel=channel, entry=Entry(id=activity.id))]
    if activity.type == "messageReaction":
        return _reactions(activity, channel, occurrence)

    trusted = not sender.is_bot and await directory.is_member(activity.service_url, channel_id, sender.id)
    if is_press(envelope) or (activity.type == "message" and activity.value is not None and not activity.text):
        card = Entry(id=activity.reply_to_id or activity.id, thread_id=root_id or None)
        action = _action(activity, trusted)
        return [Fact(kind="action", source_event_id=occurrence, channel=channel, entry=card, action=action)]

    entry = await _entry(activity, config)
    entry.thread_id = root_id if root_id not in ("", activity.id) else None
    entry.author = Author(
        id=sender.person_id, name=sender.name, bot=sender.is_bot, trusted=trusted, timezone=_timezone(activity)
    )
    source_event_id = occurrence if entry.edited else event_id(channel_id, activity.id)
    return [Fact(kind="entry", source_event_id=source_event_id, channel=channel, entry=entry)]


def _route(activity: Activity, app_id: str) -> dict[str, Any]:
    kind, sender = activity.conversation.conversation_type, activity.sender
    route = {"service_url": activity.service_url, "threads": kind == "channel", "personal": kind == "personal"}
    if activity.channel_data and activity.channel_data.team:
        route["team_id"] = activity.channel_data.team.id
    if kind == "personal" and sender.aad_object_id:
        # Graph knows a person's chat with an app by this id.
        route["chat_id"] = f"19:{sender.aad_object_id}_{app_id}@unq.gbl.spaces"
    return route


async def _entry(activity: Activity, config: TeamsConfig) -> Entry:
    entities, bot_id, body = activity.entities or [], activity.recipient.id, await _read_body(activity)
    quotes = [entity.quoted_reply for entity in entities if entity.quoted_reply]
    if not body.reply_to_id:
        body.content[:0] = [Quote(quote.preview, quote.sender_name) for quote in quotes if quote.preview]
    if quotes:
        body.reply_to_id, body.reply_to_author_id = quotes[0].message_id, quotes[0].sender_id
    entry = AttachmentReader(config).entry(activity.id, body, activity.attachments or [])
    mentions = [(it.mentioned.id, it.text or it.mentioned.name or "") for it in entities if it.mentioned]
    mentioned = own_mentions(body, mentions)
    entry.addressed = bot_id in mentioned or body.reply_to_author_id == bot_id
    entry.mentions_others = bool(mentioned - {bot_id})
    entry.own = activity.sender.id == bot_id
    entry.edited, entry.event = activity.type == "messageUpdate", activity.type
    entry.more_follows, entry.provider_time = False, activity.timestamp
    return entry


async def _read_body(activity: Activity) -> Body:
    attachments, text = activity.attachments or [], activity.text or ""
    # Only the HTML copy keeps tables, forwards and the targets of links.
    copies = [it.content for it in attachments if it.content_type == "text/html" and isinstance(it.content, str)]
    if not copies and activity.text_format != "xml" and not _TEAMS_QUOTATION.search(text):
        return read_plain(text)
    images = (it for it in attachments if (it.content_type or "").startswith("image/"))

    def read_image(url: str, description: str) -> Part | None:
        """A pasted image is also among the attachments, and is read there."""
        return None if next(images, None) else image_placeholder(url, description)

    return await converted(partial(read_html, read_image=read_image), "\n".join(copies) or text)


def _timezone(activity: Activity) -> str | None:
    names = [activity.local_timezone, *(entity.timezone for entity in activity.entities or [])]
    return next((name for name in names if name and len(name) <= _MAX_TIMEZONE_LENGTH), None)


def _action(activity: Activity, trusted: bool) -> Action:
    data = activity.value
    match data:
        case {"action": {"data": dict(inner)}} if activity.type == "invoke":
            data = inner
    match data:
        case {"card": str(name), "value": value}:
            pass
        case {"actionId": str(name)}:
            value = data.get("value")
        case _:
            name, value = "", data
    return Action(
        id=name[:MAX_ID_LENGTH] or "submit",
        value=value,
        actor_id=activity.sender.person_id,
        actor_name=activity.sender.name,
        trusted=trusted,
    )


def _reactions(activity: Activity, channel: Channel, occurrence: str) -> list[Fact]:
    changes: dict[Literal["add", "remove"], list[ReactionType] | None] = {
        "remove": activity.reactions_removed,
        "add": activity.reactions_added,
    }
    return [
        Fact(
            kind="reaction",
            source_event_id=event_id(occurrence, op, reaction.type),
            channel=channel,
            entry=Entry(id=activity.reply_to_id or activity.id),
            reaction=Reaction(key=reactions.from_teams(reaction.type), actor_id=activity.sender.person_id, op=op),
        )
        for op, changed in changes.items()
        for reaction in changed or []
    ]
