"""The generic webhook adapter class: capabilities and set-up guide."""

from wakeline.adapters.api import (
    Account,
    Adapter,
    Capabilities,
    Context,
    DoorRequest,
    Fact,
    Send,
    Sent,
    Way,
    join_messages,
    msg,
)
from wakeline.adapters.webhook.auth import Verifier
from wakeline.adapters.webhook.config import WebhookConfig
from wakeline.adapters.webhook.inbound import Inbound
from wakeline.adapters.webhook.outbound import Outbound


class WebhookAdapter(Adapter[WebhookConfig]):
    config_model = WebhookConfig
    capabilities = Capabilities(
        inbound=frozenset({"entry", "thread", "trust"}),
        outbound=frozenset({"post", "reply"}),
        text_limit=200_000,
        recovery="idempotency_key",
    )
    ways = (
        Way("Standard Webhooks", sets={"auth": "standard"}, generates={"secret": "whsec_"}),
        Way("A bearer token (Alertmanager, curl)", sets={"auth": "bearer"}, generates={"secret": ""}),
        Way("An HMAC (Grafana, Sentry)", needs=("header",), sets={"auth": "hmac"}, generates={"secret": ""}),
        Way("Stripe", sets={"auth": "stripe"}),
    )
    pairs_owner = False

    def __init__(self, config: WebhookConfig, context: Context) -> None:
        super().__init__(config, context)
        self.verifier = Verifier(config)
        self.inbound = Inbound(config, context)
        self._outbound = Outbound(config, context, self.verifier)

    @classmethod
    def setup_guide(cls, agent_name: str) -> str:
        return msg(
            "Whoever holds the secret can wake {name}. Use the sender's own, or have one generated.", name=agent_name
        )

    def next_steps(self) -> str:
        if sender := self.config.sender():
            snippet = sender.snippet.format(url=self.context.webhook_url("events"))
            return join_messages("\n\n", [sender.steps, f"```\n{snippet}\n```"])
        return msg(
            "Have the sender POST to `{url}` with `{auth}` auth.",
            url=self.context.webhook_url("events"),
            auth=self.config.auth,
        )

    async def sample_fact(self, text: str) -> Fact:
        return await self.inbound.fact(DoorRequest(kind="events", headers={}, query={}, body=text.encode()))

    async def check(self) -> Account:
        return Account(name=f"webhook ({self.config.preset or self.config.auth})")

    async def send(self, send: Send) -> Sent:
        if send.operation not in self.capabilities.outbound:
            return await super().send(send)
        return await self._outbound.send(send)
