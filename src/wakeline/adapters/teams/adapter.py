from base64 import urlsafe_b64encode
from collections.abc import AsyncIterator, Mapping
from functools import partial
from typing import Any

from wakeline.adapters.api import (
    Account,
    Adapter,
    Attachment,
    Capabilities,
    Context,
    File,
    Permanent,
    ProviderError,
    Send,
    Sent,
    converted,
    fetch_file,
)
from wakeline.adapters.teams import markdown as writing
from wakeline.adapters.teams import reactions
from wakeline.adapters.teams.auth import Verifier
from wakeline.adapters.teams.client import Connector, Graph
from wakeline.adapters.teams.config import TeamsConfig
from wakeline.adapters.teams.directory import Roster
from wakeline.adapters.teams.files import Files, is_picture
from wakeline.adapters.teams.inbound import THREAD_MARK
from wakeline.adapters.teams.notifications import Notifications
from wakeline.adapters.teams.subscriptions import Subscriptions


class TeamsAdapter(Adapter[TeamsConfig]):
    config_model = TeamsConfig
    capabilities = Capabilities(
        inbound=frozenset({"entry", "edit", "removal", "reaction", "action", "attachment", "thread", "trust"}),
        outbound=frozenset({"post", "reply", "edit", "delete", "react", "card", "file", "typing"}),
        # Teams takes 100 KB as UTF-16 for the whole activity. This leaves room for buttons and what Teams adds.
        text_limit=36_000,
        # 60 messages in 30 seconds.
        send_interval_s=0.5,
    )

    def __init__(self, config: TeamsConfig, context: Context) -> None:
        super().__init__(config, context)
        self._connector = Connector(config, context.http)
        self._graph = Graph(config, context.http)
        self.verifier = Verifier(config, context.http)
        self.files = Files(config, context, self._connector)
        self.roster = Roster(self._connector, config.tenant_id)
        self.notifications = Notifications(config, self._graph, self.roster)
        self.subscriptions = Subscriptions(config, context, self._graph)

    @classmethod
    def setup_guide(cls, agent_name: str) -> str:
        return (
            "Teams needs a public HTTPS address for this gateway.\n\n"
            f"1. At https://portal.azure.com create an **Azure Bot** for {agent_name}, of type **Single Tenant**.\n"
            "2. Under **Configuration**, copy the **Microsoft App ID** and the **App Tenant ID**.\n"
            "3. Follow **Manage Password**, add a client secret, and copy its **Value** (not its ID).\n"
            "4. Under **Channels**, add **Microsoft Teams**."
        )

    def next_steps(self) -> str:
        return (
            "1. In the Azure Bot's **Configuration**, set the **Messaging endpoint** to "
            f"`{self.context.webhook_url('messages')}`.\n"
            f"2. At https://dev.teams.microsoft.com/apps create an app with the bot `{self.config.app_id}`, "
            "the scopes Personal, Team and Group chat, and file upload turned on.\n"
            "3. So that it hears replies without a mention, add the application permissions "
            "`ChannelMessage.Read.Group` and `ChatMessage.Read.Chat`.\n"
            "4. Choose **Preview in Teams**, or publish the app to your organisation."
        )

    async def check(self) -> Account:
        await self._connector.authorization()
        problems = []
        try:
            await self.verifier.refresh()
        except ProviderError as error:
            problems.append(f"No message can be verified until {self.config.openid_url} can be read: {error}")
        door_url = self.context.webhook_url("messages")
        if self.config.bot_domains and not door_url.startswith("https://"):
            problems.append("Teams delivers only to HTTPS: give the gateway a public https:// URL")
        if self.config.graph_resources:
            await self._graph.authorization()
        return Account(name=self.config.app_id, problems=tuple(problems))

    async def maintain(self) -> float | None:
        return await self.subscriptions.reconcile()

    def measure(self, markdown: str) -> int:
        return writing.measure(markdown)

    def takes_file(self, file: File, route: Mapping[str, Any]) -> bool:
        return bool(file.content and (is_picture(file) or (file.id and route.get("personal"))))

    async def send(self, send: Send) -> Sent:
        target = send.target_entry_id or ""
        match send.operation:
            case "post" | "reply":
                return await self._create(send, await converted(writing.message, send.text))
            case "card" if send.card:
                return await self._create(
                    send, await converted(partial(writing.card_message, card=send.card), send.text)
                )
            case "file" if send.file:
                captioned = partial(self.files.message, send.channel_id, file=send.file)
                return await self._create(send, await converted(captioned, send.text))
            case "typing":
                await self._connector.request("POST", self._url(send), json={"type": "typing"})
                return Sent()
            case "edit":
                activity = await converted(writing.message, send.text) | {"id": target}
                await self._connector.request("PUT", self._url(send, target), json=activity)
                return Sent(target)
            case "delete":
                await self._connector.request("DELETE", self._url(send, target))
                return Sent()
            case "react":
                name = reactions.to_teams(send.reaction or "")
                await self._connector.request("PUT", self._url(send, target, "reactions", name))
                return Sent()
        return await super().send(send)

    def _url(self, send: Send, *segments: str) -> str:
        """From the channel's stored route, since the request that brought the message has long ended."""
        conversation_id = send.channel_id
        root_id = send.thread_id or send.reply_to_entry_id
        if root_id and send.route.get("threads", conversation_id.endswith(("@thread.tacv2", "@thread.skype"))):
            conversation_id += THREAD_MARK + root_id
        return self._connector.conversation_url(send.route.get("service_url"), conversation_id, "activities", *segments)

    async def _create(self, send: Send, activity: dict[str, Any]) -> Sent:
        response = await self._connector.request("POST", self._url(send), json=activity)
        match response.json():
            case {"id": str(entry_id)} if entry_id:
                return Sent(entry_id)
        return Sent()

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        config = self.config
        source, _, url = attachment.ref.partition(" ")
        headers, domains = {}, config.domains("sharepoint.com")
        if source == "bot" and config.is_bot_service(url):
            headers, domains = await self._connector.authorization(), config.bot_domains
        elif source == "graph" and self.notifications.is_image(url):
            headers = await self._graph.authorization()
        elif source == "shared":
            share_id = "u!" + urlsafe_b64encode(url.encode(errors="replace")).decode().rstrip("=")
            url, headers = f"{config.graph_url}/shares/{share_id}/driveItem/content", await self._graph.authorization()
        elif source != "signed":
            raise Permanent("The file is not on one of Microsoft's own hosts")
        home = config.graph_url if source in ("graph", "shared") else config.api_url
        async for chunk in fetch_file(self.context.http, url, domains=domains, api_url=home, headers=headers):
            yield chunk
