"""The web adapter. Its conversations exist only in the mirror, so a send has no provider to call."""

from wakeline.adapters.api import Adapter, AdapterConfig, Capabilities, Draft, Send, Sent


class WebAdapter(Adapter[AdapterConfig]):
    config_model = AdapterConfig
    capabilities = Capabilities(
        inbound=frozenset({"entry", "edit", "removal", "reaction", "action", "attachment", "trust"}),
        outbound=frozenset({"post", "reply", "edit", "delete", "react", "card", "file"}),
        text_limit=4 << 20,
        recovery="idempotency_key",
        drafts=True,
    )
    pairs_owner = False

    def drafter(self, draft: Draft) -> None:
        """The console and `wakeline send` subscribe to drafts, so there is no provider to show them at."""

    async def send(self, send: Send) -> Sent:
        return Sent(entry_id=send.key)
