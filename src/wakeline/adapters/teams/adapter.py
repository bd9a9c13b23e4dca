"""The Teams adapter class: capabilities, set-up guide, config check and downloads."""

from base64 import urlsafe_b64encode
from collections.abc import AsyncIterator, Mapping, Sequence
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
    Fact,
    File,
    MessageDrafter,
    Permanent,
    ProviderError,
    Send,
    Sent,
    ThreadHistory,
    fetch_file,
    msg,
    safe_to_repeat,
)
from wakeline.adapters.teams import drafts, inbound
from wakeline.adapters.teams.attachments import WITHHELD, hosted_url
from wakeline.adapters.teams.auth import Verifier
from wakeline.adapters.teams.client import Connector, Graph, parse_response
from wakeline.adapters.teams.config import TeamsConfig
from wakeline.adapters.teams.directory import Directory
from wakeline.adapters.teams.files import Files, is_picture
from wakeline.adapters.teams.graph_messages import GraphMessages
from wakeline.adapters.teams.markdown import measure
from wakeline.adapters.teams.notifications import facts_of_change
from wakeline.adapters.teams.outbound import Outbound
from wakeline.adapters.teams.payloads import Conversation
from wakeline.adapters.teams.subscriptions import Subscriptions


class TeamsAdapter(Adapter[TeamsConfig]):
    config_model = TeamsConfig
    capabilities = Capabilities(
        inbound=frozenset({"entry", "edit", "removal", "reaction", "action", "attachment", "thread", "trust"}),
        outbound=frozenset({"post", "reply", "edit", "delete", "react", "card", "file", "typing"}),
        # Teams takes 100 KB as UTF-16 for the whole activity. This leaves room for buttons and what Teams adds.
        text_limit=36_000,
        # Teams allows 60 messages in 30 seconds.
        send_interval_s=0.5,
        drafts=True,
        reads=frozenset({"thread", "entry"}),
    )

    def __init__(self, config: TeamsConfig, context: Context) -> None:
        super().__init__(config, context)
        self._connector = Connector(config, context.http)
        self._graph = Graph(config, context.http)
        self.verifier = Verifier(config, context.http)
        self.files = Files(config, context, self._connector)
        self._outbound = Outbound(self._connector, self.files)
        self.directory = Directory(self._connector, config.tenant_id)
        self._graph_messages = GraphMessages(config, self._graph, self.directory)
        self._streamed_texts = drafts.streamed_texts()
        self.subscriptions = Subscriptions(config, context, self._graph)

    @classmethod
    def setup_guide(cls, agent_name: str) -> str:
        return msg(
            "Teams needs a public HTTPS address for this gateway.\n\n"
            "1. At https://portal.azure.com create an **Azure Bot** for {name}, of type **Single Tenant**.\n"
            "2. Under **Configuration**, copy the **Microsoft App ID** and the **App Tenant ID**.\n"
            "3. Follow **Manage Password**, add a client secret, and copy its **Value** (not its ID).\n"
            "4. Under **Channels**, add **Microsoft Teams**.",
            name=agent_name,
        )

    def next_steps(self) -> str:
        return msg(
            "1. In the Azure Bot's **Configuration**, set the **Messaging endpoint** to `{url}`.\n"
            "2. At https://dev.teams.microsoft.com/apps create an app with the bot `{app_id}`, the scopes "
            "Personal, Team and Group chat, and file upload turned on.\n"
            "3. So that it hears replies without a mention and can read a thread, add the application permissions "
            "`ChannelMessage.Read.Group` and `ChatMessage.Read.Chat`.\n"
            "4. These permissions need `webApplicationInfo` in the app's manifest: set its `id` to `{app_id}` and its "
            "`resource` to `api://botid-{app_id}`.\n"
            "5. Choose **Preview in Teams**, or publish the app to your organisation.",
            url=self.context.webhook_url("messages"),
            app_id=self.config.app_id,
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
        return measure(markdown)

    def takes_file(self, file: File, route: Mapping[str, Any]) -> bool:
        return bool(file.content and (is_picture(file) or (file.id and route.get("personal"))))

    async def send(self, send: Send) -> Sent:
        return await self._outbound.send(send)

    def drafter(self, draft: Draft) -> Drafter:
        by_edits = MessageDrafter(self, interval_s=drafts.EDIT_INTERVAL_S, account_interval_s=drafts.ACCOUNT_INTERVAL_S)
        if draft.direct and not isinstance(draft.handle, str):
            return drafts.StreamDrafter(self._connector, by_edits, self._streamed_texts, draft)
        return by_edits

    async def direct_channel(self, user_id: str, route: Mapping[str, Any]) -> Channel | None:
        """Teams opens the chat only if the person has the app installed for themselves."""
        service_url = route.get("service_url")
        wanted = {
            "bot": {"id": f"28:{self.config.app_id}"},
            "members": [{"id": user_id}],
            "channelData": {"tenant": {"id": self.config.tenant_id}},
        }
        with safe_to_repeat():
            url = self._connector.url(service_url, "conversations")
            response = await self._connector.request("POST", url, json=wanted)
        channel = inbound.describe_channel(parse_response(response, Conversation).id, "personal")
        channel.route = {"service_url": service_url, "threads": False, "personal": True}
        return channel

    async def facts_of(self, activity: Any) -> list[Fact]:
        facts = await inbound.facts_of(activity, self.config, self.directory)
        for fact in facts:
            if WITHHELD in fact.entry.content:
                await self._graph_messages.complete(fact.entry, fact.channel)
        return facts

    async def resolve(self, payload: dict[str, Any]) -> Sequence[Fact]:
        if "activity" in payload:
            return await self.facts_of(payload["activity"])
        if "resource" in payload:
            return await facts_of_change(payload["change"], payload["resource"], self._graph_messages)
        await self.subscriptions.reconcile()
        return []

    async def read_thread(self, channel: Channel, thread_id: str, limit: int) -> ThreadHistory:
        return await self._graph_messages.read_thread(channel, thread_id, limit)

    async def read_entry(self, channel: Channel, entry_id: str) -> Entry | None:
        return await self._graph_messages.read_entry(channel, entry_id)

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        config = self.config
        source, _, url = attachment.ref.partition(" ")
        headers, domains = {}, config.domains("sharepoint.com")
        if source == "bot" and config.is_bot_service(url):
            headers, domains = await self._connector.authorization(), config.bot_domains
        elif source == "graph" and hosted_url(config, url) == url:
            headers = await self._graph.authorization()
        elif source == "shared":
            share_id = "u!" + urlsafe_b64encode(url.encode(errors="replace")).decode().rstrip("=")
            url, headers = f"{config.graph_url}/shares/{share_id}/driveItem/content", await self._graph.authorization()
        elif source != "signed":
            raise Permanent("The file is not on one of Microsoft's own hosts")
        home = config.graph_url if source in ("graph", "shared") else config.api_url
        async for chunk in fetch_file(self.context.http, url, domains=domains, api_url=home, headers=headers):
            yield chunk
