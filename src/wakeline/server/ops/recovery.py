"""Makes a restored database safe to serve, by holding unfinished work that may have been done since the backup."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from sqlalchemy import ColumnElement, delete, select, update

from wakeline.pipeline.outbox.drafts import forget_all_drafts
from wakeline.pipeline.outbox.records import RESTORED
from wakeline.pipeline.triggers.schedules import fire_schedules
from wakeline.pipeline.turns.leases import expire_leases
from wakeline.store.schema.bindings import configs
from wakeline.store.schema.event_log import events
from wakeline.store.schema.identity import credentials, installation, workspaces
from wakeline.store.schema.outbox import outbox
from wakeline.store.schema.triggers import schedules
from wakeline.store.schema.turns import connections, turns
from wakeline.store.store import Store
from wakeline.store.transaction import Tx
from wakeline.workspace.events.bus import INSTALLATION_ID
from wakeline.workspace.identity.workspaces import workspace_ids
from wakeline.workspace.sessions.digests import close_digest
from wakeline.workspace.sessions.queues import Queues
from wakeline.workspace.sessions.records import Attempt, Turn, TurnStatus

HELD = "Held after a restore, until `wakeline resume`"

# The start of the year 9999: a turn that is not due before then waits, and so does its session.
UNTIL_RESUMED = 253_370_764_800_000
# No workspace commits this many events in a millisecond, so a number made from the clock was never given out.
_EVENTS_PER_MILLISECOND = 1000
_BATCH = 1000


@dataclass
class Recovered:
    held_turns: int = 0
    replies_in_doubt: int = 0


async def recover(store: Store) -> Recovered:
    recovered = Recovered()
    for workspace_id in await store.read(workspace_ids):
        await store.write(workspace_id, forget_all_drafts)
        await store.write(workspace_id, _fire_overdue_schedules)
        await _in_batches(store, workspace_id, _end_attempts)
        recovered.held_turns += await _in_batches(store, workspace_id, _hold)
        recovered.replies_in_doubt += await _in_batches(store, workspace_id, _mark_replies_unknown)
        await store.write(workspace_id, _reset_clients)
    return recovered


async def resume(store: Store, *, cancel: bool = False) -> int:
    """Lets the held turns run, or cancels them, and returns how many there were."""
    release = partial(_release, cancel=cancel)
    return sum([await _in_batches(store, workspace_id, release) for workspace_id in await store.read(workspace_ids)])


async def _in_batches(store: Store, workspace_id: str, step: Callable[[Tx, str], list[str]]) -> int:
    """`step` handles the next rows after an id, and returns their ids in order."""
    count, after = 0, ""
    while done := await store.write(workspace_id, step, after):
        count, after = count + len(done), done[-1]
    return count


def _next_turns(queues: Queues, status: TurnStatus, after: str, *more: ColumnElement[bool]) -> list[Turn]:
    here = turns.c.workspace_id == queues.tx.workspace_id
    page = select(turns.c.id).where(here, turns.c.status == status, turns.c.id > after, *more).order_by(turns.c.id)
    found = queues.load_turns(row.id for row in queues.tx.all(page.limit(_BATCH)))
    return [found[turn_id] for turn_id in sorted(found)]


def _fire_overdue_schedules(tx: Tx) -> None:
    """Fires overdue schedules now, so that their turns are held too: they may have fired since the backup."""
    overdue = select(schedules.c.id).where(schedules.c.workspace_id == tx.workspace_id, schedules.c.due_at <= tx.now)
    fire_schedules(tx, [row.id for row in tx.all(overdue)])


def _end_attempts(tx: Tx, after: str) -> list[str]:
    found = _next_turns(Queues(tx), "running", after)
    # Each turn gets one more attempt, so that the restore cannot use up its last.
    tx.update(turns, [{"id": turn.id, "lease_until": tx.now, "last_attempt": turn.last_attempt + 1} for turn in found])
    expire_leases(tx, ids := [turn.id for turn in found])
    return ids


def _hold(tx: Tx, after: str) -> list[str]:
    queues = Queues(tx)
    found = _next_turns(queues, "pending", after)
    for turn in found:
        # This attempt stands for whatever ran after the backup, and makes the next prompt warn of a repeat.
        unseen = Attempt(
            number=turn.attempt,
            connection_id=None,
            admission_id=None,
            started_at=None,
            ended_at=tx.now,
            outcome="restored from a backup",
            detail=None,
            usage=None,
        )
        turn.attempts = [*(turn.attempts or ()), unseen]
        # A daemon never runs the same attempt number twice, so the numbers that may have been used since the backup are
        # skipped.
        turn.attempt = turn.last_attempt + 1
        turn.last_attempt += tx.settings.turn_attempts
        turn.not_before, turn.expires_at, turn.reason = UNTIL_RESUMED, None, HELD
        queues.changed(turn)
        session = queues.session_of(turn)
        session.waiting_since = None
        close_digest(session, turn)  # The operator may cancel it, so no new event must join it.
        queues.touch(session)
    queues.save()
    return [turn.id for turn in found]


def _release(tx: Tx, after: str, *, cancel: bool) -> list[str]:
    queues = Queues(tx)
    found = _next_turns(queues, "pending", after, turns.c.not_before == UNTIL_RESUMED)
    for turn in found:
        turn.not_before, turn.reason = turn.created_at, None
        queues.changed(turn)
        queues.touch(queues.session_of(turn))
        if cancel:
            queues.move(turn, "cancelled", "Cancelled by the operator after a restore")
    queues.save()
    return [turn.id for turn in found]


def _mark_replies_unknown(tx: Tx, after: str) -> list[str]:
    unsent = (outbox.c.workspace_id == tx.workspace_id) & outbox.c.finished_at.is_(None)
    page = select(*outbox.c["id", "due_at", "details"]).where(unsent, outbox.c.id > after).order_by(outbox.c.id)
    found = tx.all(page.limit(_BATCH))
    doubt = {"status": "unknown", "in_doubt": True, "first_tried_at": None}
    changes = [
        {"id": row.id, "due_at": row.due_at and tx.now, "details": (row.details or {}) | {RESTORED: True}, **doubt}
        for row in found
    ]
    tx.update(outbox, changes)
    return [row.id for row in found]


def _reset_clients(tx: Tx) -> None:
    """Resets streams, connections and sign-ins. The event floor rises above every cursor that a client holds."""
    floor = tx.counters.event_seq = max(tx.counters.event_seq + 1, tx.now * _EVENTS_PER_MILLISECOND)
    tx.run(update(workspaces).where(workspaces.c.id == tx.workspace_id).values(event_floor=floor))
    tx.run(delete(events).where(events.c.workspace_id == tx.workspace_id))
    tx.run(update(connections).where(connections.c.workspace_id == tx.workspace_id).values(open_since=None))
    tx.run(update(configs).where(configs.c.workspace_id == tx.workspace_id).values(holder=None, held_until=None))
    # Since the backup, a sign-in link may have been used or a cookie session ended.
    tx.run(delete(credentials).where(credentials.c.workspace_id == tx.workspace_id, credentials.c.kind != "key"))
    tx.run(delete(installation).where(installation.c.name == INSTALLATION_ID))
