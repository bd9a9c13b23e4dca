"""The providers' door. It only routes: each handler authenticates its own provider."""

from contextlib import suppress

import structlog
from starlette.requests import ClientDisconnect

from wakeline.adapters.api import DoorRequest, DoorResponse, ProviderError
from wakeline.api.direct import Call, DirectRoute
from wakeline.bindings.plugins import find_handler
from wakeline.errors import NotFound, Refusal, Unavailable

log = structlog.get_logger()


async def door(call: Call) -> None:
    """Takes a provider's event. A binding's `webhook_urls` are the addresses to give to the provider."""
    gateway, kind = call.services.gateway, call.path["kind"]
    handler = find_handler(call.path["handler_id"])
    account = await gateway.account(call.path["instance_id"]) if handler and kind in handler.kinds else None
    if handler is None or account is None or account.adapter_id != handler.adapter_id:
        raise NotFound("Not found")
    if account.load_error:
        raise Unavailable("The binding is unavailable")
    try:
        headers = call.text_headers()
        large = call.services.settings.max_large_body_bytes
        body = await (call.body(large, "WAKELINE_MAX_LARGE_BODY_BYTES") if handler.large_bodies else call.body())
        request = DoorRequest(kind=kind, headers=headers, query=call.query, body=body)
        response = await handler.handle(account.adapter, request)
    except (Unavailable, ClientDisconnect):
        raise
    except Refusal as refusal:
        with suppress(Unavailable):
            await gateway.note_refusal(account, f"{refusal.status}: {account.describe(refusal)}")
        raise
    except Exception as error:
        cause = account.describe(error)
        log.error("a webhook handler failed", config=account.id, cause=cause)
        with suppress(Unavailable):
            await gateway.note_refusal(
                account, f"500: {cause}" if isinstance(error, ProviderError) else "500: The handler failed"
            )
        response = DoorResponse(500, b"Internal error")
    await call.respond(response.status, response.body, response.content_type.encode())


routes = [DirectRoute("POST", "/webhooks/v1/{handler_id}/{instance_id}/{kind}", door, enveloped=False)]
