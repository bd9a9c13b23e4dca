"""Turns a Discord message into an entry, whether it arrived, was replied to or was read back."""

from wakeline.adapters.api import Author, Embed, Entry, Forward, Part, Placeholder
from wakeline.adapters.discord.content import MENTION, Body, without_quotations, written_text
from wakeline.adapters.discord.directory import Directory
from wakeline.adapters.discord.payloads import Content, Member, Message

# Discord's own lines about a channel, such as of a pin or a new member. A type that is not listed may be a person's.
NOTICE_TYPES = frozenset({*range(1, 19), 21, 22, *range(24, 33), *range(36, 40), 44, 46, 63})
# A name is copied into the text at each mention, so its length is capped, at Discord's own limit.
_LONGEST_NAME = 100
# Looking up a mentioned channel may cost a request, and anyone can fill a message with channel ids.
_MAX_CHANNEL_LOOKUPS = 5


class Entries:
    def __init__(self, trusted_role_ids: tuple[str, ...], directory: Directory) -> None:
        self._trusted_roles = frozenset(trusted_role_ids)
        self._directory = directory

    def trusts(self, guild_id: str | None, member: Member | None) -> bool:
        # A server's id is also the id of its @everyone role.
        return bool(guild_id and member and self._trusted_roles & {guild_id, *member.roles})

    async def member_of(self, message: Message, bot_id: str) -> Member | None:
        """The author's roles, if they can matter. Only a live message carries them."""
        if message.member or not message.guild_id or not self._trusted_roles:
            return message.member
        is_member = not message.webhook_id and message.author.id != bot_id
        return await self._directory.member(message.guild_id, message.author.id) if is_member else None

    async def entry(self, message: Message, thread_id: str | None, member: Member | None, bot_id: str) -> Entry:
        author, body = message.author, await self._body(message, message)
        if message.type in NOTICE_TYPES:
            text, files, mentioned = "", [], set[str]()
            content: list[Part] = [Embed(f"notice from Discord, of type {message.type}", content=body.nested())]
        else:
            text, files, mentioned = body.text, body.files, await self._mentioned(message, bot_id)
            content = [*await self._heading(message), *body.parts, *await self._forwards(message)]
        if not (text or content or files):
            content = [Placeholder("a message whose content Discord does not show to this bot")]
        trusted = self.trusts(message.guild_id, member)
        return Entry(
            id=message.id,
            thread_id=thread_id,
            reply_to_id=message.reply_to_id,
            text=text,
            content=content,
            attachments=files,
            addressed=bot_id in mentioned,
            mentions_others=bool(mentioned - {bot_id}),
            own=author.id == bot_id,
            author=Author(id=author.id, name=author.name or None, bot=author.bot, trusted=trusted),
            provider_time=message.edited_timestamp or message.timestamp,
            event="message",
        )

    async def _heading(self, message: Message) -> list[Part]:
        """What Discord shows above the message."""
        parts: list[Part] = []
        if message.id == message.channel_id and (title := (await self._directory.channel(message.id)).name):
            parts.append(Embed("forum post", title))
        if used := message.interaction:
            parts.append(Embed("command answered", text=f"{used.user.name} used /{used.name}"))
        if message.activity:
            parts.append(Placeholder("an invitation to an activity"))
        return parts

    async def _forwards(self, message: Message) -> list[Part]:
        forwards: list[Part] = []
        for snapshot in message.message_snapshots:
            # Discord does not say who wrote a forwarded message.
            forward = Forward((await self._body(snapshot.message, message)).nested(), time=snapshot.message.timestamp)
            if (origin := message.message_reference) and origin.channel_id and origin.message_id:
                path = f"{origin.guild_id or '@me'}/{origin.channel_id}/{origin.message_id}"
                forward.url, forward.entry_id = f"https://discord.com/channels/{path}", origin.message_id
                is_near = origin.guild_id and origin.guild_id == message.guild_id
                source = await self._directory.channel(origin.channel_id) if is_near else None
                forward.channel_id = (source and source.thread_parent_id) or origin.channel_id
            forwards.append(forward)
        return forwards

    async def _body(self, content: Content, message: Message) -> Body:
        names = {user.id: _handle("@", user.username) for user in content.mentions}
        if message.guild_id:
            tags = MENTION.findall(written_text(content))
            if any(sign == "@&" for sign, _ in tags):
                names |= {role.id: _handle("@", role.name) for role in await self._directory.roles(message.guild_id)}
            for channel_id in sorted({identifier for sign, identifier in tags if sign == "#"})[:_MAX_CHANNEL_LOOKUPS]:
                names[channel_id] = _handle("#", (await self._directory.channel(channel_id)).name or channel_id)
        return Body(content, f"{message.channel_id}/{message.id}", names)

    async def _mentioned(self, message: Message, bot_id: str) -> set[str]:
        """The ids that the sender's own words mention. A mention of the bot's own role counts as one of the bot."""
        written = {identifier for _, identifier in MENTION.findall(without_quotations(written_text(message)))}
        mentioned = written & {user.id for user in message.mentions}
        if message.guild_id and (role_ids := written.intersection(message.mention_roles)):
            for role in await self._directory.roles(message.guild_id):
                if role.id in role_ids:
                    mentioned.add(bot_id if role.tags and role.tags.bot_id == bot_id else role.id)
        return mentioned


def _handle(sign: str, name: str) -> str:
    return sign + "_".join(name[:_LONGEST_NAME].split())
