"""Adds, renames, removes and finds a workspace's agents."""

from typing import Any, TypedDict

from sqlalchemy import Select, select

from wakeline.errors import Conflict, NotFound
from wakeline.i18n import msg
from wakeline.store.schema import identity
from wakeline.store.schema.identity import agents
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.budget import SavedBudget
from wakeline.workspace.identity import credentials
from wakeline.workspace.identity.names import display_name, fold, handle


class AgentView(TypedDict):
    uid: str
    uuid: str
    name: str
    budget: SavedBudget | None


def add_agent(tx: Tx, uid: str, name: str | None = None) -> tuple[Any, str]:
    """Adds an agent, and returns it with its first key."""
    agent = add_agent_without_key(tx, uid, name)
    return agent, credentials.issue(tx, "key", "agent", agent.id).token


def add_agent_without_key(tx: Tx, uid: str, name: str | None) -> Any:
    folded = _free_uid(tx, uid)
    row = {"id": tx.new_id(), "uid": folded, "name": display_name(name or uid), "created_at": tx.now}
    tx.insert(agents, [{"workspace_id": tx.workspace_id, **row}])
    tx.config_changed()
    tx.touch("agents")
    return get_agent(tx, tx.workspace_id, folded)


def rename_agent(tx: Tx, uid: str, name: str | None = None, new_uid: str | None = None) -> Any:
    """Changes an agent's name or uid. Its keys, bindings, webhook URLs and sessions stay as they are."""
    agent = get_agent(tx, tx.workspace_id, uid)
    row = {
        "id": agent.id,
        "name": agent.name if name is None else display_name(name),
        "uid": agent.uid if new_uid is None or fold(new_uid) == agent.uid else _free_uid(tx, new_uid),
    }
    tx.update(agents, [row])
    tx.config_changed()
    tx.touch("agents")
    return get_agent(tx, tx.workspace_id, row["uid"])


def retire_agent(tx: Tx, agent: Any) -> None:
    """Marks an agent as removed and frees its uid for reuse. The row stays, so that its work keeps its author."""
    tx.update(agents, [{"id": agent.id, "uid": f"{agent.uid}~{agent.id[-12:]}", "removed_at": tx.now}])
    credentials.revoke(tx, identity.credentials.c.owner_id == agent.id)
    tx.touch("agents")


def agents_of(workspace_id: str) -> Select[*tuple[Any, ...]]:
    return select(agents).where(agents.c.workspace_id == workspace_id, agents.c.removed_at.is_(None))


def find_agent(reader: Reader, workspace_id: str, uid: str) -> Any:
    return reader.one(agents_of(workspace_id).where(agents.c.uid == fold(uid)))


def get_agent(reader: Reader, workspace_id: str, uid: str) -> Any:
    found = find_agent(reader, workspace_id, uid)
    if found is None:
        raise NotFound("Agent not found; `wakeline agent list` shows the uids")
    return found


def show_agent(agent: Any) -> AgentView:
    return {"uid": agent.uid, "uuid": agent.id, "name": agent.name, "budget": agent.budget}


def _free_uid(tx: Tx, uid: str) -> str:
    folded = handle("uid", uid)
    if find_agent(tx, tx.workspace_id, folded):
        raise Conflict(msg("An agent with the `uid` {folded} exists already", folded=folded))
    return folded
