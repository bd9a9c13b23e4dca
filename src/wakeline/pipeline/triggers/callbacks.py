"""Callbacks: secret URLs that wake the session that made them."""

import secrets

from msgspec import Struct
from sqlalchemy import bindparam, select

from wakeline.common.clock import DAY, SECOND, from_datetime, from_wall, iso
from wakeline.common.ids import derived_id
from wakeline.errors import BadRequest, NotFound, Refusal, TooMany
from wakeline.i18n import msg
from wakeline.pipeline.triggers.calls import Call
from wakeline.pipeline.triggers.records import Origin, Trigger, TriggerTable, TriggerView
from wakeline.store.dialects import among
from wakeline.store.schema.triggers import callback_deliveries, callbacks
from wakeline.store.statements import Prepared
from wakeline.store.store import Store
from wakeline.store.transaction import Tx
from wakeline.wire.daemon import WEBHOOK_RECEIVED
from wakeline.wire.turn import NewCallback
from wakeline.workspace.audit.recording import record
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.identity.credentials import digest
from wakeline.workspace.sessions.digests import variant_of
from wakeline.workspace.sessions.queues import Queues

CALLBACK_JOB = "callbacks"
DOOR = "/webhooks/v1/event-callbacks/"

_DEFAULT_LIFETIMES = {"one_shot": 7 * DAY, "standing": 30 * DAY}
_BY_DIGEST = Prepared(
    select(callbacks.c.id, callbacks.c.workspace_id, callbacks.c.status).where(
        callbacks.c.digest == bindparam("digest")
    )
)
_DELIVERED = Prepared(select(callback_deliveries.c.id).where(among(callback_deliveries.c.id, "ids")))


class CallbackView(TriggerView):
    label: str
    mode: str
    expires_at: str
    calls: int
    last_called_at: str | None


class CreatedCallback(CallbackView):
    url: str


class Callback(Trigger):
    table = callbacks

    digest: str
    label: str
    mode: str
    expires_at: int
    calls: int = 0
    last_called_at: int | None = None
    calls_that_second: int = 0

    @property
    def recurs(self) -> bool:
        return self.mode == "standing"

    def takes_calls(self, tx: Tx) -> bool:
        rests = self.recurs and self.has_disabled_binding(tx)
        return self.status == "active" and self.expires_at > tx.now and not (rests or self.is_orphan(tx))

    def show(self, common: TriggerView) -> CallbackView:
        return {
            **common,
            "label": self.label,
            "mode": self.mode,
            "expires_at": iso(self.expires_at),
            "calls": self.calls,
            "last_called_at": iso(self.last_called_at),
        }


CALLBACKS = TriggerTable(Callback, Callback.show)


class _Arrival(Struct, frozen=True):
    callback_id: str
    call: Call

    @property
    def key(self) -> str | None:
        return derived_id(self.callback_id, self.call.delivery_id) if self.call.delivery_id else None


def create_callback(tx: Tx, origin: Origin, wanted: NewCallback, public_url: str) -> CreatedCallback:
    """Creates a callback. The result is the only place where its URL is shown, as only a digest is stored."""
    by_default = tx.now + _DEFAULT_LIFETIMES[wanted.mode]
    expires_at = from_wall(from_datetime(wanted.expires_at)) if wanted.expires_at else by_default
    if expires_at <= tx.now:
        raise BadRequest(msg("`expires_at` must be in the future; it is now {now}", now=iso(tx.now)))
    token = "wh_" + secrets.token_urlsafe(32)
    common = origin.new_trigger(tx, tx.new_id(), expires_at)
    callback = Callback(*common, digest=digest(token), label=wanted.label, mode=wanted.mode, expires_at=expires_at)  # type: ignore[misc]
    CALLBACKS.save(tx, [callback], new=True)
    tx.wake_job(CALLBACK_JOB, expires_at)
    return {**CALLBACKS.show(tx, callback), "url": public_url + DOOR + token}


def cancel_callback(tx: Tx, callback_id: str, session_id: str | None = None) -> CallbackView:
    callback = CALLBACKS.get(tx, tx.workspace_id, callback_id, session_id)
    if callback.status == "active":
        callback.end(tx, "cancelled")
        CALLBACKS.save(tx, [callback])
        record(tx, "callback.cancelled", callback.id)
    return CALLBACKS.show(tx, callback)


def expire_callbacks(tx: Tx, ids: list[str]) -> None:
    overdue = [it for it in CALLBACKS.load(tx, ids) if it.status == "active" and it.expires_at <= tx.now]
    for callback in overdue:
        callback.end(tx, "expired")
    CALLBACKS.save(tx, overdue)


async def receive_call(store: Store, token: str, call: Call) -> None:
    """Handles a call to a callback's URL, and returns once the turn is on disk. An ended callback ignores the call."""
    found = await store.read(lambda reader: reader.one(_BY_DIGEST, digest=digest(token)))
    if found is None:
        raise NotFound("Not found")
    if found.status == "active":
        await store.write_batched(found.workspace_id, _take_calls, _Arrival(found.id, call))


def _take_calls(tx: Tx, arrivals: list[_Arrival]) -> list[Refusal | None]:
    known = {it.id: it for it in CALLBACKS.load(tx, list({arrival.callback_id for arrival in arrivals}))}
    earlier = {row.id for row in tx.all(_DELIVERED, ids=[arrival.key for arrival in arrivals if arrival.key])}
    queues, delivered = Queues(tx), set(earlier)
    queues.load_sessions(callback.session_id for callback in known.values())
    results: list[Refusal | None] = []
    for arrival in arrivals:
        callback = known.get(arrival.callback_id)
        try:
            if callback and callback.takes_calls(tx) and arrival.key not in delivered:
                _wake(queues, callback, arrival.call)
                if arrival.key and callback.mode == "standing":
                    delivered.add(arrival.key)
            results.append(None)
        except TooMany as refusal:
            results.append(refusal)
    queues.save()
    CALLBACKS.save(tx, list(known.values()))
    rows = [{"id": key, "workspace_id": tx.workspace_id, "created_at": tx.now} for key in delivered - earlier]
    tx.insert(callback_deliveries, rows)
    return results


def _wake(queues: Queues, callback: Callback, call: Call) -> None:
    tx = queues.tx
    recent = callback.calls_that_second if (callback.last_called_at or 0) // SECOND == tx.now // SECOND else 0
    if recent >= tx.settings.max_callback_calls_per_s:
        raise TooMany(
            msg("A callback takes {recent} calls a second (WAKELINE_MAX_CALLBACK_CALLS_PER_S)", recent=recent)
        )
    about = {"uuid": callback.id, "label": callback.label, "mode": callback.mode}
    data, binding = {"callback": about, **call.as_data()}, routing_of(tx).by_id.get(callback.binding_id or "")
    paced = callback.mode == "standing" and not (binding and binding.rules.pace == "off")
    turn = callback.wake(queues, WEBHOOK_RECEIVED, data, variant_of((callback.label, data["body"])) if paced else None)
    callback.calls, callback.calls_that_second, callback.last_called_at = callback.calls + 1, recent + 1, tx.now
    if callback.mode == "one_shot":
        callback.end(tx, "spent")
    tx.note("callback_called", callback=callback.id, turn=turn.id)
