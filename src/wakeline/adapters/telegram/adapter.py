"""The Telegram adapter class: capabilities, set-up guide, config check and webhook registration."""

from collections.abc import AsyncIterator

import msgspec

from wakeline.adapters.api import (
    Account,
    Adapter,
    Attachment,
    Capabilities,
    Context,
    Draft,
    Drafter,
    Link,
    MessageDrafter,
    Send,
    Sent,
    Way,
    msg,
)
from wakeline.adapters.telegram.client import Client
from wakeline.adapters.telegram.config import TelegramConfig
from wakeline.adapters.telegram.connection import Connection
from wakeline.adapters.telegram.drafts import PrivateDrafter
from wakeline.adapters.telegram.inbound import Inbound
from wakeline.adapters.telegram.markdown import TEXT_LIMIT, measure
from wakeline.adapters.telegram.outbound import Outbound
from wakeline.adapters.telegram.payloads import UPDATE_KINDS, Peer

DOOR_KIND = "updates"
_REGISTER_AGAIN_S = 3600


class _WebhookInfo(msgspec.Struct):
    url: str = ""
    pending_update_count: int = 0
    last_error_message: str = ""


class TelegramAdapter(Adapter[TelegramConfig]):
    config_model = TelegramConfig
    capabilities = Capabilities(
        inbound=frozenset({"entry", "edit", "reaction", "action", "attachment", "thread"}),
        outbound=frozenset({"post", "reply", "edit", "delete", "react", "card", "file", "typing"}),
        text_limit=TEXT_LIMIT,
        send_interval_s=1,
        drafts=True,
    )
    ways = (
        Way("Polling, which needs no public address", sets={"transport": "polling"}),
        Way("A webhook", sets={"transport": "webhook"}),
    )

    def __init__(self, config: TelegramConfig, context: Context) -> None:
        super().__init__(config, context)
        self._client = Client(config, context)
        self._outbound = Outbound(self._client, context)
        self.inbound = Inbound(self._client, context)

    @classmethod
    def setup_guide(cls, agent_name: str) -> str:
        return msg(
            "1. Open https://t.me/BotFather and send `/newbot`.\n"
            "2. Give it a name, such as {name}, and a username that ends in `bot`.\n"
            "3. Copy the token that BotFather shows.\n"
            "4. To use it in groups, send `/setprivacy` and choose Disable, so that it sees mentions.",
            name=agent_name,
        )

    def next_steps(self) -> str:
        return msg("Open a chat with the bot and press Start. In a group, mention it or reply to it.")

    async def check(self) -> Account:
        bot = await self._client.call("getMe", {}, Peer)
        webhook = await self._client.call("getWebhookInfo", {}, _WebhookInfo)
        problems = []
        if self.listens and webhook.url:
            problems.append(
                "This bot has a webhook, which polling removes. If another program needs it, make a new bot"
            )
        if not self.listens and not self.context.webhook_url(DOOR_KIND).startswith("https://"):
            problems.append(
                "Telegram calls only https addresses. Give the gateway one, or set `transport` to `polling`"
            )
        if not self.listens and webhook.pending_update_count and webhook.last_error_message:
            problems.append(f"Telegram cannot reach the gateway's public address: {webhook.last_error_message}")
        if not bot.can_read_all_group_messages:
            problems.append(
                "In groups the bot sees only commands and replies to it. "
                "For mentions, send /setprivacy to @BotFather, choose Disable, and add the bot to the group again"
            )
        return Account(f"@{bot.username}", tuple(problems))

    def measure(self, markdown: str) -> int:
        return measure(markdown)

    def drafter(self, draft: Draft) -> Drafter:
        # Telegram allows a bot 20 messages a minute in a group, one a second in other chats, and 30 a second in all.
        by_edits = MessageDrafter(self, interval_s=1.5 if draft.direct else 4, account_interval_s=0.1)
        has_fallen_back = isinstance(draft.handle, str)
        return PrivateDrafter(self._outbound, by_edits) if draft.direct and not has_fallen_back else by_edits

    async def send(self, send: Send) -> Sent:
        return await self._outbound.send(send)

    def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        return self._client.download(attachment.ref)

    @property
    def listens(self) -> bool:
        return self.config.transport == "polling"

    async def listen(self, link: Link) -> None:
        await Connection(self._client, self.context, self.inbound).listen(link)

    async def maintain(self) -> float | None:
        if self.listens:
            return None
        await self.inbound.bot()
        webhook = {
            "url": self.context.webhook_url(DOOR_KIND),
            "secret_token": self.config.webhook_secret,
            "allowed_updates": UPDATE_KINDS,
            "drop_pending_updates": False,
        }
        await self._client.call("setWebhook", webhook, bool)
        return _REGISTER_AGAIN_S
