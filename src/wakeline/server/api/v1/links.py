"""Sign-in links, for `wakeline sign-in-link`."""

from typing import TypedDict

from fastapi import APIRouter

from wakeline.server.api.dependencies import Admin, App
from wakeline.server.api.envelope import Ok, ok
from wakeline.workspace.bindings.rules import Strict
from wakeline.workspace.identity.links import sign_in_link
from wakeline.workspace.identity.workspaces import member

router = APIRouter(prefix="/api/v1", tags=["identity"])


class SignInLink(TypedDict):
    url: str


class NewLink(Strict):
    user_uuid: str | None = None


@router.post("/sign-in-links")
async def create_sign_in_link(app: App, caller: Admin, body: NewLink) -> Ok[SignInLink]:
    """A link that signs a user in once, within an hour. By default the user is the caller."""
    workspace_id, user_id = caller.workspace_id, body.user_uuid or caller.id
    # Only the data folder's token has no credential, and it is an admin of every workspace.
    if caller.credential_id is None:
        workspace_id = (await app.store.read(member, user_id)).workspace_id
    return ok({"url": await app.store.write(workspace_id, sign_in_link, app.public_url, user_id, caller.id)})
