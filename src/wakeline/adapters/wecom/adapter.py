"""The WeCom adapter class: capabilities, set-up guide and config check."""

from collections.abc import AsyncIterator, Mapping
from typing import Any

from wakeline.adapters.api import (
    Account,
    Adapter,
    Attachment,
    Capabilities,
    Context,
    Draft,
    Drafter,
    File,
    Link,
    Send,
    Sent,
    msg,
)
from wakeline.adapters.wecom import files
from wakeline.adapters.wecom.chats import request_to_answer
from wakeline.adapters.wecom.config import WeComConfig
from wakeline.adapters.wecom.connection import Connection
from wakeline.adapters.wecom.drafts import StreamDrafter
from wakeline.adapters.wecom.inbound import Inbound
from wakeline.adapters.wecom.markdown import TEXT_LIMIT, measure
from wakeline.adapters.wecom.outbound import Outbound


class WeComAdapter(Adapter[WeComConfig]):
    config_model = WeComConfig
    capabilities = Capabilities(
        inbound=frozenset({"entry", "action", "attachment", "trust"}),
        outbound=frozenset({"post", "card", "file"}),
        text_limit=TEXT_LIMIT,
        send_interval_s=0.5,
        drafts=True,
        sends_on_connection=True,
        short_lived_files=True,
    )

    def __init__(self, config: WeComConfig, context: Context) -> None:
        super().__init__(config, context)
        self.inbound = Inbound(context)
        self._connection = Connection(config, context, self.inbound)
        self._outbound = Outbound()

    @classmethod
    def setup_guide(cls, agent_name: str) -> str:
        return msg(
            "1. In WeCom's workbench or admin console, create an **AI bot** (智能机器人) named {name}.\n"
            "2. Choose **API mode** (API 模式), and then the **long connection** (长连接).\n"
            "3. Copy the **Bot ID** and the **Secret**, and save the bot.\n"
            "4. Stop any other program that uses this bot: WeCom allows it one connection.",
            name=agent_name,
        )

    def next_steps(self) -> str:
        return msg("Open the bot in WeCom, or add it to a group, where it hears only mentions.")

    async def check(self) -> Account:
        await self._connection.check()
        return Account(self.config.bot_id)

    def measure(self, markdown: str) -> int:
        return measure(markdown)

    def takes_file(self, file: File, route: Mapping[str, Any]) -> bool:
        return len(file.content) in files.FILE_SIZES

    async def send(self, send: Send) -> Sent:
        return await self._outbound.send(self._connection.client(), send)

    def drafter(self, draft: Draft) -> Drafter | None:
        can_stream = draft.handle or request_to_answer(draft.route)
        return StreamDrafter(self._connection, self.context) if can_stream else None

    def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        return files.download(self.context, attachment.ref, self.config.socket_url)

    @property
    def listens(self) -> bool:
        return True

    async def listen(self, link: Link) -> None:
        await self._connection.listen(link)
