"""Translates Bot Framework activities into facts."""

import mimetypes
from hashlib import sha256
from typing import Any, Literal

from wakeline.adapters.api import (
    MAX_ID_LENGTH,
    Action,
    Attachment,
    Author,
    Channel,
    Entry,
    Fact,
    Reaction,
    converted,
    shaped,
)
from wakeline.adapters.teams import reactions
from wakeline.adapters.teams.content import ParsedText, read_html, read_plain
from wakeline.adapters.teams.directory import Directory
from wakeline.adapters.teams.payloads import (
    Activity,
    ConversationType,
    Download,
    Envelope,
    Quote,
    ReactionType,
    TeamsAttachment,
)

THREAD_MARK = ";messageid="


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


async def facts_of(envelope: Envelope, payload: Any, directory: Directory) -> list[Fact]:
    wanted = envelope.type in ("message", "messageUpdate", "messageDelete", "messageReaction") or is_press(envelope)
    if not wanted or envelope.channel_id != "msteams":
        return []
    activity = shaped(payload, Activity)
    conversation, sender = activity.conversation, activity.sender
    channel_id, _, root_id = conversation.id.partition(THREAD_MARK)
    channel = describe_channel(channel_id, conversation.conversation_type)
    channel.name = conversation.name
    channel.route = {
        "service_url": activity.service_url,
        "threads": conversation.conversation_type == "channel",
        "personal": conversation.conversation_type == "personal",
    }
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

    entry = _entry(activity, await _read(activity))
    entry.thread_id = root_id if root_id not in ("", activity.id) else None
    entry.author = Author(id=sender.person_id, name=sender.name, bot=sender.is_bot, trusted=trusted)
    source_event_id = occurrence if entry.edited else event_id(channel_id, activity.id)
    return [Fact(kind="entry", source_event_id=source_event_id, channel=channel, entry=entry)]


def _entry(activity: Activity, parsed: ParsedText) -> Entry:
    entities, bot_id = activity.entities or [], activity.recipient.id
    mentioned = {entity.mentioned.id for entity in entities if entity.type == "mention" and entity.mentioned}
    quotes = (entity.quoted_reply for entity in entities if entity.quoted_reply)
    quote = next(quotes, Quote(parsed.quoted_id or "", parsed.quoted_author_id))
    return Entry(
        id=activity.id,
        reply_to_id=quote.message_id[:MAX_ID_LENGTH] or None,
        text=parsed.text,
        addressed=bot_id in mentioned or quote.sender_id == bot_id,
        mentions_others=bool(mentioned - {bot_id}),
        own=activity.sender.id == bot_id,
        edited=activity.type == "messageUpdate",
        more_follows=False,
        provider_time=activity.timestamp,
        event=activity.type,
        attachments=[found for attachment in activity.attachments or [] if (found := _attachment(attachment))],
    )


async def _read(activity: Activity) -> ParsedText:
    # Only the HTML copy keeps the targets of links.
    for attachment in activity.attachments or []:
        if attachment.content_type == "text/html" and isinstance(attachment.content, str):
            return await converted(read_html, attachment.content)
    return read_plain(activity.text or "")


def _attachment(attachment: TeamsAttachment) -> Attachment | None:
    if attachment.content_type == "application/vnd.microsoft.teams.file.download.info":
        name = attachment.name or "file"
        url = shaped(attachment.content, Download).download_url
        return Attachment(name=name, ref=f"signed {url}", content_type=mimetypes.types_map.get(_suffix(name)))
    if attachment.content_url and attachment.content_type.startswith(("image/", "audio/", "video/")):
        medium, _, subtype = attachment.content_type.partition("/")
        content_type = None if subtype == "*" else attachment.content_type
        return Attachment(
            name=attachment.name or medium, ref=f"bot {attachment.content_url}", content_type=content_type
        )
    return None


def _suffix(name: str) -> str:
    return "." + name.rpartition(".")[2].lower()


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
