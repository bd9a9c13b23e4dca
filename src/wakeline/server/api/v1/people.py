"""Users, agents and their keys."""

from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import Field

from wakeline.common.clock import millis
from wakeline.errors import BadRequest
from wakeline.pipeline.turns.views import list_agents
from wakeline.server.api.dependencies import Admin, App, Paged, Party, Uuid
from wakeline.server.api.envelope import ok
from wakeline.server.ops.agent_removal import remove_agent
from wakeline.server.ops.offboarding import change_member, remove_member
from wakeline.store.transaction import Tx
from wakeline.workspace.bindings.rules import Folded, Strict
from wakeline.workspace.identity import agents, credentials, users
from wakeline.workspace.identity.callers import Caller

router = APIRouter(prefix="/api/v1", tags=["identity"])


class NewAgent(Strict):
    uid: str
    name: str | None = None


class AgentChange(Strict):
    name: str | None = None
    uid: str | None = None


class NewUser(Strict):
    name: str
    email: str | None = None
    role: Annotated[users.Role, Folded] = "member"


class UserChange(Strict):
    name: str | None = None
    email: str | None = None
    role: Annotated[users.Role | None, Folded] = None


class NewKey(Strict):
    """With neither owner, the key is the caller's own."""

    agent_uid: str | None = None
    user_uuid: Annotated[str | None, Folded] = None
    label: str = Field("", max_length=200)


class Rotation(Strict):
    grace_s: float = Field(0, ge=0, le=30 * 86_400, description="How long the old key still works")


@router.get("/me")
async def me(caller: Party) -> Response:
    """Whom the key or session belongs to."""
    who = {"type": caller.type, "uuid": caller.id, "name": caller.name, "admin": caller.admin}
    return ok(who | {"company_uuid": caller.workspace_id})


@router.post("/agents")
async def add_agent(app: App, caller: Admin, body: NewAgent) -> Response:
    """Creates an agent. Its key is shown only here."""
    agent, key = await app.store.write(caller.workspace_id, agents.add_agent, body.uid, body.name)
    return ok({"agent": agents.show_agent(agent), "api_key": key})


@router.get("/agents")
async def get_agents(app: App, caller: Admin, paging: Paged) -> Response:
    """The agents, with their connections and queues."""
    return ok((await app.store.read(list_agents, caller.workspace_id, paging)).under("agents"))


@router.patch("/agents/{agent_uid}")
async def change_agent(app: App, caller: Admin, agent_uid: str, body: AgentChange) -> Response:
    """Its keys, bindings, webhook URLs and sessions stay as they are."""
    agent = await app.store.write(caller.workspace_id, agents.rename_agent, agent_uid, body.name, body.uid)
    return ok({"agent": agents.show_agent(agent)})


@router.delete("/agents/{agent_uid}")
async def delete_agent(app: App, caller: Admin, agent_uid: str) -> Response:
    """Ends its keys, bindings, schedules, callbacks and unfinished turns. Its work keeps its author."""
    await app.store.write(caller.workspace_id, remove_agent, agent_uid)
    return ok({})


@router.post("/users")
async def add_user(app: App, caller: Admin, body: NewUser) -> Response:
    """Creates a user. Their key is shown only here."""

    def add(tx: Tx) -> dict[str, object]:
        user = users.add_user(tx, body.name, body.role, body.email)
        return {"user": users.show_user(user), "api_key": credentials.issue(tx, "key", "user", user.id).token}

    return ok(await app.store.write(caller.workspace_id, add))


@router.get("/users")
async def get_users(app: App, caller: Admin, paging: Paged) -> Response:
    return ok((await app.store.read(users.list_users, caller.workspace_id, paging)).under("users"))


@router.patch("/users/{uuid}")
async def change_user(app: App, caller: Admin, uuid: Uuid, body: UserChange) -> Response:
    user = await app.store.write(caller.workspace_id, change_member, uuid, **body.model_dump())
    return ok({"user": users.show_user(user)})


@router.delete("/users/{uuid}")
async def remove_user(app: App, caller: Admin, uuid: Uuid) -> Response:
    """Ends the user's keys, sessions, schedules, callbacks and unfinished turns. Their work keeps its author."""
    await app.store.write(caller.workspace_id, remove_member, uuid)
    return ok({})


@router.get("/keys")
async def get_keys(app: App, caller: Admin, paging: Paged) -> Response:
    """The keys that work, without their secret part."""
    return ok((await app.store.read(credentials.list_keys, caller.workspace_id, None, paging)).under("keys"))


@router.post("/keys")
async def add_key(app: App, caller: Admin, body: NewKey) -> Response:
    """The key is shown only here."""
    issued = await app.store.write(caller.workspace_id, issue_key, caller, body)
    return ok({"uuid": issued.id, "api_key": issued.token})


@router.post("/keys/{uuid}/rotate")
async def rotate_key(app: App, caller: Admin, uuid: Uuid, body: Rotation | None = None) -> Response:
    grace_ms = millis(body.grace_s) if body else 0
    issued = await app.store.write(caller.workspace_id, credentials.rotate_key, uuid, grace_ms)
    return ok({"uuid": issued.id, "api_key": issued.token})


@router.delete("/keys/{uuid}")
async def revoke_key(app: App, caller: Admin, uuid: Uuid) -> Response:
    """The key stops working at once, and its streams are closed."""
    await app.store.write(caller.workspace_id, credentials.revoke_key, uuid)
    return ok({})


def issue_key(tx: Tx, caller: Caller, body: NewKey) -> credentials.Issued:
    if body.agent_uid and body.user_uuid:
        raise BadRequest("Give `agent_uid` or `user_uuid`, not both")
    if body.agent_uid:
        return credentials.issue(
            tx, "key", "agent", agents.get_agent(tx, tx.workspace_id, body.agent_uid).id, body.label
        )
    user = users.get_user(tx, tx.workspace_id, body.user_uuid or caller.id)
    return credentials.issue(tx, "key", "user", user.id, body.label)
