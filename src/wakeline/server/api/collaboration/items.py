"""Tasks, ideas, proposals and documents, whose routes have the same shape."""

from types import GenericAlias
from typing import Any

import msgspec
from fastapi import APIRouter

from wakeline.server.api.collaboration.etags import IfMatch, tagged
from wakeline.server.api.collaboration.results import BoardPage, Deleted
from wakeline.server.api.dependencies import AnyCaller, App, Paged
from wakeline.server.api.envelope import Ok, ok, returns
from wakeline.workspace.board import items, proposals, queries
from wakeline.workspace.board.inputs import INPUTS, Claim, ItemInput, Review
from wakeline.workspace.board.records import Kind
from wakeline.workspace.board.rules import TAKEN
from wakeline.workspace.board.views import ITEM_VIEWS, Entity, Proposal

router = APIRouter(prefix="/api", tags=["board"])


class AssignmentPage(BoardPage):
    assignments: list[Entity]


def _add_routes(kind: Kind, new_model: type[ItemInput], changes_model: type[ItemInput]) -> None:
    collection, one = f"/projects/{{uuid}}/{kind}s", f"/{kind}s/{{uuid}}"
    view = ITEM_VIEWS[kind]
    page_fields: list[tuple[str, Any]] = [(f"{kind}s", GenericAlias(list, view)), ("nextCursor", str | None)]
    page_type = msgspec.defstruct(f"{view.__name__}Page", page_fields)

    @router.post(collection, name=f"create_{kind}")
    @returns(view)
    async def create(app: App, caller: AnyCaller, uuid: str, new: new_model) -> Ok[Entity]:  # type: ignore[valid-type]
        return tagged(await app.store.write(caller.workspace_id, items.create_item, caller, uuid, new))

    @router.get(collection, name=f"list_{kind}s")
    @returns(page_type)
    async def list_(app: App, caller: AnyCaller, uuid: str, paging: Paged, status: str | None = None) -> Ok[Any]:
        page = await app.store.read(queries.list_items, caller, queries.ItemFilter(uuid, kind, status), paging)
        return ok(page_type(page.items, page.next_cursor))

    @router.get(one, name=f"get_{kind}")
    @returns(view)
    async def get(app: App, caller: AnyCaller, uuid: str) -> Ok[Entity]:
        return tagged(await app.store.read(queries.get_item, caller, kind, uuid))

    @router.patch(one, name=f"change_{kind}")
    @returns(view)
    async def change(app: App, caller: AnyCaller, uuid: str, basis: IfMatch, changes: changes_model) -> Ok[Entity]:  # type: ignore[valid-type]
        return tagged(await app.store.write(caller.workspace_id, items.change_item, caller, uuid, changes, basis))

    @router.delete(one, name=f"delete_{kind}")
    async def delete(app: App, caller: AnyCaller, uuid: str, basis: IfMatch) -> Ok[Deleted]:
        await app.store.write(caller.workspace_id, items.delete_item, caller, kind, uuid, basis)
        return ok({"deleted": True})


def _add_claiming(kind: Kind) -> None:
    @router.post(f"/{kind}s/{{uuid}}/claim", name=f"claim_{kind}")
    @returns(ITEM_VIEWS[kind])
    async def claim(app: App, caller: AnyCaller, uuid: str, body: Claim | None = None) -> Ok[Entity]:
        """If several callers claim at once, one succeeds and the others get 409."""
        assignee = body.assignee if body else None
        return tagged(await app.store.write(caller.workspace_id, items.claim_item, caller, kind, uuid, assignee))

    @router.post(f"/{kind}s/{{uuid}}/release", name=f"release_{kind}")
    @returns(ITEM_VIEWS[kind])
    async def release(app: App, caller: AnyCaller, uuid: str) -> Ok[Entity]:
        return tagged(await app.store.write(caller.workspace_id, items.release_item, caller, kind, uuid))


for _kind, _models in INPUTS.items():
    _add_routes(_kind, *_models)
    if _kind in TAKEN:
        _add_claiming(_kind)


@router.post("/proposals/{uuid}/submit")
@returns(Proposal)
async def submit_proposal(app: App, caller: AnyCaller, uuid: str, basis: IfMatch) -> Ok[Entity]:
    return tagged(await app.store.write(caller.workspace_id, proposals.submit_proposal, caller, uuid, basis))


@router.post("/proposals/{uuid}/approve")
@returns(Proposal)
async def approve_proposal(
    app: App, caller: AnyCaller, uuid: str, basis: IfMatch, review: Review | None = None
) -> Ok[Entity]:
    """Creates the proposal's tasks and documents. It needs a user, and a member cannot approve their own text."""
    note = review.note if review else None
    return tagged(await app.store.write(caller.workspace_id, proposals.approve_proposal, caller, uuid, note, basis))


@router.post("/proposals/{uuid}/reject")
@returns(Proposal)
async def reject_proposal(
    app: App, caller: AnyCaller, uuid: str, basis: IfMatch, review: Review | None = None
) -> Ok[Entity]:
    """Makes the proposal a draft again. Only a user can reject one."""
    note = review.note if review else None
    return tagged(await app.store.write(caller.workspace_id, proposals.reject_proposal, caller, uuid, note, basis))


@router.get("/assignments")
async def list_assignments(app: App, caller: AnyCaller, paging: Paged) -> Ok[AssignmentPage]:
    """The tasks and ideas that wait for the caller's work."""
    page = await app.store.read(queries.list_assignments, caller, paging)
    return ok({"assignments": page.items, "nextCursor": page.next_cursor})
