"""Makes a restored database safe to serve. The world went on after the backup, so its unfinished work may be done."""

from dataclasses import dataclass

from sqlalchemy import case, delete, select, update

from wakeline.ids import first_id_at
from wakeline.live.bus import INSTALLATION_ID
from wakeline.sessions.queues import Queues
from wakeline.sessions.records import Turn
from wakeline.store.schema.identity import credentials, installation, workspaces
from wakeline.store.schema.live import events
from wakeline.store.schema.outbox import outbox
from wakeline.store.schema.signals import configs
from wakeline.store.schema.turns import connections, turns
from wakeline.store.store import Store
from wakeline.store.transaction import Tx

HELD = "Held after a restore, until `wakeline resume`"

# The start of the year 9999: a turn that is not due before then waits, and so does its session.
_UNTIL_RESUMED = 253_370_764_800_000
# No workspace commits this many events in a millisecond, so a number made from the clock was never given out.
_EVENTS_PER_MILLISECOND = 1000
_BATCH = 1000


@dataclass
class Recovered:
    held_turns: int = 0
    replies_in_doubt: int = 0


async def recover(store: Store) -> Recovered:
    recovered = Recovered()
    for workspace_id in await _workspace_ids(store):
        # Pending ones first, since a running one becomes pending.
        for status in ("pending", "running"):
            after = first_id_at(0)
            while held := await store.write(workspace_id, _hold, status, after):
                recovered.held_turns += len(held)
                after = held[-1]
        recovered.replies_in_doubt += await store.write(workspace_id, _doubt_replies)
        await store.write(workspace_id, _forget_clients)
    return recovered


async def resume(store: Store, *, cancel: bool = False) -> int:
    """Lets the held turns run, or cancels them, and returns how many there were."""
    count = 0
    for workspace_id in await _workspace_ids(store):
        after = first_id_at(0)
        while released := await store.write(workspace_id, _release, cancel, after):
            count += len(released)
            after = released[-1]
    return count


async def _workspace_ids(store: Store) -> list[str]:
    return [row.id for row in await store.read(lambda reader: reader.all(select(workspaces.c.id)))]


def _next_turns(queues: Queues, status: str, after: str, *, held_only: bool = False) -> list[Turn]:
    here = turns.c.workspace_id == queues.tx.workspace_id
    page = select(turns.c.id).where(here, turns.c.status == status, turns.c.id > after).order_by(turns.c.id)
    if held_only:
        page = page.where(turns.c.not_before == _UNTIL_RESUMED)
    found = queues.load_turns(row.id for row in queues.tx.all(page.limit(_BATCH)))
    return [found[turn_id] for turn_id in sorted(found)]


def _hold(tx: Tx, status: str, after: str) -> list[str]:
    queues = Queues(tx)
    found = _next_turns(queues, status, after)
    for turn in found:
        if turn.stopping:
            queues.move(turn, "interrupted", "user")
            continue
        position = turn.position
        if status == "running":
            # Daemons remember the attempts that they took, and this one may have run to its end.
            turn.attempt += 1
            turn.last_attempt += 1
        queues.move(turn, "pending", HELD)
        turn.position = turn.position if position is None else position
        turn.not_before = _UNTIL_RESUMED
        queues.session_of(turn).waiting_since = None
    queues.save()
    return [turn.id for turn in found]


def _release(tx: Tx, cancel: bool, after: str) -> list[str]:
    queues = Queues(tx)
    found = _next_turns(queues, "pending", after, held_only=True)
    for turn in found:
        turn.not_before, turn.reason = turn.created_at, None
        queues.changed(turn)
        queues.touch(queues.session_of(turn))
        if cancel:
            queues.move(turn, "cancelled", "Cancelled by the operator after a restore")
    queues.save()
    return [turn.id for turn in found]


def _doubt_replies(tx: Tx) -> int:
    unsent = (outbox.c.workspace_id == tx.workspace_id) & outbox.c.queue.is_not(None)
    due_at = case((outbox.c.due_at.is_not(None), tx.now))
    return tx.run(
        update(outbox).where(unsent).values(status="unknown", in_doubt=True, due_at=due_at, first_tried_at=None)
    )


def _forget_clients(tx: Tx) -> None:
    """Every cursor that a client holds falls below the new floor, so its stream is told to reset."""
    floor = tx.counters.event_seq = max(tx.counters.event_seq + 1, tx.now * _EVENTS_PER_MILLISECOND)
    tx.run(update(workspaces).where(workspaces.c.id == tx.workspace_id).values(event_floor=floor))
    tx.run(delete(events).where(events.c.workspace_id == tx.workspace_id))
    tx.run(update(connections).where(connections.c.workspace_id == tx.workspace_id).values(open_since=None))
    tx.run(update(configs).where(configs.c.workspace_id == tx.workspace_id).values(holder=None, held_until=None))
    # A sign-in link may have been used since, and a session ended.
    tx.run(delete(credentials).where(credentials.c.workspace_id == tx.workspace_id, credentials.c.kind != "key"))
    tx.run(delete(installation).where(installation.c.name == INSTALLATION_ID))
