"""Translates Discord's Gateway events and interactions into facts."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec import ValidationError, convert

from wakeline.adapters.api import CARD_ID_PREFIX, Action, Channel, Entry, Fact, Reaction
from wakeline.adapters.discord.content import fitting
from wakeline.adapters.discord.directory import Directory
from wakeline.adapters.discord.entries import NOTICE_TYPES, Entries
from wakeline.adapters.discord.payloads import (
    Deletion,
    DiscordChannel,
    Identified,
    Interaction,
    Message,
    ReactionChange,
)

_COMPONENT_USED = 3
_PREVIEW_ARRIVES_WITHIN = timedelta(minutes=1)
# A message holds 2,000 characters, so a text near that length may be one part of a longer one.
_SHORTEST_SPLIT_PART = 1700


class Inbound:
    def __init__(self, entries: Entries, directory: Directory) -> None:
        self._entries = entries
        self._directory = directory

    async def facts_of(self, event: str, payload: Any, *, bot_id: str, delivery_id: str) -> list[Fact]:
        """The event's facts, or none if its shape is unknown. `delivery_id` identifies an event without an id."""
        with suppress(ValidationError, UnicodeEncodeError):
            match event:
                case "MESSAGE_CREATE" | "MESSAGE_UPDATE":
                    return await self._messages(convert(payload, Message), event == "MESSAGE_UPDATE", bot_id)
                case "MESSAGE_DELETE" | "MESSAGE_DELETE_BULK":
                    return await self._removals(convert(payload, Deletion))
                case "MESSAGE_REACTION_ADD" | "MESSAGE_REACTION_REMOVE":
                    change = convert(payload, ReactionChange)
                    if change.user_id != bot_id:
                        return await self._reactions(change, event.endswith("ADD"), delivery_id)
                case "INTERACTION_CREATE":
                    return self.actions(convert(payload, Interaction))
                case "CHANNEL_CREATE" | "CHANNEL_UPDATE" | "THREAD_CREATE" | "THREAD_UPDATE":
                    self._directory.learn(convert(payload, DiscordChannel))
                case "GUILD_ROLE_CREATE" | "GUILD_ROLE_UPDATE" | "GUILD_ROLE_DELETE" if isinstance(payload, dict):
                    self._directory.forget_roles(str(payload.get("guild_id")))
        return []

    def actions(self, interaction: Interaction) -> list[Fact]:
        user = interaction.member.user if interaction.member else interaction.user
        discord_channel, message, data = interaction.channel, interaction.message, interaction.data
        if not (
            interaction.type == _COMPONENT_USED and user and discord_channel and message and data and data.custom_id
        ):
            return []
        button, value = data.custom_id, None
        if button.startswith(CARD_ID_PREFIX):
            button, _, value = button.partition(":")
        channel, thread_id = _channel_and_thread(discord_channel, interaction.guild_id)
        action = Action(
            id=button,
            value=value or data.values,
            actor_id=user.id,
            actor_name=user.name or None,
            trusted=self._entries.trusts(interaction.guild_id, interaction.member),
        )
        entry = Entry(id=message.id, thread_id=thread_id)
        return [Fact(kind="action", source_event_id=interaction.id, channel=channel, entry=entry, action=action)]

    async def _locate(self, channel_id: str, guild_id: str | None) -> tuple[Channel, str | None]:
        return _channel_and_thread(
            await self._directory.channel(channel_id) if guild_id else DiscordChannel(channel_id), guild_id
        )

    async def _messages(self, message: Message, updated: bool, bot_id: str) -> list[Fact]:
        edited_at = message.edited_timestamp
        # An update without an edit time adds a link's preview to a new message, or is something else, such as a pin.
        is_preview = message.embeds and datetime.now(UTC) - message.timestamp < _PREVIEW_ARRIVES_WITHIN
        if message.type in NOTICE_TYPES or (updated and not (edited_at or is_preview)):
            return []
        channel, thread_id = await self._locate(message.channel_id, message.guild_id)
        entry = await self._entry(message, thread_id, bot_id)
        entry.edited = updated and edited_at is not None
        # The comment on a forward is a message of its own, sent after it.
        entry.more_follows = bool(message.message_snapshots) or len(message.content) >= _SHORTEST_SPLIT_PART
        if quoted := fitting(message.referenced_message, Identified):
            entry.reply_to_id = quoted.id
            # Bots quote by default, so their replies would wake each other without end.
            entry.addressed |= bool(quoted.author and quoted.author.id == bot_id and not message.author.bot)
        if replied_to := fitting(message.referenced_message, Message):
            replied_to.guild_id = message.guild_id
            is_here = replied_to.channel_id == message.channel_id
            entry.reply_to = await self._entry(replied_to, thread_id if is_here else None, bot_id)
        version = f":{edited_at.isoformat()}" if edited_at else ":preview" if updated else ""
        return [Fact(kind="entry", source_event_id=message.id + version, channel=channel, entry=entry)]

    async def _entry(self, message: Message, thread_id: str | None, bot_id: str) -> Entry:
        return await self._entries.entry(message, thread_id, await self._entries.member_of(message, bot_id), bot_id)

    async def _removals(self, deletion: Deletion) -> list[Fact]:
        channel, _ = await self._locate(deletion.channel_id, deletion.guild_id)
        return [
            Fact(kind="entry_removed", source_event_id=f"{entry_id}:removed", channel=channel, entry=Entry(id=entry_id))
            for entry_id in ([deletion.id] if deletion.id else deletion.ids)
        ]

    async def _reactions(self, change: ReactionChange, added: bool, delivery_id: str) -> list[Fact]:
        key = change.emoji.name or change.emoji.id
        if not key:
            return []
        channel, _ = await self._locate(change.channel_id, change.guild_id)
        reaction = Reaction(key=key, actor_id=change.user_id, op="add" if added else "remove")
        entry = Entry(id=change.message_id)
        return [Fact(kind="reaction", source_event_id=delivery_id, channel=channel, entry=entry, reaction=reaction)]


def _channel_and_thread(discord_channel: DiscordChannel, guild_id: str | None) -> tuple[Channel, str | None]:
    """In Discord a thread is a channel of its own, whose id is that of the message that started it."""
    if not guild_id:
        return Channel(id=discord_channel.id, kind="im_dm", reply_mode="channel"), None
    if discord_channel.thread_parent_id:
        return Channel(id=discord_channel.thread_parent_id, kind="im_group", reply_mode="entry"), discord_channel.id
    return Channel(
        id=discord_channel.id,
        kind="im_group",
        reply_mode="entry",
        name=discord_channel.name,
        topic=discord_channel.topic,
    ), None
