"""Receives callbacks, and providers' webhooks, each of which its adapter's handler authenticates."""

from contextlib import ExitStack, suppress
from typing import Any

from starlette.requests import ClientDisconnect

from wakeline.adapters.api import DoorRequest, DoorResponse, ProviderError
from wakeline.common.logs import log
from wakeline.errors import NotFound, Refusal, Unavailable
from wakeline.i18n import join_messages, msg
from wakeline.pipeline.triggers import callbacks, calls
from wakeline.server.api.direct import Answer, Call, DirectRoute
from wakeline.workspace.bindings.plugins import find_handler


async def receive_webhook(call: Call) -> None:
    """Takes a provider's event. A binding's `webhook_urls` are the addresses to give to the provider."""
    # A refused body stays in memory until the refusal is recorded, so it counts against the limit until then.
    with ExitStack() as held:
        await _pass_to_handler(call, held)


async def answer_webhook_handshake(call: Call) -> None:
    """Answers a provider that checks the address of its webhook before it sends events."""
    await receive_webhook(call)


async def _pass_to_handler(call: Call, held: ExitStack) -> None:
    adapters, kind = call.services.adapters, call.path["kind"]
    handler = find_handler(call.path["handler_id"])
    running = await adapters.find(call.path["instance_id"]) if handler and kind in handler.kinds else None
    if handler is None or running is None or running.adapter_id != handler.adapter_id:
        raise NotFound("Not found")
    if running.load_error:
        raise Unavailable("The binding is unavailable")
    large = call.services.settings.max_large_body_bytes
    try:
        body = await (
            call.anonymous_body(large, "WAKELINE_MAX_LARGE_BODY_BYTES")
            if handler.large_bodies
            else call.anonymous_body()
        )
        held.enter_context(call.services.anonymous_bodies.holding(body))
        request = DoorRequest(kind=kind, headers=call.text_headers(), query=call.query, body=body)
        answer = handler.handle if call.scope["method"] == "POST" else handler.handshake
        response = await answer(running.adapter, request)
    except (Unavailable, ClientDisconnect):
        raise
    except Refusal as refusal:
        with suppress(Unavailable):
            await adapters.note_refusal(running, join_messages(": ", [str(refusal.status), running.describe(refusal)]))
        raise
    except Exception as error:
        cause = running.describe(error)
        log.error("a webhook handler failed", config=running.id, cause=cause)
        with suppress(Unavailable):
            await adapters.note_refusal(
                running,
                join_messages(": ", ["500", cause])
                if isinstance(error, ProviderError)
                else msg("500: The handler failed"),
            )
        response = DoorResponse(500, b"Internal error")
    await call.respond(response.status, response.body, response.content_type.encode())


async def receive_callback(call: Call) -> None:
    """Wakes the session that made the token. The answer is 204 even if the callback has ended."""
    body = await call.anonymous_body()
    with call.services.anonymous_bodies.holding(body):
        await callbacks.receive_call(call.services.store, call.path["token"], calls.Call(call.text_headers(), body))
    await call.respond(204)


# The adapter chooses the answer that its provider expects.
_ANSWERS = (Answer("200", "text/plain"), Answer("200", "application/json", Any), Answer("202", "text/plain"))

_PATH = "/webhooks/v1/{handler_id}/{instance_id}/{kind}"

routes = [
    DirectRoute("POST", _PATH, receive_webhook, enveloped=False, answers=_ANSWERS),
    DirectRoute("GET", _PATH, answer_webhook_handshake, enveloped=False, answers=_ANSWERS),
    DirectRoute("POST", callbacks.DOOR + "{token}", receive_callback, enveloped=False, answers=(Answer("204"),)),
]
