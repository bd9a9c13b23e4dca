"""Adds, renames, removes and finds a workspace's agents."""

from typing import Any, TypedDict

from sqlalchemy import Select, select

from wakeline.errors import BadRequest, Conflict, NotFound
from wakeline.i18n import msg
from wakeline.store.schema import identity
from wakeline.store.schema.identity import agents
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.budget import SavedBudget
from wakeline.workspace.audit.recording import record, record_changes
from wakeline.workspace.identity import credentials
from wakeline.workspace.identity.names import display_name, fold, handle


class AgentView(TypedDict):
    uid: str
    uuid: str
    name: str
    budget: SavedBudget | None
    may_delegate_to: list[str]


def add_agent(tx: Tx, uid: str, name: str | None = None) -> tuple[Any, str]:
    """Adds an agent, and returns it with its first key."""
    agent = add_agent_without_key(tx, uid, name)
    return agent, credentials.issue(tx, "key", "agent", agent.id).token


def add_agent_without_key(tx: Tx, uid: str, name: str | None) -> Any:
    folded = _free_uid(tx, uid)
    row = {"id": tx.new_id(), "uid": folded, "name": display_name(name or uid), "created_at": tx.now}
    tx.insert(agents, [{"workspace_id": tx.workspace_id, **row}])
    record(tx, "agent.added", str(row["id"]), folded)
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
    record_changes(tx, "agent.changed", agent.id, row["uid"], agent._asdict(), row)
    if row["uid"] != agent.uid:
        _replace_delegate(tx, agent.uid, [row["uid"]])
    tx.config_changed()
    tx.touch("agents")
    return get_agent(tx, tx.workspace_id, row["uid"])


def retire_agent(tx: Tx, agent: Any) -> None:
    """Marks an agent as removed and frees its uid for reuse. The row stays, so that its work keeps its author."""
    tx.update(agents, [{"id": agent.id, "uid": f"{agent.uid}~{agent.id[-12:]}", "removed_at": tx.now}])
    record(tx, "agent.removed", agent.id, agent.uid)
    _replace_delegate(tx, agent.uid, [])
    credentials.revoke(tx, identity.credentials.c.owner_id == agent.id)
    tx.touch("agents")


def set_delegates(tx: Tx, uid: str, typed: list[str]) -> None:
    """Sets the agents to which this one may hand work."""
    agent, wanted = get_agent(tx, tx.workspace_id, uid), sorted({fold(it) for it in typed})
    others = {it.uid for it in tx.all(agents_of(tx.workspace_id))} - {agent.uid}
    if unknown := next((it for it in wanted if it not in others), None):
        raise BadRequest(msg("`may_delegate_to`: no other agent has the uid {uid}", uid=unknown[:80]))
    row = {"id": agent.id, "may_delegate_to": wanted or None}
    tx.update(agents, [row])
    record_changes(tx, "agent.changed", agent.id, agent.uid, agent._asdict(), row)
    tx.config_changed()
    tx.touch("agents")


def delegates_of(tx: Tx, agent_id: str) -> list[str]:
    return tx.cached(_load_delegates).get(agent_id, [])


def _load_delegates(tx: Tx) -> dict[str, list[str]]:
    return {it.id: it.may_delegate_to for it in tx.all(agents_of(tx.workspace_id)) if it.may_delegate_to}


def _replace_delegate(tx: Tx, old_uid: str, new_uids: list[str]) -> None:
    """An agent that is later given the old uid must not inherit the permission."""
    for agent_id, listed in _load_delegates(tx).items():
        if old_uid in listed:
            tx.update(agents, [{"id": agent_id, "may_delegate_to": sorted({*listed, *new_uids} - {old_uid}) or None}])
            tx.config_changed()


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
    return {
        "uid": agent.uid,
        "uuid": agent.id,
        "name": agent.name,
        "budget": agent.budget,
        "may_delegate_to": agent.may_delegate_to or [],
    }


def _free_uid(tx: Tx, uid: str) -> str:
    folded = handle("uid", uid)
    if find_agent(tx, tx.workspace_id, folded):
        raise Conflict(msg("An agent with the `uid` {folded} exists already", folded=folded))
    return folded
