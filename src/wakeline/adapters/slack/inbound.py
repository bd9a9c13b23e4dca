"""Translates Slack's events and interactions into facts."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime

from msgspec.structs import replace

from wakeline.adapters.api import (
    CARD_ID_PREFIX,
    Action,
    Author,
    BadRequest,
    Channel,
    CredentialsRefused,
    Entry,
    Fact,
    Reaction,
    shaped,
)
from wakeline.adapters.slack.content import Reading
from wakeline.adapters.slack.directory import Directory, Identity
from wakeline.adapters.slack.files import Files, attachment_of
from wakeline.adapters.slack.markdown import mentioned_users
from wakeline.adapters.slack.payloads import Callback, Interaction, Message, MessageEvent, Press, ReactionEvent

# Notices that Slack writes in a member's name, such as that they joined. Any other subtype is read as a message.
_NOTICE_PREFIXES = ("channel_", "group_", "sh_room_", "joiner_notification", "app_conversation_")
_NOTICES = {
    *("assistant_app_thread", "bot_add", "bot_disable", "bot_enable", "bot_remove", "ekm_access_denied"),
    *("huddle_thread", "pinned_item", "reminder_add", "tabbed_canvas_updated", "unpinned_item"),
}
_SYSTEM_USERS = {"USLACK", "USLACKBOT"}
_MAX_NAME_LOOKUPS = 10
# Slack splits a long text at a line end before 4,000 characters.
_SHORTEST_SPLIT_PART = 3000


class Inbound:
    def __init__(self, directory: Directory, files: Files) -> None:
        self._files = files
        self._directory = directory

    async def event_facts(self, callback: Callback) -> list[Fact]:
        kind = callback.event.get("type")
        if callback.type != "event_callback":
            return []
        if kind in ("message", "app_mention"):
            fact = await self._message_event(callback)
        elif kind in ("reaction_added", "reaction_removed"):
            fact = _reaction(shaped(callback.event, ReactionEvent), kind, await self._identity(callback))
        else:
            return []
        if fact and callback.event_id:
            fact.source_event_id = callback.event_id
        return [fact] if fact else []

    async def action_facts(self, interaction: Interaction) -> list[Fact]:
        where = interaction.container
        if not (interaction.type == "block_actions" and interaction.trigger_id):
            return []
        if not (where.channel_id and where.message_ts):
            return []
        person = await self._directory.person(interaction.user.id)
        thread_id = where.thread_ts if where.thread_ts != where.message_ts else None
        return [
            Fact(
                kind="action",
                source_event_id=f"{interaction.trigger_id}:{index}",
                channel=_channel(where.channel_id),
                entry=Entry(id=where.message_ts, thread_id=thread_id),
                action=_action(press, person),
            )
            for index, press in enumerate(interaction.actions)
        ]

    async def message_fact(self, channel_id: str, message: Message, me: Identity) -> Fact | None:
        entry = None if _is_notice(message) else await self.entry(message, me)
        if entry is None:
            return None
        with suppress(BadRequest):
            entry.reply_to = await self.entry(shaped(message.root, Message), me) if message.root else None
        version = message.edited.ts if message.edited else message.ts
        source = f"message:{channel_id}:{message.ts}:{version}"
        return Fact(kind="entry", source_event_id=source, channel=_channel(channel_id), entry=entry)

    async def entry(self, message: Message, me: Identity) -> Entry | None:
        own = me.wrote(message.user, message.bot_id) and not _is_notice(message)
        author = await self._author(message, own)
        if author is None or message.subtype == "tombstone":
            return None
        recent = self._directory.recent_handles
        reading = Reading(message, recent, own=own)
        # Past the limit, only the first are named, so that a message reads the same whoever happens to be cached.
        if message.files or len(reading.users) > _MAX_NAME_LOOKUPS or any(it not in recent for it in reading.users):
            named = list(reading.users)[:_MAX_NAME_LOOKUPS]
            names, files = await asyncio.gather(
                asyncio.gather(*map(self._directory.handle, named)),
                asyncio.gather(*map(self._files.completed, message.files)),
            )
            message = replace(message, files=files)
            reading = Reading(message, dict(zip(named, names, strict=True)), own=own)
        mentioned = mentioned_users(reading.own_markup)
        return Entry(
            id=message.ts,
            thread_id=message.thread_ts if message.thread_ts != message.ts else None,
            text=reading.text,
            content=reading.content,
            addressed=not own and me.user_id in mentioned,
            mentions_others=any(user != me.user_id for user in mentioned) or "<!subteam^" in reading.own_markup,
            own=own,
            more_follows=len(message.text or reading.text) >= _SHORTEST_SPLIT_PART,
            author=author,
            provider_time=datetime.fromtimestamp(float(message.edited.ts if message.edited else message.ts), UTC),
            event="message",
            attachments=list(filter(None, map(attachment_of, message.files))),
        )

    async def _message_event(self, callback: Callback) -> Fact | None:
        event = shaped(callback.event, MessageEvent)
        if event.subtype == "message_deleted" and event.deleted_ts:
            return _removal(event.channel, event.deleted_ts, "message_deleted")
        message = event.message or shaped(callback.event, Message)
        if message.subtype == "tombstone":
            return _removal(event.channel, message.ts, "tombstone")
        changed = event.subtype == "message_changed"
        if changed and event.previous_message and _shows_the_same(event.previous_message, message):
            return None  # The thread grew.
        me = await self._identity(callback)
        fact = await self.message_fact(event.channel, message, me)
        if fact:
            fact.entry.edited = changed or message.edited is not None
            if callback.event["type"] == "app_mention" and not (fact.entry.own or fact.entry.addressed):
                fact.entry.addressed = not _only_quotes(message, me)
        return fact

    async def _author(self, message: Message, own: bool) -> Author | None:
        if _is_notice(message):
            return Author(id="USLACKBOT", name="Slack", bot=True)
        author_id = message.user or message.bot_id
        if author_id is None:
            return None
        if message.user and not own:
            person = await self._directory.person(author_id)
            # A message that an app posts with a member's token has both ids, and counts as that member's.
            if person.trusted or not message.bot_id:
                return person
        name = (message.bot_profile and message.bot_profile.name) or message.username
        return Author(id=author_id, name=name, bot=True)

    async def _identity(self, callback: Callback) -> Identity:
        try:
            return await self._directory.identity()
        except CredentialsRefused:
            # The event names the bot too, so facts are still accepted while the token is invalid.
            return Identity(next((grant.user_id for grant in callback.authorizations if grant.is_bot), None))


def _channel(channel_id: str) -> Channel:
    """Infers the channel's kind from its id, since only some events name the channel's type."""
    if channel_id.startswith("D"):
        return Channel(id=channel_id, kind="im_dm", reply_mode="channel")
    return Channel(id=channel_id, kind="im_group", reply_mode="entry")


def _shows_the_same(before: Message, after: Message) -> bool:
    old, new = Reading(before, {}), Reading(after, {})
    return (old.text, old.content, len(before.files)) == (new.text, new.content, len(after.files))


def _is_notice(message: Message) -> bool:
    subtype = message.subtype or ""
    return subtype in _NOTICES or subtype.startswith(_NOTICE_PREFIXES) or message.user in _SYSTEM_USERS


def _only_quotes(message: Message, me: Identity) -> bool:
    """Whether Slack reported a mention of the app that is in someone else's words, such as a quotation."""
    # An app's own blocks may mention the agent where its `text` does not.
    in_blocks = Reading(replace(message, text=None, attachments=[]), {}).own_markup
    return me.user_id in Reading(message, {}).users and me.user_id not in mentioned_users(in_blocks)


