"""Verifies and ingests Bot Framework activities (`messages`) and Graph change notifications (`graph`)."""

import asyncio

from wakeline.adapters.api import DoorRequest, DoorResponse, Forbidden, Handler, same_secret, shaped
from wakeline.adapters.teams import inbound
from wakeline.adapters.teams.adapter import TeamsAdapter
from wakeline.adapters.teams.notifications import Batch
from wakeline.adapters.teams.payloads import Activity, Envelope

_FETCHES_AT_ONCE = 8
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
    if facts := await inbound.facts_of(envelope, payload, adapter.directory):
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
    for start in range(0, len(authentic), _FETCHES_AT_ONCE):
        fetches = map(adapter.notifications.fact_of, authentic[start : start + _FETCHES_AT_ONCE])
        if facts := [fact for fact in await asyncio.gather(*fetches) if fact]:
            await adapter.context.ingest(facts)
    if any(each.lifecycle_event in ("reauthorizationRequired", "subscriptionRemoved") for each in authentic):
        await adapter.subscriptions.reconcile()
    return DoorResponse(202)
