"""The LINE adapter class: capabilities, set-up guide, config check and webhook registration."""

from collections.abc import AsyncIterator
from contextlib import suppress
from urllib.parse import urlsplit

from msgspec import Struct

from wakeline.adapters.api import (
    Account,
    Adapter,
    Attachment,
    Capabilities,
    Context,
    Send,
    Sent,
    as_chat_text,
    msg,
    utf16_length,
)
from wakeline.adapters.line.client import Client, NotFound, quota_spent
from wakeline.adapters.line.config import LineConfig
from wakeline.adapters.line.inbound import Inbound
from wakeline.adapters.line.outbound import Outbound

DOOR_KIND = "events"
_TEXT_LIMIT = 5000


class _Bot(Struct, rename="camel"):
    basic_id: str
    display_name: str


class _Webhook(Struct):
    endpoint: str = ""
    active: bool = False


class _Quota(Struct):
    value: int | None = None


class _Consumption(Struct, rename="camel"):
    total_usage: int


class LineAdapter(Adapter[LineConfig]):
    config_model = LineConfig
    capabilities = Capabilities(
        inbound=frozenset({"entry", "edit", "removal", "action", "attachment"}),
        outbound=frozenset({"post", "reply", "card", "typing"}),
        text_limit=_TEXT_LIMIT,
        # A push has a retry key, but a free reply has none.
        recovery="label",
    )

    def __init__(self, config: LineConfig, context: Context) -> None:
        super().__init__(config, context)
        self._client = Client(config, context)
        self._outbound = Outbound(self._client, context)
        self.inbound = Inbound(self._client, context)

    @classmethod
    def setup_guide(cls, agent_name: str) -> str:
        return msg(
            "1. At https://manager.line.biz, create an Official Account named {name}.\n"
            "2. Under **Settings > Messaging API**, enable the Messaging API.\n"
            "3. At https://developers.line.biz/console, open its channel and copy the **Channel secret** from "
            "**Basic settings**.\n"
            "4. On the **Messaging API** tab, issue a **Channel access token** and copy it.",
            name=agent_name,
        )

    def next_steps(self) -> str:
        return msg(
            "1. On the channel's **Messaging API** tab, check that the webhook URL is {url}\n"
            "2. Turn on **Use webhook** and **Webhook redelivery**, and turn off **Auto-reply messages**.\n"
            "3. For groups, turn on **Allow bot to join group chats**.\n"
            "4. Add the account as a friend with the QR code there.",
            url=self.context.webhook_url(DOOR_KIND),
        )

    async def check(self) -> Account:
        bot = await self._client.get("info", _Bot)
        problems = await self._webhook_problems()
        allowed = (await self._client.get("message/quota", _Quota)).value
        used = (await self._client.get("message/quota/consumption", _Consumption)).total_usage
        if allowed is not None and used >= allowed:
            problems.append(quota_spent())
        return Account(f"{bot.display_name} ({bot.basic_id})", tuple(problems))

    async def _webhook_problems(self) -> list[str]:
        door, problems = urlsplit(self.context.webhook_url(DOOR_KIND)), []
        if door.scheme != "https":
            problems.append(msg("LINE calls only https addresses. Start the server with an https --public-url"))
        with suppress(NotFound):  # The channel has no webhook yet.
            webhook = await self._client.get("channel/webhook/endpoint", _Webhook)
            if not webhook.endpoint.startswith(f"{door.scheme}://{door.netloc}/"):
                problems.append(
                    msg("The channel's webhook leads elsewhere, and Wakeline replaces it. Use a channel of its own")
                )
            if not webhook.active:
                problems.append(msg("LINE sends no messages until you turn on Use webhook on the Messaging API tab"))
        return problems

    async def maintain(self) -> None:
        if (url := self.context.webhook_url(DOOR_KIND)).startswith("https://"):
            await self._client.write("PUT", "channel/webhook/endpoint", {"endpoint": url}, dict)

    def measure(self, markdown: str) -> int:
        return utf16_length(markdown if len(markdown) > 4 * _TEXT_LIMIT else as_chat_text(markdown))

    async def send(self, send: Send) -> Sent:
        return await self._outbound.send(send)

    def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        kind, _, message_id = attachment.ref.partition(":")
        return self._client.download(message_id, is_recording=kind in ("audio", "video"))
