"""Verifies and ingests Bot Framework activities (`messages`) and Graph change notifications (`graph`)."""

from wakeline.adapters.api import (
    Deferred,
    DoorRequest,
    DoorResponse,
    Forbidden,
    Handler,
    ProviderError,
    same_secret,
    shaped,
)
from wakeline.adapters.teams import inbound
from wakeline.adapters.teams.adapter import TeamsAdapter
from wakeline.adapters.teams.notifications import Batch, deferred_events
from wakeline.adapters.teams.payloads import Activity, Envelope

_PRESS_RECEIVED = {"statusCode": 200, "type": "application/vnd.microsoft.activity.message", "value": "Received"}


class TeamsHandler(Handler[TeamsAdapter]):
    adapter_id = "teams"
    kinds = frozenset({"messages", "graph"})

    async def handle(self, adapter: TeamsAdapter, request: DoorRequest) -> DoorResponse:
        return await (_notifications if request.kind == "graph" else _activity)(adapter, request)


async def _activity(adapter: TeamsAdapter, request: DoorRequest) -> DoorResponse:
    claims = await adapter.verifier.verify(request.headers.get("authorization", ""))
    payload = request.json()
    envelope = shaped(payload, Envelope)
    claims.require(service_url=envelope.service_url, channel_id=envelope.channel_id)
    if envelope.channel_id == "msteams" and not adapter.config.is_bot_service(envelope.service_url):
        raise Forbidden("The service URL is neither Microsoft's nor on api_url")
    if (envelope.channel_id, envelope.type, envelope.name) == ("msteams", "invoke", "fileConsent/invoke"):
        await adapter.files.handle_consent(shaped(payload, Activity))
    try:
        facts = await adapter.facts_of(payload)
    except ProviderError:
        # The sender cannot be looked up now, and Teams keeps no history from which to fetch the message later.
        channel_id = shaped(payload, Activity).conversation.id.partition(inbound.THREAD_MARK)[0]
        await adapter.context.defer([Deferred(channel_id, {"activity": payload})])
    else:
        if facts:
            await adapter.context.ingest(facts)
    return DoorResponse.of_json(_PRESS_RECEIVED) if inbound.is_press(envelope) else DoorResponse()


async def _notifications(adapter: TeamsAdapter, request: DoorRequest) -> DoorResponse:
    client_state = adapter.subscriptions.client_state
    if not client_state:
        raise Forbidden("Graph notifications are off: client_state is not configured")
    if "validationToken" in request.query:
        return DoorResponse(body=request.query["validationToken"].encode(errors="replace"))

    batch = shaped(request.json(), Batch).value
    authentic = [each for each in batch if same_secret(each.client_state or "", client_state)]
    if not authentic:
        raise Forbidden("The notification's clientState is wrong")
    # Graph drops the notifications of an endpoint that often takes over 3 s, so nothing is fetched before the answer.
    if events := deferred_events(authentic):
        await adapter.context.defer(events)
    return DoorResponse(202)
