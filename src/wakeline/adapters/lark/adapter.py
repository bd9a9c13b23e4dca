"""The Lark adapter class: capabilities, set-up guide and config check."""

from collections.abc import AsyncIterator, Mapping
from typing import Any

from wakeline.adapters.api import (
    Account,
    Adapter,
    Attachment,
    Capabilities,
    Channel,
    Context,
    Draft,
    Drafter,
    Entry,
    Link,
    MessageDrafter,
    Permanent,
    Send,
    Sent,
    ThreadHistory,
    Way,
    msg,
)
from wakeline.adapters.lark.client import Client, parse_response
from wakeline.adapters.lark.config import LarkConfig
from wakeline.adapters.lark.directory import Directory, Located
from wakeline.adapters.lark.drafts import ACCOUNT_INTERVAL_S, INTERVAL_S, CardDrafter
from wakeline.adapters.lark.history import History
from wakeline.adapters.lark.inbound import Inbound
from wakeline.adapters.lark.markdown import measure
from wakeline.adapters.lark.outbound import Outbound
from wakeline.adapters.lark.payloads import Page
from wakeline.adapters.lark.read_back import ReadBack

_CHECK_TIMEOUT_S = 15
_SYNC_EVERY_S = 300
_SCOPES = (
    "im:message",
    "im:message:send_as_bot",
    "im:message.p2p_msg:readonly",
    "im:message.group_at_msg:readonly",
    "im:message.group_msg",
    "im:message.reactions:read",
    "im:resource",
    "cardkit:card:write",
    "im:chat:readonly",
    "tenant:tenant:readonly",
    "contact:contact.base:readonly",
    "contact:user.base:readonly",
)


class LarkAdapter(Adapter[LarkConfig]):
    config_model = LarkConfig
    capabilities = Capabilities(
        inbound=frozenset({"entry", "removal", "reaction", "action", "attachment", "thread", "trust"}),
        outbound=frozenset({"post", "reply", "edit", "delete", "react", "card", "file"}),
        # A card's request may be 30 KB. The remainder is left for the card's JSON and buttons.
        text_limit=22_000,
        recovery="idempotency_key",
        # Lark remembers a `uuid` for an hour.
        idempotency_window_s=3500,
        send_interval_s=0.2,
        drafts=True,
        reads=frozenset({"thread", "entry"}),
    )
    ways = (
        Way("The long connection, which needs no public address", sets={"transport": "socket"}),
        Way("A webhook with an Encrypt Key", needs=("encrypt_key",), sets={"transport": "webhook"}),
        Way("A webhook with only a Verification Token", needs=("verification_token",), sets={"transport": "webhook"}),
    )

    def __init__(self, config: LarkConfig, context: Context) -> None:
        super().__init__(config, context)
        self._client = Client(config, context.http)
        self._directory = Directory(self._client)
        self.inbound = Inbound(config.app_id, context, self._directory)
        self._outbound = Outbound(self._client, self.inbound.threads)
        self._read_back = ReadBack(self._client, self._directory, self.inbound)
        self._webhook_history = History(context, self._client, self.inbound, on_progress=lambda: None)

    @classmethod
    def setup_guide(cls, agent_name: str) -> str:
        return msg(
            "1. At https://open.larksuite.com/app (Lark) or https://open.feishu.cn/app (Feishu), create a "
            "**custom app** named {name}.\n"
            "2. Under **Add Features**, add **Bot**.\n"
            "3. Under **Permissions & Scopes**, add {names}.\n"
            "4. Under **Version Management & Release**, publish a version.\n"
            "5. Under **Credentials & Basic Info**, copy the **App ID** and the **App Secret**.",
            name=agent_name,
            names=", ".join(f"`{scope}`" for scope in _SCOPES),
        )

    def next_steps(self) -> str:
        mode = (
            msg("the **persistent connection**")
            if self.listens
            else msg("the URL `{url}`", url=self.context.webhook_url("events"))
        )
        return msg(
            "1. With the gateway running, open **Events & Callbacks** and choose {cause}, for events and "
            "callbacks.\n"
            "2. Add the events `im.message.receive_v1`, `im.message.recalled_v1`, "
            "`im.message.reaction.created_v1` and `im.message.reaction.deleted_v1`, and the callback "
            "`card.action.trigger`.\n"
            "3. Publish a new version of the app.",
            cause=mode,
        )

    async def check(self) -> Account:
        problems, bot = [], None
        try:
            bot = await self._directory.fetch_bot(_CHECK_TIMEOUT_S)
        except Permanent as error:
            problems.append(f"The app has no bot: add the Bot feature and publish a version. {error}")
        try:
            await self._directory.fetch_tenant_key(_CHECK_TIMEOUT_S)
        except Permanent:
            problems.append("Members of your organisation count as strangers: add the scope tenant:tenant:readonly")
        scope = "im:chat:readonly"
        try:
            groups = parse_response(await self._client.request("GET", "im/v1/chats", params={"page_size": "1"}), Page)
            scope = "im:message.group_msg"
            for group in groups.items or []:
                query = {
                    "container_id_type": "chat",
                    "container_id": parse_response(group, Located).chat_id,
                    "page_size": "1",
                }
                await self._client.request("GET", "im/v1/messages", params=query)
        except Permanent:
            problems.append(f"Groups cannot be caught up on after downtime: add the scope {scope}")
        return Account(name=bot.app_name if bot else self.config.app_id, problems=tuple(problems))

    def measure(self, markdown: str) -> int:
        return measure(markdown)

    async def send(self, send: Send) -> Sent:
        return await self._outbound.send(send)

    async def direct_channel(self, user_id: str, route: Mapping[str, Any]) -> Channel:
        return Channel(id=user_id, kind="im_dm", reply_mode="channel")

    def drafter(self, draft: Draft) -> Drafter:
        patcher = MessageDrafter(self, interval_s=INTERVAL_S, account_interval_s=ACCOUNT_INTERVAL_S)
        return patcher if isinstance(draft.handle, str) else CardDrafter(self._client, self._outbound, patcher)

    async def read_thread(self, channel: Channel, thread_id: str, limit: int) -> ThreadHistory:
        return await self._read_back.thread(channel.id, thread_id, limit)

    async def read_entry(self, channel: Channel, entry_id: str) -> Entry | None:
        return await self._read_back.entry(channel.id, entry_id)

    def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        return self._client.download(attachment.ref)

    @property
    def listens(self) -> bool:
        return self.config.transport == "socket"

    async def listen(self, link: Link) -> None:
        from wakeline.adapters.lark.connection import Connection

        history = History(self.context, self._client, self.inbound, on_progress=link.alive)
        await Connection(self.inbound, history, link).listen(self.context.http, await self._client.socket_url())

    async def maintain(self) -> float | None:
        if self.listens:
            return None
        await self._webhook_history.sync()
        return _SYNC_EVERY_S
