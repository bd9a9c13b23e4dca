"""Translates Graph change notifications into facts, by fetching the message that each one names."""

import re
from typing import Annotated

from msgspec import Meta, Struct

from wakeline.adapters.api import Deferred, Entry, Fact
from wakeline.adapters.teams.client import path
from wakeline.adapters.teams.graph_messages import GraphMessages
from wakeline.adapters.teams.inbound import describe_channel, event_id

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


def deferred_events(notifications: list[Notification]) -> list[Deferred]:
    """What to store of the notifications, for `TeamsAdapter.resolve`."""
    events = [
        Deferred(named[2], {"change": each.change_type, "resource": each.resource})
        for each in notifications
        if (named := _MESSAGE.fullmatch(each.resource or "")) and not named[2].endswith(_ONE_TO_ONE)
    ]
    if any(each.lifecycle_event in ("reauthorizationRequired", "subscriptionRemoved") for each in notifications):
        events.append(Deferred("subscriptions", {"resubscribe": True}))
    return events


async def facts_of_change(change: str | None, resource: str, messages: GraphMessages) -> list[Fact]:
    named = _MESSAGE.fullmatch(resource)
    assert named, "`deferred_events` stores no other resource"
    team_id, channel_id, root_id, reply_id = named.groups()
    channel = describe_channel(channel_id, "channel" if team_id else "groupChat")
    entry_id = reply_id or root_id
    if change == "deleted":
        removal = event_id(channel_id, entry_id, "deleted")
        return [Fact(kind="entry_removed", source_event_id=removal, channel=channel, entry=Entry(id=entry_id))]

    place = path("teams", team_id, "channels", channel_id) if team_id else path("chats", channel_id)
    message = await messages.fetch(place + path("messages", root_id, *(("replies", reply_id) if reply_id else ())))
    edited = change == "updated"
    # A reaction is announced as an update too.
    if message is None or (edited and not message.last_edited_date_time):
        return []
    entry = await messages.entry(message, channel)
    # The bot's own messages are mirrored when they are sent, and Graph's copy has been through HTML.
    if entry is None or entry.own:
        return []
    entry.thread_id = root_id if reply_id else None
    entry.edited, entry.event = edited, "messageUpdate" if edited else "message"
    version = (str(entry.provider_time),) if edited else ()
    return [Fact(kind="entry", source_event_id=event_id(channel_id, entry_id, *version), channel=channel, entry=entry)]
