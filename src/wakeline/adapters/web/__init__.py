"""Chat in the console and with `wakeline send`. The mirror is the conversation, so sending needs no provider."""

from wakeline.adapters.api import Adapter, AdapterConfig, Capabilities, Send, Sent


class WebAdapter(Adapter[AdapterConfig]):
    config_model = AdapterConfig
    capabilities = Capabilities(
        inbound=frozenset({"entry", "edit", "removal", "reaction", "action", "attachment", "trust"}),
        outbound=frozenset({"post", "reply", "edit", "delete", "react", "card", "file"}),
        text_limit=4 << 20,
        recovery="idempotency_key",
    )
    pairs_owner = False

    async def send(self, send: Send) -> Sent:
        return Sent(entry_id=send.key)
