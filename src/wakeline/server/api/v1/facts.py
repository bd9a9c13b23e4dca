"""Posting facts and chat messages."""

from fastapi import APIRouter
from pydantic import Field

from wakeline.errors import Conflict, Forbidden
from wakeline.i18n import msg
from wakeline.pipeline.inbound.chat import ChatMessage, submit_message
from wakeline.pipeline.inbound.facts import IncomingFact, read_fact
from wakeline.pipeline.inbound.filtering import run_filters
from wakeline.pipeline.inbound.ingress import submit
from wakeline.server.api.auth import require_admin
from wakeline.server.api.dependencies import App, Party
from wakeline.server.api.direct import Call, DirectRoute
from wakeline.server.api.envelope import Ok, ok
from wakeline.wire.facts import Fact, Outcome
from wakeline.workspace.bindings.rules import Strict

router = APIRouter(prefix="/api/v1", tags=["signals"])


class NewMessage(Strict):
    text: str = Field(min_length=1)
    conversation: str | None = Field(
        None, max_length=100, description="Names a conversation other than the user's default one"
    )
    id: str | None = Field(None, max_length=100, description="Sending the same id again changes nothing")
    timezone: str | None = Field(None, max_length=64, description="The sender's zone. An unknown one is ignored")


async def post_fact(call: Call[Outcome]) -> None:
    """Offers one fact to one binding. The answer is sent after the fact is stored durably."""
    caller, services = require_admin(await call.caller()), call.services
    binding, running = await services.adapters.binding(
        caller.workspace_id, call.path["agent_uid"], call.path["binding_name"]
    )
    if running.load_error:
        raise Conflict(msg("The binding is unavailable: {cause}", cause=running.load_error))
    fact = read_fact(await call.body())
    offer = IncomingFact(fact, binding.config_id, binding.id, await run_filters(fact, [binding]))
    await call.ok(await submit(services.store, caller.workspace_id, offer))


@router.post("/agents/{agent_uid}/messages")
async def post_message(app: App, caller: Party, agent_uid: str, body: NewMessage) -> Ok[Outcome]:
    """Writes to an agent in the web chat."""
    if caller.type != "user":
        raise Forbidden("The web chat is for people; this needs a user's key")
    message = ChatMessage(body.text, conversation=body.conversation, id=body.id, timezone=body.timezone)
    return ok(await submit_message(app.store, app.vault, caller, agent_uid, message))


routes = [DirectRoute("POST", "/api/v1/agents/{agent_uid}/signals/{binding_name}", post_fact, Fact)]
