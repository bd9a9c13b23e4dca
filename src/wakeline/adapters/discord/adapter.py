"""The Discord adapter class: capabilities, set-up guide and config check."""

from collections.abc import AsyncIterator

from wakeline.adapters.api import (
    Account,
    Adapter,
    Attachment,
    Capabilities,
    Channel,
    Context,
    Draft,
    Drafter,
    Link,
    MessageDrafter,
    Permanent,
    Send,
    Sent,
    ThreadHistory,
    fetch_file,
    msg,
)
from wakeline.adapters.discord.client import Client
from wakeline.adapters.discord.config import DiscordConfig
from wakeline.adapters.discord.connection import Connection
from wakeline.adapters.discord.content import uploads_of
from wakeline.adapters.discord.directory import Directory
from wakeline.adapters.discord.entries import Entries
from wakeline.adapters.discord.inbound import Inbound
from wakeline.adapters.discord.markdown import TEXT_LIMIT, measure
from wakeline.adapters.discord.outbound import Outbound
from wakeline.adapters.discord.payloads import Application, Identified, Message, User
from wakeline.adapters.discord.threads import ThreadReader

DOOR_KIND = "interactions"
_FILE_DOMAINS = ("cdn.discordapp.com", "media.discordapp.net")
# Add reactions, view channels, send, embed links, attach files, read history, open threads, send in threads.
_PERMISSIONS = sum(1 << bit for bit in (6, 10, 11, 14, 15, 16, 35, 38))


class DiscordAdapter(Adapter[DiscordConfig]):
    config_model = DiscordConfig
    capabilities = Capabilities(
        inbound=frozenset({"entry", "edit", "removal", "reaction", "action", "attachment", "thread", "trust"}),
        outbound=frozenset({"post", "reply", "edit", "delete", "react", "card", "file", "typing"}),
        text_limit=TEXT_LIMIT,
        recovery="idempotency_key",
        idempotency_window_s=120,  # Discord promises only "a few minutes".
        global_ids=True,
        reads=frozenset({"thread"}),
        drafts=True,
    )
    silence_limit_s = 120  # Heartbeats are about 41 seconds apart.

    def __init__(self, config: DiscordConfig, context: Context) -> None:
        super().__init__(config, context)
        self._client = Client(config, context)
        directory = Directory(self._client)
        self._outbound = Outbound(config, self._client, directory)
        entries = Entries(config.trusted_role_ids, directory)
        self._threads = ThreadReader(self._client, directory, entries)
        self.inbound = Inbound(entries, directory)

    @classmethod
    def setup_guide(cls, agent_name: str) -> str:
        return msg(
            "1. Open https://discord.com/developers/applications, press New Application and name it {name}.\n"
            "2. On its Bot page, switch on Message Content Intent, press Reset Token and copy the token.\n"
            "3. Add the bot to your server, with the Application ID from General Information: `{url}`",
            name=agent_name,
            url=_invitation("APPLICATION_ID"),
        )

    def next_steps(self) -> str:
        steps = msg("Send the bot a direct message, or mention it in a channel.")
        if self.config.public_key:
            url = self.context.webhook_url(DOOR_KIND)
            return msg("{cause} Set the application's Interactions Endpoint URL to {url}", cause=steps, url=url)
        return steps

    async def check(self) -> Account:
        bot = await self._client.read("GET", "/users/@me", User)
        application = await self._client.read("GET", "/applications/@me", Application)
        problems = []
        if not await self._client.read("GET", "/users/@me/guilds", list[Identified]):
            problems.append(f"The bot is in no server. Add it to one: {_invitation(application.id)}")
        if not application.reads_content:
            problems.append(
                "The bot can read only direct messages and mentions of its user. "
                "Switch on Message Content Intent on the application's Bot page"
            )
        endpoint = application.interactions_endpoint_url
        if endpoint and not (self.config.public_key and endpoint == self.context.webhook_url(DOOR_KIND)):
            problems.append(
                "Button presses will not arrive. Clear the application's Interactions Endpoint URL, "
                f"or set `public_key` and make the URL {self.context.webhook_url(DOOR_KIND)}"
            )
        return Account(bot.username, tuple(problems))

    def measure(self, markdown: str) -> int:
        return measure(markdown)

    def drafter(self, draft: Draft) -> Drafter:
        # Discord allows about 5 edits in 5 seconds in a channel, and a bot 50 requests a second.
        drafter = MessageDrafter(self, interval_s=1.25, account_interval_s=0.06)
        drafter.paced_by_thread = self.config.reply_in_threads and not draft.direct
        return drafter

    async def send(self, send: Send) -> Sent:
        return await self._outbound.send(send)

    async def read_thread(self, channel: Channel, thread_id: str, limit: int) -> ThreadHistory:
        return await self._threads.read(channel.id, thread_id, limit, direct=channel.kind == "im_dm")

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        ids = attachment.ref.split("/")
        if len(ids) != 3 or not all(identifier.isdecimal() for identifier in ids):
            raise Permanent("That is not a file from Discord")
        channel_id, message_id, upload_id = ids
        message = await self._client.read("GET", f"/channels/{channel_id}/messages/{message_id}", Message)
        url = next((it.url for part in message.parts for it in uploads_of(part) if it.id == upload_id), None)
        if url is None:
            raise Permanent("The file has been removed from its message")
        async for chunk in fetch_file(self.context.http, url, domains=_FILE_DOMAINS, api_url=self.config.api_url):
            yield chunk

    @property
    def listens(self) -> bool:
        return True

    async def listen(self, link: Link) -> None:
        await Connection(self.config, self.context, self._client, self.inbound, link).listen()


def _invitation(application_id: str) -> str:
    return f"https://discord.com/oauth2/authorize?client_id={application_id}&scope=bot&permissions={_PERMISSIONS}"
