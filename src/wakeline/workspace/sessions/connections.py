"""Tracks daemon connections, and decides which of them may run a session."""

from collections.abc import Collection
from typing import Any, TypedDict

from msgspec import Struct
from sqlalchemy import delete, select, update

from wakeline.common.clock import iso, millis
from wakeline.common.ids import derived_id
from wakeline.store.dialects import among
from wakeline.store.schema.turns import agent_health, connections, sessions
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.daemon import PEOPLE_LANE, Control
from wakeline.workspace.events import audiences
from wakeline.workspace.sessions.pauses import Pause, probe_with_new_daemon, read_health

ANNOUNCE_JOB = "announce"
SILENCE_JOB = "silence"

# A turn is offered to up to this many connections. The first claim wins, so a busy or frozen daemon delays nothing.
_MAX_OFFERS = 8
# Limits how many sessions one transaction offers again. Daemons are told to sweep for the rest.
_MOST_OFFERED_AGAIN = 500


class ConnectionView(TypedDict):
    uuid: str
    client_type: str
    host: str
    cwd: str
    cwd_names: list[str]
    repositories: list[str]
    connected_at: str


class Client(Struct, frozen=True):
    """How a daemon describes itself."""

    client_type: str
    host: str
    cwd: str
    started_at: str
    cwd_names: tuple[str, ...] = ()
    repositories: tuple[str, ...] = ()

    def connection_id(self, agent_id: str) -> str:
        return derived_id(agent_id, self.client_type, self.host, self.cwd, self.started_at)


class OpenConnection(Struct):
    id: str
    agent_id: str
    seen_at: int
    pause_reason: str | None


_OPEN = Prepared(
    select(*connections.c["id", "agent_id", "seen_at"], agent_health.c.pause_reason)
    .outerjoin_from(connections, agent_health, agent_health.c.id == connections.c.agent_id)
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

    def takes_turns(self, agent_id: str) -> bool:
        """Whether the agent is connected and the server has not paused it."""
        return agent_id in self._open and self._open[agent_id][0].pause_reason is None

    def live(self, agent_id: str) -> list[str]:
        return [found.id for found in self._open.get(agent_id, ()) if found.seen_at > self._heard_since]

    def may_run(self, agent_id: str, connection_id: str, last_ran_id: str | None) -> bool:
        return last_ran_id in (None, connection_id) or last_ran_id not in self.live(agent_id)

    def to_offer(self, agent_id: str, last_ran_id: str | None) -> list[str]:
        if last_ran_id and last_ran_id in self.live(agent_id):
            return [last_ran_id]
        return [found.id for found in self._open.get(agent_id, ())][:_MAX_OFFERS]


def register(tx: Tx, agent_id: str, client: Client) -> int:
    """Registers a daemon's stream. Returns its `connected_at`, which tells it from the connection's older streams."""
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
        "repositories": client.repositories,
        "connected_at": connected_at,
        "seen_at": tx.now,
        "open_since": tx.now,
        "silent_at": tx.now + millis(tx.settings.lease_s),
    }
    tx.upsert(connections, [row])
    tx.wake_job(SILENCE_JOB, tx.now + millis(tx.settings.lease_s))
    if previous is None:
        probe_with_new_daemon(tx, agent_id)
    # The daemon's first sweep finds the due turns. Turns that are due later still need an announcement scheduled.
    unannounced = (sessions.c.agent_id == agent_id) & (sessions.c.due_at > tx.now) & sessions.c.announce_at.is_(None)
    soonest = select(sessions.c.id).where(unannounced).order_by(sessions.c.due_at).limit(_MOST_OFFERED_AGAIN)
    if tx.run(update(sessions).where(sessions.c.id.in_(soonest.correlate(None))).values(announce_at=sessions.c.due_at)):
        tx.wake_job(ANNOUNCE_JOB)
    tx.touch("agents")
    return connected_at


def disconnect(tx: Tx, agent_id: str, connection_id: str, connected_at: int) -> None:
    """Offers the connection's waiting sessions to other daemons.

    Running turns keep their leases, as it may reconnect.
    """
    its_latest_stream = (connections.c.id == connection_id) & (connections.c.connected_at == connected_at)
    if tx.run(update(connections).where(its_latest_stream).values(open_since=None, silent_at=None, seen_at=tx.now)):
        offer_again(tx, agent_id, connection_id)
        tx.touch("agents")


def remove_connection(tx: Tx, agent_id: str, connection_id: str) -> bool:
    """Deletes a connection, so that its claims in flight are refused. Returns whether the agent had it."""
    if not tx.run(delete(connections).where(connections.c.id == connection_id, connections.c.agent_id == agent_id)):
        return False
    offer_again(tx, agent_id, connection_id)
    tx.touch("agents")
    return True


def release_silent(tx: Tx, connection_ids: list[str]) -> None:
    """Offers other daemons the waiting sessions of connections that have sent no heartbeat for a lease period."""
    overdue = select(connections).where(among(connections.c.id, "ids"), connections.c.silent_at <= tx.now)
    for connection in tx.all(overdue, ids=connection_ids):
        tx.update(connections, [{"id": connection.id, "silent_at": None}])
        offer_again(tx, connection.agent_id, connection.id)
        tx.touch("agents")


def offer_again(tx: Tx, agent_id: str, connection_id: str | None = None, most: int = _MOST_OFFERED_AGAIN) -> None:
    """Announces again the due turns of the sessions that this connection last ran, or of all the agent's sessions."""
    due = select(*sessions.c["id", "connection_id"]).where(sessions.c.agent_id == agent_id, sessions.c.due_at <= tx.now)
    people = due.where(sessions.c.lane == PEOPLE_LANE)
    found = tx.all(due.order_by(sessions.c.due_at).limit(most))
    if more := len(found) == most:
        found = list({*found, *tx.all(people.order_by(sessions.c.due_at).limit(most))})
    if freed := [row for row in found if connection_id in (None, row.connection_id)]:
        tx.update(sessions, [{"id": row.id, "announce_at": tx.now} for row in freed])
        tx.wake_job(ANNOUNCE_JOB)
    if more:
        for target in Presence(tx, [agent_id]).live(agent_id):
            tx.emit(audiences.connection(target), Control(command="sweep", target_connection_uuid=target, turn_uuid=""))


def live_connections(reader: Reader, agent_ids: list[str]) -> list[Any]:
    presence = Presence(reader, agent_ids)
    live = [connection_id for agent_id in agent_ids for connection_id in presence.live(agent_id)]
    return reader.all(select(connections).where(among(connections.c.id, "ids")).order_by(connections.c.id), ids=live)


def pauses_of(reader: Reader, agent_ids: list[str]) -> dict[str, Pause]:
    """Returns the pause of each agent that the server has paused, or whose live daemons have all paused themselves."""
    own: dict[str, list[Any]] = {}
    for connection in live_connections(reader, agent_ids):
        own.setdefault(connection.agent_id, []).append(connection.pause)
    by_daemons = {agent_id: Pause("daemon_paused", **found[0]) for agent_id, found in own.items() if all(found)}
    return by_daemons | {it.id: pause for it in read_health(reader, agent_ids).values() if (pause := it.pause)}


def show_connection(connection: Any) -> ConnectionView:
    return {
        "uuid": connection.id,
        "client_type": connection.client_type,
        "host": connection.host,
        "cwd": connection.cwd,
        "cwd_names": connection.cwd_names,
        "repositories": connection.repositories or [],
        "connected_at": iso(connection.connected_at),
    }