def _removal(channel_id: str, ts: str, lifecycle: str) -> Fact:
    return Fact(
        kind="entry_removed",
        source_event_id=f"removed:{channel_id}:{ts}",
        channel=_channel(channel_id),
        entry=Entry(id=ts),
        provider_lifecycle=lifecycle,
    )


def _reaction(event: ReactionEvent, kind: str, me: Identity) -> Fact | None:
    if event.user == me.user_id or not (event.item.channel and event.item.ts):
        return None
    return Fact(
        kind="reaction",
        source_event_id=f"{kind}:{event.item.channel}:{event.user}:{event.event_ts}",
        channel=_channel(event.item.channel),
        entry=Entry(id=event.item.ts),
        reaction=Reaction(key=event.reaction, actor_id=event.user, op="add" if kind == "reaction_added" else "remove"),
    )


def _action(press: Press, person: Author) -> Action:
    value: str | list[str] | None = press.value
    if press.selected_option:
        value = press.selected_option.value
    elif press.selected_options is not None:
        value = [choice.value for choice in press.selected_options]
    name = press.action_id.partition(":")[0] if press.action_id.startswith(CARD_ID_PREFIX) else press.action_id
    return Action(id=name, actor_id=person.id, value=value, trusted=person.trusted, actor_name=person.name)
