"""The provider accounts that are linked to users."""

from typing import Annotated, TypedDict

from fastapi import APIRouter, Query

from wakeline.pipeline.inbound import linking
from wakeline.pipeline.inbound.link_codes import LinkCode, issue_code
from wakeline.pipeline.providers.direct_chats import choose_chat
from wakeline.server.api.dependencies import Admin, App, Paged, User, Uuid
from wakeline.server.api.envelope import Empty, Ok, Paginated, ok
from wakeline.server.ops.people import NewLinkedAccount
from wakeline.workspace.bindings.linked_accounts import LinkedAccountView, list_links
from wakeline.workspace.bindings.rules import Folded, Strict

router = APIRouter(prefix="/api/v1/linked-accounts", tags=["identity"])


class LinkedAccountResult(TypedDict):
    linked_account: LinkedAccountView


class LinkedAccountPage(Paginated):
    linked_accounts: list[LinkedAccountView]


class LinkChange(Strict):
    notify: bool


@router.post("/code")
async def create_link_code(app: App, caller: User) -> Ok[LinkCode]:
    """A code for the caller to send to an agent from the account to be linked. It works once, for ten minutes."""
    return ok(await app.store.write(caller.workspace_id, issue_code, caller.id))


@router.get("")
async def list_linked_accounts(
    app: App,
    caller: User,
    paging: Paged,
    user: Annotated[str | None, Folded, Query(description="A user's uuid")] = None,
) -> Ok[LinkedAccountPage]:
    """An admin sees everyone's, and a member their own."""
    page = await app.store.read(list_links, caller, user, paging)
    return ok({"linked_accounts": page.items, "next_cursor": page.next_cursor})


@router.post("")
async def link_account(app: App, caller: Admin, body: NewLinkedAccount) -> Ok[LinkedAccountResult]:
    """Links an account without a code."""
    account = body.user_uuid, body.agent_uid, body.binding_name, body.sender_id
    return ok({"linked_account": await app.store.write(caller.workspace_id, linking.link_by_admin, caller, *account)})


@router.post("/{uuid}/confirm")
async def confirm_linked_account(app: App, caller: User, uuid: Uuid) -> Ok[LinkedAccountResult]:
    """Says that the account which sent the code is the user's own."""
    return ok({"linked_account": await app.store.write(caller.workspace_id, linking.confirm_link, caller, uuid)})


@router.patch("/{uuid}")
async def change_linked_account(app: App, caller: User, uuid: Uuid, body: LinkChange) -> Ok[LinkedAccountResult]:
    """With `notify`, the user's notifications and approvals go to this account's direct chat, and to no other."""
    return ok({"linked_account": await choose_chat(app.adapters, caller, uuid, body.notify)})


@router.delete("/{uuid}")
async def unlink_account(app: App, caller: User, uuid: Uuid) -> Ok[Empty]:
    await app.store.write(caller.workspace_id, linking.remove_link, caller, uuid)
    return ok({})
