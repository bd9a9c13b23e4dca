"""Writing to an agent in the web chat."""

from fastapi import APIRouter
from pydantic import Field

from wakeline.errors import Forbidden
from wakeline.pipeline.inbound.chat import ChatMessage, submit_message
from wakeline.server.api.dependencies import App, Party
from wakeline.server.api.envelope import Ok, ok
from wakeline.wire.facts import Outcome
from wakeline.workspace.bindings.rules import Strict

router = APIRouter(prefix="/api/v1", tags=["signals"])


class NewMessage(Strict):
    text: str = Field(min_length=1)
    conversation: str | None = Field(
        None, max_length=100, description="Names a conversation other than the user's default one"
    )
    id: str | None = Field(None, max_length=100, description="Sending the same id again changes nothing")
    timezone: str | None = Field(None, max_length=64, description="The sender's zone. An unknown one is ignored")


@router.post("/agents/{agent_uid}/messages")
async def post_message(app: App, caller: Party, agent_uid: str, body: NewMessage) -> Ok[Outcome]:
    """Writes to an agent in the web chat."""
    if caller.type != "user":
        raise Forbidden("The web chat is for people; this needs a user's key")
    message = ChatMessage(body.text, conversation=body.conversation, id=body.id, timezone=body.timezone)
    return ok(await submit_message(app.store, app.vault, caller, agent_uid, message))
