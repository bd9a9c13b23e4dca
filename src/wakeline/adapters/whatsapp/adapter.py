"""The WhatsApp adapter class: capabilities, set-up guide and config check."""

from collections.abc import AsyncIterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct

from wakeline.adapters.api import Account, Adapter, Attachment, Capabilities, Context, File, Send, Sent, Way, msg
from wakeline.adapters.whatsapp.client import Client
from wakeline.adapters.whatsapp.config import WhatsAppConfig
from wakeline.adapters.whatsapp.inbound import Inbound
from wakeline.adapters.whatsapp.markdown import TEXT_LIMIT, measure
from wakeline.adapters.whatsapp.media import format_of
from wakeline.adapters.whatsapp.outbound import Outbound

DOOR_KIND = "events"


class _Obstacle(Struct):
    error_description: str = ""
    possible_solution: str = ""


class _Entity(Struct):
    """The number, its account, its business or the app."""

    can_send_message: str = ""
    errors: list[_Obstacle] = []


class _Health(Struct):
    entities: list[_Entity] = []


class _Number(Struct):
    display_phone_number: str
    verified_name: str = ""
    health_status: _Health | None = None
    webhook_configuration: dict[str, str] = {}


class WhatsAppAdapter(Adapter[WhatsAppConfig]):
    config_model = WhatsAppConfig
    capabilities = Capabilities(
        inbound=frozenset({"entry", "edit", "removal", "reaction", "action", "attachment"}),
        outbound=frozenset({"post", "reply", "react", "card", "file", "typing"}),
        text_limit=TEXT_LIMIT,
        # Messages that are sent at once may arrive out of order.
        send_interval_s=1,
        reply_window=True,
    )
    ways = (Way("The usual way", generates={"verify_token": ""}),)

    def __init__(self, config: WhatsAppConfig, context: Context) -> None:
        super().__init__(config, context)
        self._client = Client(config, context)
        self._outbound = Outbound(self._client, context)
        self.inbound = Inbound(config.phone_number_id, context)

    @classmethod
    def setup_guide(cls, agent_name: str) -> str:
        return msg(
            "Read Meta's terms first: https://www.whatsapp.com/legal/business-solution-terms. They bar personal use "
            "and, in most countries, general-purpose AI assistants. Meta bills for replies.\n\n"
            "1. At https://developers.facebook.com/apps, create an app for WhatsApp, such as {name}.\n"
            "2. Under **API Setup**, add a number and copy its **Phone number ID**.\n"
            "3. Under **App settings > Basic**, copy the **App secret**.\n"
            "4. In your business's settings, give a system user the app and the WhatsApp account. Generate its token "
            "with `whatsapp_business_messaging` and `whatsapp_business_management`, and no expiry.",
            name=agent_name,
        )

    def next_steps(self) -> str:
        return msg(
            "1. Under **WhatsApp > Configuration**, enter your `verify_token` and the callback URL {url}\n"
            "2. Subscribe to the field `messages`, and publish the app.",
            url=self.context.webhook_url(DOOR_KIND),
        )

    async def check(self) -> Account:
        number = await self._client.read_number(_Number.__struct_fields__, _Number)
        door, problems = urlsplit(self.context.webhook_url(DOOR_KIND)), []
        if door.scheme != "https":
            problems.append(msg("Meta calls only https addresses. Start the server with an https --public-url"))
        elif not any(url.startswith(f"https://{door.netloc}/") for url in number.webhook_configuration.values()):
            problems.append(
                msg("Meta does not call this gateway yet. Once the binding is saved, enter its callback URL")
            )
        for entity in number.health_status.entities if number.health_status else ():
            if entity.can_send_message == "BLOCKED":
                causes = " ".join(f"{it.error_description} {it.possible_solution}" for it in entity.errors)
                problems.append(msg("Meta blocks some or all messages from this number. {cause}", cause=causes[:600]))
        return Account(f"{number.verified_name} ({number.display_phone_number})".strip(), tuple(problems))

    def measure(self, markdown: str) -> int:
        return measure(markdown)

    def takes_file(self, file: File, route: Mapping[str, Any]) -> bool:
        return format_of(file) is not None

    async def send(self, send: Send) -> Sent:
        return await self._outbound.send(send)

    def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        return self._client.download(attachment.ref)
