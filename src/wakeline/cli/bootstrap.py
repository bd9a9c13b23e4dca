"""Creates the workspace, agent and key that `wakeline up` needs, unless they already exist."""

from sqlalchemy import select

from wakeline.pipeline.inbound.chat import web_binding
from wakeline.store.schema import identity
from wakeline.store.store import Store
from wakeline.store.transaction import Tx
from wakeline.workspace.identity import credentials
from wakeline.workspace.identity.agents import add_agent_without_key, find_agent, get_agent
from wakeline.workspace.identity.vault import Vault
from wakeline.workspace.identity.workspaces import (
    Member,
    create_workspace,
    first_admin,
    new_workspace_id,
    workspace_ids,
)

AGENT = "agent"
_KEY_LABEL = "wakeline up"


async def ensure_workspace(store: Store) -> Member:
    """Creates a workspace if there is none, and returns the first admin of the oldest one."""
    if not await store.read(workspace_ids):
        await store.write(new_workspace_id(), _create_once)
    return await store.read(first_admin)


def _create_once(tx: Tx) -> None:
    # If several instances start together, one inserts this row and the others wait for its commit.
    if tx.insert_new(identity.installation, [{"name": "first_workspace", "value": tx.workspace_id}]):
        create_workspace(tx, "Wakeline")


def ensure_agent(tx: Tx, vault: Vault, uid: str) -> str:
    """Makes the agent and its web chat, and returns the key for its daemon."""
    if uid == AGENT and find_agent(tx, tx.workspace_id, AGENT) is None:
        add_agent_without_key(tx, AGENT, "Agent")
    web_binding(tx, vault, uid)
    return _daemon_key(tx, vault, get_agent(tx, tx.workspace_id, uid).id)


def _daemon_key(tx: Tx, vault: Vault, agent_id: str) -> str:
    keys = identity.credentials
    for key in tx.all(select(keys).where(keys.c.owner_id == agent_id, credentials.usable(tx.now))):
        if credentials.is_derived(vault, key):
            return credentials.derived_key(vault, key.id)
    key_id = credentials.issue(tx, "key", "agent", agent_id, _KEY_LABEL).id
    token = credentials.derived_key(vault, key_id)
    tx.update(keys, [{"id": key_id, "digest": credentials.digest(token), "hint": token[-4:]}])
    return token
