"""Open questions and approvals, for the people who answer them outside a provider's chat."""

from fastapi import APIRouter, Response
from pydantic import Field

from wakeline.pipeline.tools.cards import answer_as_user, list_open_cards
from wakeline.server.api.dependencies import Admin, App, Paged, Party
from wakeline.server.api.envelope import ok
from wakeline.wire.turn import Body

router = APIRouter(prefix="/api/v1", tags=["cards"])


class CardAnswer(Body):
    value: str | int = Field(description="An option's `value`, or else its label")


@router.get("/cards")
async def get_cards(app: App, caller: Admin, paging: Paged) -> Response:
    """The open ones, newest first."""
    return ok((await app.store.read(list_open_cards, caller.workspace_id, paging)).under("cards"))


@router.post("/cards/{uuid}/answer")
async def answer(app: App, caller: Party, uuid: str, body: CardAnswer) -> Response:
    """An admin may answer any card, and a member those in their own web chat.

    `status` is `accepted`, `duplicate_action` or `stale_action`.
    """
    return ok(await app.store.write(caller.workspace_id, answer_as_user, caller, uuid, body.value))
