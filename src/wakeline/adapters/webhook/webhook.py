"""Authenticates and ingests requests to a generic webhook endpoint."""

from wakeline.adapters.api import DoorRequest, DoorResponse, Handler, Unauthorized
from wakeline.adapters.webhook.adapter import WebhookAdapter

_ACCEPTED = DoorResponse()


class WebhookHandler(Handler[WebhookAdapter]):
    adapter_id = "webhook"
    kinds = frozenset({"events"})

    async def handle(self, adapter: WebhookAdapter, request: DoorRequest) -> DoorResponse:
        if not adapter.verifier.accepts(request):
            raise Unauthorized("The signature or token is missing, wrong or too old")
        await adapter.context.ingest([await adapter.inbound.fact(request)])
        return _ACCEPTED
