"""Daemon connections, and which of them may run a session."""

from collections.abc import Collection
from typing import Any

from msgspec import Struct
from sqlalchemy import select, update

from wakeline.clock import iso, millis
from wakeline.ids import derived_id
from wakeline.store.dialects import among
from wakeline.store.schema.turns import connections, sessions
from wakeline.store.statements import Prepared, select_as
from wakeline.store.transaction import Reader, Tx

ANNOUNCE_BELL = "announce"

# Each is offered the turn and the first claim wins, so a busy or frozen daemon holds nothing up.
_MAX_OFFERS = 8


class Client(Struct, frozen=True):
    """How a daemon describes itself."""

    client_type: str
    host: str
    cwd: str
    started_at: str
    cwd_names: tuple[str, ...] = ()

    def connection_id(self, agent_id: str) -> str:
        return derived_id(agent_id, self.client_type, self.host, self.cwd, self.started_at)


class OpenConnection(Struct):
    id: str
    agent_id: str
    seen_at: int


_OPEN = Prepared(
    select_as(OpenConnection, connections)
    .where(among(connections.c.agent_id, "agents"), connections.c.open_since.is_not(None))
    .order_by(connections.c.seen_at.desc()),
    OpenConnection,
)


class Presence:
    """The open connections of some agents."""

    def __init__(self, reader: Reader, agent_ids: Collection[str]) -> None:
        self._heard_since = reader.now - millis(reader.settings.lease_s)
        self._open: dict[str, list[OpenConnection]] = {}
        for connection in reader.all(_OPEN, agents=list(agent_ids)) if agent_ids else ():
            self._open.setdefault(connection.agent_id, []).append(connection)

    def is_connected(self, agent_id: str) -> bool:
        return agent_id in self._open

    def live(self, agent_id: str) -> list[str]:
        return [found.id for found in self._open.get(agent_id, ()) if found.seen_at > self._heard_since]

    def may_run(self, agent_id: str, connection_id: str, last_ran_id: str | None) -> bool:
        return last_ran_id in (None, connection_id) or last_ran_id not in self.live(agent_id)

    def to_offer(self, agent_id: str, last_ran_id: str | None) -> list[str]:
        if last_ran_id and last_ran_id in self.live(agent_id):
            return [last_ran_id]
        return [found.id for found in self._open.get(agent_id, ())][:_MAX_OFFERS]


def register(tx: Tx, agent_id: str, client: Client) -> int:
    """Returns the time that names this stream of the connection."""
    connection_id = client.connection_id(agent_id)
    previous = tx.scalar(select(connections.c.connected_at).where(connections.c.id == connection_id))
    connected_at = max(tx.now, (previous or 0) + 1)
    row = {
        "id": connection_id,
        "workspace_id": tx.workspace_id,
        "agent_id": agent_id,
        "client_type": client.client_type,
        "host": client.host,
        "cwd": client.cwd,
        "cwd_names": client.cwd_names,
        "connected_at": connected_at,
        "seen_at": tx.now,
        "open_since": tx.now,
    }
    tx.upsert(connections, [row])
    # Its first sweep finds what is due. What is not yet due had nobody to be announced to.
    unannounced = (sessions.c.agent_id == agent_id) & (sessions.c.due_at > tx.now) & sessions.c.announce_at.is_(None)
    if tx.run(update(sessions).where(unannounced).values(announce_at=sessions.c.due_at)):
        tx.ring(ANNOUNCE_BELL)
    tx.touch("agents")
    return connected_at


def disconnect(tx: Tx, agent_id: str, connection_id: str, connected_at: int) -> None:
    """Offers its waiting sessions to the others. Running turns keep their leases: it may be reconnecting."""
    its_latest_stream = (connections.c.id == connection_id) & (connections.c.connected_at == connected_at)
    if not tx.run(update(connections).where(its_latest_stream).values(open_since=None, seen_at=tx.now)):
        return
    its_own = (sessions.c.agent_id == agent_id) & (sessions.c.connection_id == connection_id)
    if tx.run(update(sessions).where(its_own, sessions.c.due_at <= tx.now).values(announce_at=tx.now)):
        tx.ring(ANNOUNCE_BELL)
    tx.touch("agents")


def live_connections(reader: Reader, agent_ids: list[str]) -> list[Any]:
    presence = Presence(reader, agent_ids)
    live = [connection_id for agent_id in agent_ids for connection_id in presence.live(agent_id)]
    return reader.all(select(connections).where(among(connections.c.id, "ids")).order_by(connections.c.id), ids=live)


def show_connection(connection: Any) -> dict[str, Any]:
    return {
        "uuid": connection.id,
        "client_type": connection.client_type,
        "host": connection.host,
        "cwd": connection.cwd,
        "cwd_names": connection.cwd_names,
        "connected_at": iso(connection.connected_at),
    }
