"""The DingTalk adapter class: capabilities, set-up guide and config check."""

from collections.abc import AsyncIterator, Awaitable, Mapping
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
    Permanent,
    Send,
    Sent,
    UnknownOutcome,
    msg,
)
from wakeline.adapters.dingtalk import cards, connection, drafts
from wakeline.adapters.dingtalk.chats import SESSION_ENTRY, direct_chat
from wakeline.adapters.dingtalk.client import Client, QuotaSpent, ScopeMissing
from wakeline.adapters.dingtalk.config import DingTalkConfig
from wakeline.adapters.dingtalk.inbound import Inbound
from wakeline.adapters.dingtalk.markdown import TEXT_LIMIT, measure
from wakeline.adapters.dingtalk.outbound import MAX_FILE_BYTES, Outbound

_NOTHING = "wakeline-check"


class DingTalkAdapter(Adapter[DingTalkConfig]):
    config_model = DingTalkConfig
    capabilities = Capabilities(
        inbound=frozenset({"entry", "action", "attachment", "trust"}),
        outbound=frozenset({"post", "delete", "card", "file"}),
        text_limit=TEXT_LIMIT,
        send_interval_s=0.2,
        drafts=True,
        short_lived_files=True,
        reply_window=True,
    )

    def __init__(self, config: DingTalkConfig, context: Context) -> None:
        super().__init__(config, context)
        self._client = Client(config, context.http)
        self._outbound = Outbound(self._client, context)
        self.inbound = Inbound(context)

    @classmethod
    def setup_guide(cls, agent_name: str) -> str:
        return msg(
            "1. At https://open-dev.dingtalk.com, create an internal app named {name}.\n"
            "2. Add the **Robot** capability (机器人), and choose **Stream mode** for its messages.\n"
            "3. Under **Permissions** (权限管理), add `qyapi_robot_sendmsg`, `Card.Instance.Write` and "
            "`Card.Streaming.Write`.\n"
            "4. Publish a version. Until then, DingTalk does not say who is a member of your organisation.\n"
            "5. Under **Credentials** (凭证与基础信息), copy the **Client ID** and the **Client Secret**.",
            name=agent_name,
        )

    def next_steps(self) -> str:
        return msg("Search for the robot in DingTalk, or add it to a group, where it hears only mentions.")

    async def check(self) -> Account:
        """DingTalk does not list an app's permissions, so each is tried on a message that does not exist."""
        client = self._client
        await client.socket_url()
        try:
            lacking = {
                "qyapi_robot_sendmsg": await _is_denied(self._outbound.recall(direct_chat(_NOTHING).id, _NOTHING)),
                "Card.Instance.Write": await _is_denied(cards.update(client, _NOTHING, {"tips": "…"})),
                "Card.Streaming.Write": await _is_denied(drafts.stream(client, _NOTHING, "…")),
            }
        except QuotaSpent as error:
            return Account(self.config.client_id, (str(error),))
        problems = (
            msg("The app lacks the permission {name}: add it and publish a version", name=scope)
            for scope, is_lacking in lacking.items()
            if is_lacking
        )
        return Account(self.config.client_id, tuple(problems))

    def measure(self, markdown: str) -> int:
        return measure(markdown)

    def takes_file(self, file: File, route: Mapping[str, Any]) -> bool:
        return 0 < len(file.content) <= MAX_FILE_BYTES and SESSION_ENTRY not in route

    async def send(self, send: Send) -> Sent:
        return await self._outbound.send(send)

    def drafter(self, draft: Draft) -> Drafter | None:
        return None if SESSION_ENTRY in draft.route else drafts.CardDrafter(self._client, self._outbound)

    def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        return self._client.download(attachment.ref)

    @property
    def listens(self) -> bool:
        return True

    async def listen(self, link: Link) -> None:
        await connection.listen(self.context.http, await self._client.socket_url(), self.inbound, link)


async def _is_denied(attempt: Awaitable[None]) -> bool:
    try:
        await attempt
    except QuotaSpent:
        raise
    except (Permanent, UnknownOutcome) as error:
        return isinstance(error, ScopeMissing)
    return False
