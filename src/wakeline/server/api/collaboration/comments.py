from typing import Annotated

from fastapi import APIRouter, Query

from wakeline.server.api.collaboration.etags import IfMatch, tagged
from wakeline.server.api.collaboration.results import BoardPage, Deleted
from wakeline.server.api.dependencies import AnyCaller, App, Paged
from wakeline.server.api.envelope import Ok, ok
from wakeline.workspace.board import comments
from wakeline.workspace.board.inputs import CommentChanges, NewComment
from wakeline.workspace.board.views import Comment

router = APIRouter(prefix="/api/comments", tags=["board"])


class CommentPage(BoardPage):
    comments: list[Comment]


@router.post("")
async def create_comment(app: App, caller: AnyCaller, new: NewComment) -> Ok[Comment]:
    """`@[Name](user:UUID)` or `@[Name](agent:UUID)` in `content` notifies that user or wakes that agent."""
    return tagged(await app.store.write(caller.workspace_id, comments.add_comment, caller, new))


@router.get("")
async def list_comments(
    app: App,
    caller: AnyCaller,
    paging: Paged,
    target_type: Annotated[str, Query(alias="targetType")],
    target_uuid: Annotated[str, Query(alias="targetUuid")],
) -> Ok[CommentPage]:
    page = await app.store.read(comments.list_comments, caller, target_type, target_uuid, paging)
    return ok({"comments": page.items, "nextCursor": page.next_cursor})


@router.get("/{uuid}")
async def get_comment(app: App, caller: AnyCaller, uuid: str) -> Ok[Comment]:
    return tagged(await app.store.read(comments.get_comment, caller, uuid))


@router.patch("/{uuid}")
async def change_comment(
    app: App, caller: AnyCaller, uuid: str, basis: IfMatch, changes: CommentChanges
) -> Ok[Comment]:
    return tagged(await app.store.write(caller.workspace_id, comments.change_comment, caller, uuid, changes, basis))


@router.delete("/{uuid}")
async def delete_comment(app: App, caller: AnyCaller, uuid: str, basis: IfMatch) -> Ok[Deleted]:
    await app.store.write(caller.workspace_id, comments.delete_comment, caller, uuid, basis)
    return ok({"deleted": True})
