"""Open questions and approvals, for the people who answer them outside a provider's chat."""

from fastapi import APIRouter
from pydantic import Field

from wakeline.pipeline.tools.cards import CardView, answer_as_user, list_open_cards
from wakeline.server.api.dependencies import Admin, App, Paged, Party
from wakeline.server.api.envelope import Ok, Paginated, ok
from wakeline.wire.facts import Outcome
from wakeline.wire.turn import Body

router = APIRouter(prefix="/api/v1", tags=["cards"])


class CardPage(Paginated):
    cards: list[CardView]


class CardAnswer(Body):
    value: str | int = Field(description="An option's `value`, or else its label")
    reason: str | None = Field(None, max_length=4000, description="Words for the agent, such as why it is denied")


@router.get("/cards")
async def list_cards(app: App, caller: Admin, paging: Paged) -> Ok[CardPage]:
    """The open questions and approvals, newest first."""
    page = await app.store.read(list_open_cards, caller.workspace_id, paging)
    return ok({"cards": page.items, "next_cursor": page.next_cursor})


@router.post("/cards/{uuid}/answer")
async def answer_card(app: App, caller: Party, uuid: str, body: CardAnswer) -> Ok[Outcome]:
    """An admin may answer any card, and a member those in their own web chat.

    `status` is `accepted`, `duplicate_action` or `stale_action`.
    """
    return ok(await app.store.write(caller.workspace_id, answer_as_user, caller, uuid, body.value, body.reason))
