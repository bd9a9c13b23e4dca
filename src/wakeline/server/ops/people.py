"""What the API and the console accept for users and keys, and issuing a key."""

from typing import Annotated

from pydantic import Field

from wakeline.errors import BadRequest
from wakeline.store.transaction import Tx
from wakeline.wire.budget import Budget
from wakeline.workspace.bindings.rules import Folded, NativeId, Strict
from wakeline.workspace.identity import agents, credentials, users
from wakeline.workspace.identity.callers import Caller


class NewUser(Strict):
    name: str
    email: str | None = None
    role: Annotated[users.Role, Folded] = "member"


class UserChange(Strict):
    name: str | None = None
    email: str | None = None
    role: Annotated[users.Role | None, Folded] = None
    timezone: str | None = None
    budget: Budget | None = Field(None, description="For all that the person asks of any agent")


class NewLinkedAccount(Strict):
    user_uuid: Annotated[str, Folded]
    agent_uid: str
    binding_name: str = Field(description="Any binding that uses the provider account at which the sender writes")
    sender_id: NativeId = Field(description="The provider's id of the sender, exactly as the trace shows it")


class NewKey(Strict):
    """With neither owner, the key is the caller's own."""

    agent_uid: str | None = None
    user_uuid: Annotated[str | None, Folded] = None
    label: str = Field("", max_length=200)


def issue_key(tx: Tx, caller: Caller, body: NewKey) -> credentials.Issued:
    if body.agent_uid and body.user_uuid:
        raise BadRequest("Give `agent_uid` or `user_uuid`, not both")
    if body.agent_uid:
        return credentials.issue(
            tx, "key", "agent", agents.get_agent(tx, tx.workspace_id, body.agent_uid).id, body.label
        )
    user = users.get_user(tx, tx.workspace_id, body.user_uuid or caller.id)
    return credentials.issue(tx, "key", "user", user.id, body.label)
