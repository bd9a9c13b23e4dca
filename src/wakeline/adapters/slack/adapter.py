"""The Slack adapter class: capabilities, set-up guide and config check."""

from collections.abc import AsyncIterator, Mapping
from typing import Any

from wakeline.adapters.api import (
    Account,
    Adapter,
    Attachment,
    Capabilities,
    Channel,
    Context,
    CredentialsRefused,
    Draft,
    Drafter,
    Link,
    MessageDrafter,
    Permanent,
    Send,
    Sent,
    ThreadHistory,
    Way,
    msg,
    utf16_length,
)
from wakeline.adapters.slack import setup
from wakeline.adapters.slack.client import Client, parse_response
from wakeline.adapters.slack.config import SlackConfig
from wakeline.adapters.slack.connection import Connection
from wakeline.adapters.slack.directory import Directory
from wakeline.adapters.slack.drafts import choose_drafter
from wakeline.adapters.slack.files import Files
from wakeline.adapters.slack.history import History, read_thread
from wakeline.adapters.slack.inbound import Inbound
from wakeline.adapters.slack.markdown import escaped, to_slack
from wakeline.adapters.slack.outbound import Outbound
from wakeline.adapters.slack.streams import Streams


class SlackAdapter(Adapter[SlackConfig]):
    config_model = SlackConfig
    capabilities = Capabilities(
        inbound=frozenset({"entry", "edit", "removal", "reaction", "action", "attachment", "thread", "trust"}),
        outbound=frozenset({"post", "reply", "edit", "delete", "react", "card", "file"}),
        text_limit=12_000,
        command_mark="!",
        recovery="read_back",
        send_interval_s=1,
        global_ids=True,
        drafts=True,
        reads=frozenset({"thread"}),
    )
    ways = (
        Way("Socket Mode, which needs no public address", needs=("app_token",)),
        Way("The Events API", needs=("signing_secret",)),
    )

    def __init__(self, config: SlackConfig, context: Context) -> None:
        super().__init__(config, context)
        self._client = Client(context, config.api_url, config.bot_token)
        self._app_client = Client(context, config.api_url, config.app_token) if config.app_token else None
        self._directory = Directory(self._client)
        self._streams = Streams(self._client, self._directory)
        self._outbound = Outbound(self._client, self._directory, self._streams)
        self._files = Files(self._client)
        self.inbound = Inbound(self._directory, self._files)

    @classmethod
    def setup_guide(cls, agent_name: str) -> str:
        return setup.guide(agent_name)

    def next_steps(self) -> str:
        talk = msg("Send the app a direct message, or invite it to a channel with `/invite` and mention it.")
        if self.listens:
            return talk
        return msg(
            "In the app's settings, turn **Socket Mode** off, and enter these request URLs:\n\n"
            "- **Event Subscriptions**: `{url}`\n"
            "- **Interactivity & Shortcuts**: `{other_url}`\n\n"
            "{cause}",
            url=self.context.webhook_url("events"),
            other_url=self.context.webhook_url("interactions"),
            cause=talk,
        )

    async def check(self) -> Account:
        response = await self._client.request("auth.test")
        answer = parse_response("auth.test", response)
        problems = []
        if (header := response.headers.get("X-OAuth-Scopes")) is not None:
            granted = {scope.strip() for scope in header.split(",")}
            problems = [
                f"Without the scope `{scope}`, {effect}. Add it under OAuth & Permissions and reinstall the app."
                for scope, effect in setup.SCOPES.items()
                if scope not in granted
            ]
        if not answer.get("bot_id"):
            problems.append("`bot_token` is a person's token, whose messages are ignored. Use the one starting xoxb-.")
        if self._app_client:
            try:
                await self._app_client.read("apps.connections.open")
            except (CredentialsRefused, Permanent) as error:
                message = f"`app_token` must be an app-level token with the scope connections:write. {error}"
                raise CredentialsRefused(message) from None
        return Account(name=f"@{answer.get('user')} in {answer.get('team')}", problems=tuple(problems))

    def measure(self, markdown: str) -> int:
        return max(utf16_length(escaped(markdown)), utf16_length(to_slack(markdown)))

    async def send(self, send: Send) -> Sent:
        return await self._outbound.send(send)

    def drafter(self, draft: Draft) -> Drafter:
        # A workspace may edit 50 times a minute, of which progress messages take up to 20. Posts have a higher limit.
        editing = MessageDrafter(self, account_interval_s=2)
        editing.start_interval_s = 0.2
        return choose_drafter(draft, self._streams, self._outbound, editing)

    async def find_sent(self, send: Send) -> Sent | None:
        return await self._outbound.find(send)

    async def read_thread(self, channel: Channel, thread_id: str, limit: int) -> ThreadHistory:
        return await read_thread(self._client, self._directory, self.inbound, channel.id, thread_id, limit)

    def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        return self._files.download(attachment.ref)

    async def direct_channel(self, user_id: str, route: Mapping[str, Any]) -> Channel | None:
        # chat.postMessage takes a user's id as the channel, and needs no further scope for it.
        return Channel(id=user_id, kind="im_dm", reply_mode="channel")

    @property
    def listens(self) -> bool:
        return self._app_client is not None

    async def listen(self, link: Link) -> None:
        if self._app_client:
            history = History(self._client, self._directory, self.inbound)
            await Connection(self._app_client, self.inbound, history).listen(link)
