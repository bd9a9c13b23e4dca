"""Moves a message whose parent, thread or channel is gone to the nearest place with no wider audience."""

from msgspec import Struct

from wakeline.adapters.api import PlaceGone
from wakeline.pipeline.outbox.claims import ClaimedRow
from wakeline.pipeline.outbox.records import MOVED, OutboxRow
from wakeline.store.schema.outbox import outbox
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.facts import Channel
from wakeline.workspace.mirror.channels import Channels
from wakeline.workspace.sessions.queues import read_turns

_WHY_HERE = "_I can no longer write where you asked, so this comes to you directly._"


class Move(Struct, frozen=True):
    thread_id: str | None = None
    direct: Channel | None = None
    """The asker's private chat, if the message leaves its channel."""


def move_within_channel(claimed: ClaimedRow, error: PlaceGone) -> Move | None:
    row = claimed.row
    restarts = (row.details or {}).get(MOVED, {}).get("restarts")
    if error.gone == "channel" or restarts or not (row.thread_id or row.reply_to_id):
        return None
    if error.gone == "parent" and row.reply_to_id not in (None, row.thread_id):
        return Move(row.thread_id)
    return Move() if error.open_to_channel or claimed.channel.kind == "im_dm" else None


def asker_of(reader: Reader, claimed: ClaimedRow) -> str | None:
    """The person who may get the message in private: whoever asked for it in this channel, unless now blocked."""
    row = claimed.row
    if row.own_thread or row.purpose == "progress" or claimed.channel.kind == "im_dm" or not row.turn_id:
        return None
    asker = next((turn.sender_id for turn in read_turns(reader, {row.turn_id})), None)
    return asker if asker and claimed.binding.senders.get(asker) != "blocked" else None


def apply_move(tx: Tx, row: OutboxRow, claimed: ClaimedRow, move: Move) -> None:
    """Stores the new place, so that later parts, retries and edits go there too."""
    moved = (row.details or {}).get(MOVED) or {"channel_id": row.channel_id, "restarts": 0}
    if move.direct or move.thread_id != claimed.row.thread_id:
        # The parts that were sent are gone with their thread.
        moved, row.sent_ids = {**moved, "restarts": moved["restarts"] + 1}, []
    if move.direct:
        row.channel_id = claimed.binding.channel_id(move.direct.id)
        row.text = f"{_WHY_HERE}\n\n{row.text}".strip()
        channels = Channels(tx, [row.channel_id])
        direct = channels.updated_from(claimed.binding, row.channel_id, move.direct)
        direct.kind = "im_dm"
        channels.keep(direct)
        channels.save()
    row.thread_id, row.reply_to_id = move.thread_id, None
    row.operation = "post" if row.operation == "reply" else row.operation
    row.details = {**(row.details or {}), MOVED: moved}
    tx.update(outbox, [row], ("id", "channel_id", "thread_id", "reply_to_id", "operation", "text", "details"))
