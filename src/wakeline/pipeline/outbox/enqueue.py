"""Adds a session's outgoing messages to the outbox, addressed to where that session's replies go."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from wakeline.i18n import Message, msg
from wakeline.pipeline.outbox.order import fail, release_heads
from wakeline.pipeline.outbox.records import OutboxRow, Purpose
from wakeline.store import messages
from wakeline.store.schema.outbox import outbox
from wakeline.store.transaction import Tx
from wakeline.wire.facts import Channel
from wakeline.workspace.bindings.routing import Binding, routing_of
from wakeline.workspace.mirror.channels import Channels, MirroredChannel, channels_by_id
from wakeline.workspace.mirror.conversation import delivery_target
from wakeline.workspace.sessions.records import Session, Turn
from wakeline.workspace.sessions.watches import AnswerPlace, answer_place


class Outgoing(Struct, kw_only=True):
    session: Session
    text: str = ""
    kind: Literal["message", "react", "card", "file"] = "message"
    purpose: Purpose = "reply"
    details: dict[str, Any] | None = None
    turn_id: str | None = None
    thread_id: str | None = None
    reply_to_id: str | None = None
    source: str | None = None
    answer_at: AnswerPlace | None = None
    """A place outside the session's own conversation, which may be public. It replaces the thread and the parent."""

    @classmethod
    def of_turn(cls, session: Session, turn: Turn, **what: Any) -> "Outgoing":
        thread_id = turn.thread_id or session.thread_id
        what["source"] = turn.source
        # Only what the agent means as its answer leaves the conversation: no card, file, notice or progress.
        if (what.get("kind", "message"), what.get("purpose", "reply")) == ("message", "reply"):
            what["answer_at"] = answer_place(turn.data)
        return cls(session=session, turn_id=turn.id, thread_id=thread_id, reply_to_id=turn.reply_to_id, **what)


class Destination(Struct):
    binding: Binding | None
    """None if the binding that should send the replies has been deleted."""
    channel: MirroredChannel | None
    redirected: bool


def destinations(tx: Tx, sessions: Sequence[Session], *, redirect: bool = True) -> list[Destination | None]:
    """Returns where each session's replies go, or None for a session whose replies go nowhere."""
    routing = routing_of(tx)
    places: list[tuple[Binding | None, str | None, dict[str, str] | None]] = []
    for session in sessions:
        target = delivery_target(routing, session) if redirect else None
        if target:
            carrier = routing.of_agent(session.agent_id, target["binding"])
            places.append((carrier, carrier.channel_id(target["channel_id"]) if carrier else None, target))
        else:
            places.append((routing.by_id.get(session.binding_id or ""), session.channel_id, None))
    channels = Channels(tx, {channel_id for _, channel_id, _ in places if channel_id})
    found: list[Destination | None] = []
    for binding, channel_id, target in places:
        if binding and channel_id and target and channel_id not in channels.known:
            channels.keep(
                channels.updated_from(binding, channel_id, Channel(id=target["channel_id"], reply_mode="entry"))
            )
        channel = channels.known.get(channel_id or "")
        speaks = channel.reply_mode != "none" if channel else target is not None
        found.append(Destination(binding, channel, target is not None) if speaks else None)
    channels.save()
    return found


def destination_at(tx: Tx, place: AnswerPlace) -> Destination:
    channel = channels_by_id(tx, [place["channel_id"]]).get(place["channel_id"])
    return Destination(routing_of(tx).by_id.get(place["binding_id"]), channel, redirected=False)


def enqueue(tx: Tx, items: Sequence[Outgoing], *, redirect: bool = True) -> list[OutboxRow | None]:
    """Adds one row for each item and returns them, with None where the channel takes no replies."""
    if not items:
        return []
    going = destinations(tx, [item.session for item in items], redirect=redirect)
    rows = [_row(tx, item, where) for item, where in zip(items, going, strict=True)]
    insert_rows(tx, [row for row in rows if row])
    return rows


def amend(tx: Tx, target: OutboxRow, operation: Literal["edit", "delete"], text: str) -> OutboxRow | None:
    """Queues an edit or deletion of what `target` sent.

    It goes to the channel of `target`, even if the session now delivers elsewhere. Returns None if the binding has been
    deleted.
    """
    if target.binding_id not in routing_of(tx).by_id:
        return None
    row = OutboxRow(
        id=tx.new_id(),
        workspace_id=target.workspace_id,
        binding_id=target.binding_id,
        session_id=target.session_id,
        turn_id=target.turn_id,
        channel_id=target.channel_id,
        operation=operation,
        purpose="notice" if target.purpose == "reply" else target.purpose,
        thread_id=target.thread_id,
        reply_to_id=target.reply_to_id,
        own_thread=target.own_thread,
        text=text,
        details=_with_message({"target": target.id}, text),
        created_at=tx.now,
        queue=target.session_id,
    )
    insert_rows(tx, [row])
    return row


def _with_message(details: dict[str, Any] | None, text: str) -> dict[str, Any] | None:
    """Keeps the template and arguments of a notice, so that the console can translate it once it has been sent."""
    return {**(details or {}), "message": messages.pack(text)} if isinstance(text, Message) else details


def insert_rows(tx: Tx, rows: list[OutboxRow]) -> None:
    if rows:
        tx.insert(outbox, rows)
        release_heads(tx, (row.session_id for row in rows))


def _row(tx: Tx, item: Outgoing, where: Destination | None) -> OutboxRow | None:
    if place := item.answer_at:
        item = replace(item, thread_id=place["thread_id"], reply_to_id=place["reply_to_id"])
        where = destination_at(tx, place)
    if where is None:
        return None
    threaded = not where.redirected and where.channel is not None and where.channel.reply_mode == "entry"
    reply_to_id = (item.reply_to_id or item.thread_id) if threaded else None
    row = OutboxRow(
        id=tx.new_id(),
        workspace_id=tx.workspace_id,
        binding_id=where.binding.id if where.binding else "",
        session_id=item.session.id,
        turn_id=item.turn_id,
        channel_id=where.channel.id if where.channel else "",
        operation=("reply" if reply_to_id else "post") if item.kind == "message" else item.kind,
        purpose=item.purpose,
        thread_id=None if where.redirected else item.thread_id,
        reply_to_id=reply_to_id,
        own_thread=where.redirected,
        text=item.text,
        details=_with_message(item.details, item.text),
        created_at=tx.now,
        queue=item.session.id,
        source=item.source,
    )
    if where.binding is None:
        fail(tx, row, msg("The binding that should carry it has been deleted"))
    return row
