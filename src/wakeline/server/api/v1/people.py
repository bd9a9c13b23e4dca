"""Users, agents and their keys."""

from typing import TypedDict

from fastapi import APIRouter
from pydantic import Field

from wakeline.common.clock import millis
from wakeline.pipeline.turns import views
from wakeline.server.api.dependencies import Admin, App, Paged, Party, User, Uuid
from wakeline.server.api.envelope import Empty, Ok, Paginated, ok
from wakeline.server.ops.agent_removal import remove_agent
from wakeline.server.ops.offboarding import change_member, remove_member
from wakeline.server.ops.people import NewKey, NewUser, UserChange, issue_key
from wakeline.store.transaction import Tx
from wakeline.wire.budget import Budget
from wakeline.workspace.bindings.rules import Strict
from wakeline.workspace.budgets.changes import change_agent_budget, change_user_budget
from wakeline.workspace.identity import agents, credentials, users
from wakeline.workspace.identity.callers import PartyType

router = APIRouter(prefix="/api/v1", tags=["identity"])


class Me(TypedDict):
    type: PartyType
    uuid: str
    name: str
    admin: bool
    company_uuid: str


class AgentResult(TypedDict):
    agent: agents.AgentView


class CreatedAgent(AgentResult):
    api_key: str


class AgentPage(Paginated):
    agents: list[views.AgentStatus]


class UserResult(TypedDict):
    user: users.UserView


class CreatedUser(UserResult):
    api_key: str


class UserPage(Paginated):
    users: list[users.UserView]


class KeyPage(Paginated):
    keys: list[credentials.KeyView]


class IssuedKey(TypedDict):
    uuid: str
    api_key: str


class NewAgent(Strict):
    uid: str
    name: str | None = None


class AgentChange(Strict):
    name: str | None = None
    uid: str | None = None
    budget: Budget | None = None
    may_delegate_to: list[str] = Field(
        [], max_length=100, description="The uids of the agents that it may hand work to"
    )


class OwnChange(Strict):
    timezone: str | None


class Rotation(Strict):
    grace_s: float = Field(0, ge=0, le=30 * 86_400, description="How long the old key still works")


@router.get("/me")
async def get_me(caller: Party) -> Ok[Me]:
    """The user or agent that the key or session belongs to."""
    return ok(
        {
            "type": caller.type,
            "uuid": caller.id,
            "name": caller.name,
            "admin": caller.admin,
            "company_uuid": caller.workspace_id,
        }
    )


@router.patch("/me")
async def change_me(app: App, caller: User, body: OwnChange) -> Ok[UserResult]:
    """Sets the caller's own time zone. Null leaves it to the providers."""
    await app.store.write(caller.workspace_id, users.set_user_timezone, caller.id, body.timezone)
    return ok({"user": users.show_user(await app.store.read(users.get_user, caller.workspace_id, caller.id))})


@router.post("/agents")
async def create_agent(app: App, caller: Admin, body: NewAgent) -> Ok[CreatedAgent]:
    """Creates an agent. Its key is shown only here."""
    agent, key = await app.store.write(caller.workspace_id, agents.add_agent, body.uid, body.name)
    return ok({"agent": agents.show_agent(agent), "api_key": key})


@router.get("/agents")
async def list_agents(app: App, caller: Admin, paging: Paged) -> Ok[AgentPage]:
    """The agents, with their connections and queues."""
    page = await app.store.read(views.list_agents, caller.workspace_id, paging)
    return ok({"agents": page.items, "next_cursor": page.next_cursor})


@router.patch("/agents/{agent_uid}")
async def change_agent(app: App, caller: Admin, agent_uid: str, body: AgentChange) -> Ok[AgentResult]:
    """Changes only what it names. Its keys, bindings, webhook URLs and sessions stay as they are."""

    def change(tx: Tx) -> agents.AgentView:
        if "budget" in body.model_fields_set:
            change_agent_budget(tx, agent_uid, body.budget)
        if "may_delegate_to" in body.model_fields_set:
            agents.set_delegates(tx, agent_uid, body.may_delegate_to)
        return agents.show_agent(agents.rename_agent(tx, agent_uid, body.name, body.uid))

    return ok({"agent": await app.store.write(caller.workspace_id, change)})


@router.delete("/agents/{agent_uid}")
async def delete_agent(app: App, caller: Admin, agent_uid: str) -> Ok[Empty]:
    """Ends the agent's keys, bindings, schedules, callbacks and unfinished turns. Its board items still name it."""
    await app.store.write(caller.workspace_id, remove_agent, agent_uid)
    return ok({})


@router.post("/users")
async def create_user(app: App, caller: Admin, body: NewUser) -> Ok[CreatedUser]:
    """Creates a user. Their key is shown only here."""

    def add(tx: Tx) -> CreatedUser:
        user = users.add_user(tx, body.name, body.role, body.email)
        return {"user": users.show_user(user), "api_key": credentials.issue(tx, "key", "user", user.id).token}

    return ok(await app.store.write(caller.workspace_id, add))


@router.get("/users")
async def list_users(app: App, caller: Admin, paging: Paged) -> Ok[UserPage]:
    page = await app.store.read(users.list_users, caller.workspace_id, paging)
    return ok({"users": page.items, "next_cursor": page.next_cursor})


@router.patch("/users/{uuid}")
async def change_user(app: App, caller: Admin, uuid: Uuid, body: UserChange) -> Ok[UserResult]:
    """Changes only what it names."""

    def change(tx: Tx) -> users.UserView:
        if "budget" in body.model_fields_set:
            change_user_budget(tx, uuid, body.budget)
        if "timezone" in body.model_fields_set:
            users.set_user_timezone(tx, uuid, body.timezone)
        return users.show_user(change_member(tx, uuid, name=body.name, role=body.role, email=body.email))

    return ok({"user": await app.store.write(caller.workspace_id, change)})


@router.delete("/users/{uuid}")
async def delete_user(app: App, caller: Admin, uuid: Uuid) -> Ok[Empty]:
    """Ends the user's keys, sessions, schedules, callbacks and unfinished turns. Their board items still name them."""
    await app.store.write(caller.workspace_id, remove_member, uuid)
    return ok({})


@router.get("/keys")
async def list_keys(app: App, caller: Admin, paging: Paged) -> Ok[KeyPage]:
    """The valid keys, without their secret part."""
    page = await app.store.read(credentials.list_keys, caller.workspace_id, None, paging)
    return ok({"keys": page.items, "next_cursor": page.next_cursor})


@router.post("/keys")
async def create_key(app: App, caller: Admin, body: NewKey) -> Ok[IssuedKey]:
    """The key is shown only here."""
    issued = await app.store.write(caller.workspace_id, issue_key, caller, body)
    return ok({"uuid": issued.id, "api_key": issued.token})


@router.post("/keys/{uuid}/rotate")
async def rotate_key(app: App, caller: Admin, uuid: Uuid, body: Rotation | None = None) -> Ok[IssuedKey]:
    grace_ms = millis(body.grace_s) if body else 0
    issued = await app.store.write(caller.workspace_id, credentials.rotate_key, uuid, grace_ms)
    return ok({"uuid": issued.id, "api_key": issued.token})


@router.delete("/keys/{uuid}")
async def revoke_key(app: App, caller: Admin, uuid: Uuid) -> Ok[Empty]:
    """The key stops working at once, and its streams are closed."""
    await app.store.write(caller.workspace_id, credentials.revoke_key, uuid)
    return ok({})
