"""The stored side of a draft at a provider: enough to find it again, and never its text.

A row is written before the provider is called, and deleted once the draft has become the reply or has been cleared.
"""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import Any

from msgspec import Struct
from sqlalchemy import bindparam, delete, select, update

from wakeline.adapters.api import Draft, Sent
from wakeline.common.clock import SECOND, to_datetime, to_wall
from wakeline.pipeline.outbox.records import OutboxRow, rows_by_id
from wakeline.store.dialects import among
from wakeline.store.schema.drafts import drafts
from wakeline.store.schema.outbox import outbox
from wakeline.store.statements import Prepared, select_as
from wakeline.store.transaction import Reader, Tx
from wakeline.wire import json
from wakeline.workspace.mirror.channels import MirroredChannel

DRAFT_JOB = "drafts"
DRAFT = "draft"
"""The key in an outbox row's `details` for the id of the draft whose place it takes."""
CALL_TIMEOUT_S = 10
RECHECK = 30 * SECOND
"""How often the job looks at a draft that is still in use, in case whatever should have ended it did not."""


class Adopted(Sent):
    """The result of a send that a draft has become."""


class DraftRow(Struct):
    id: str
    workspace_id: str
    binding_id: str
    channel_id: str
    thread_id: str | None
    reply_to_id: str | None
    recipient_id: str | None
    turn_id: str | None
    admission_id: str
    created_at: int
    due_at: int
    held: bool = True
    adoptable: bool = True
    handle_json: str | None = None
    outbox_id: str | None = None
    tries: int = 0

    @property
    def handle(self) -> Any:
        return None if self.handle_json is None else json.parse(self.handle_json.encode())

    @handle.setter
    def handle(self, value: Any) -> None:
        self.handle_json = None if value is None else json.encode(value).decode()

    def for_adapter(self, channel: MirroredChannel, now: int) -> Draft:
        return Draft(
            key=blake2b(self.id.encode(), digest_size=12).hexdigest(),
            started_at=to_datetime(to_wall(self.created_at)),
            channel_id=channel.native_id,
            route=channel.route or {},
            thread_id=self.thread_id,
            reply_to_entry_id=self.reply_to_id,
            direct=channel.kind == "im_dm",
            recipient_id=self.recipient_id,
            handle=self.handle,
            # The age in milliseconds rises faster than the count of updates, so the count need not be stored.
            sequence=now - self.created_at + SECOND,
        )


_ROWS = select_as(DraftRow, drafts)
_BY_ID = Prepared(_ROWS.where(among(drafts.c.id, "ids")), DraftRow)
_BY_TURN = Prepared(_ROWS.where(among(drafts.c.turn_id, "ids"), drafts.c.turn_id.is_not(None)), DraftRow)
_BY_CHANNEL = Prepared(_ROWS.where(drafts.c.channel_id == bindparam("channel")), DraftRow)
_DELETE = Prepared(delete(drafts).where(among(drafts.c.id, "ids")))
_TURN_MESSAGES = Prepared(
    select(outbox.c.id, outbox.c.turn_id, outbox.c.operation, outbox.c.purpose).where(
        among(outbox.c.turn_id, "ids"), outbox.c.turn_id.is_not(None)
    )
)


def drafts_by_id(reader: Reader, ids: Iterable[str]) -> dict[str, DraftRow]:
    return {row.id: row for row in reader.all(_BY_ID, ids=list(ids))}


def drafts_in_channel(reader: Reader, channel_id: str) -> list[DraftRow]:
    return reader.all(_BY_CHANNEL, channel=channel_id)


def open_drafts(reader: Reader, turn_ids: Iterable[str]) -> list[DraftRow]:
    return reader.all(_BY_TURN, ids=list(turn_ids))


def is_drafting(reader: Reader, turn_id: str) -> bool:
    return bool(open_drafts(reader, [turn_id]))


def shows_a_message(operation: str, purpose: str) -> bool:
    """Whether such an outbox row adds a lasting message, which a draft above it must not be finished in front of."""
    return purpose != "progress" and operation in ("post", "reply", "card", "file")


def forget(tx: Tx, ids: Sequence[str]) -> None:
    if ids:
        tx.send(_DELETE, ids=list(ids))


def forget_all_drafts(tx: Tx) -> None:
    """For a restore. A draft in the backup may since have become its reply, which clearing it would delete."""
    tx.run(delete(drafts).where(drafts.c.workspace_id == tx.workspace_id))


def retire(tx: Tx, row: DraftRow) -> None:
    """Hands the draft to the job that clears it."""
    row.turn_id, row.adoptable, row.due_at = None, False, tx.now
    tx.update(drafts, [row])
    tx.wake_job(DRAFT_JOB)


def refuse_adoption(tx: Tx, draft_id: str, claimed: OutboxRow) -> bool:
    """Does nothing and returns False if the claim has ended, since the next sender may be adopting the draft."""
    reply = rows_by_id(tx, [claimed.id]).get(claimed.id)
    if reply is None or not reply.is_still_claimed(claimed):
        return False
    tx.update(drafts, [{"id": draft_id, "adoptable": False}])
    return True


def release_all(tx: Tx, started_at: int) -> None:
    """Only for a single server at start-up, when no earlier writer can be alive."""
    earlier = (drafts.c.workspace_id == tx.workspace_id) & (drafts.c.created_at <= started_at)
    tx.run(update(drafts).where(earlier).values(held=False))


def end_drafts(tx: Tx, turn_ids: Sequence[str], queued: Iterable[OutboxRow | None]) -> None:
    """Call when attempts end. Each draft is promised to its turn's reply among `queued`, or else cleared."""
    rows = open_drafts(tx, turn_ids) if turn_ids else []
    if not rows:
        return
    replies: dict[str | None, OutboxRow] = {}
    for reply in queued:
        if reply and reply.purpose == "reply" and reply.operation in ("post", "reply") and reply.status == "pending":
            replies.setdefault(reply.turn_id, reply)
    sent = tx.all(_TURN_MESSAGES, ids=[row.turn_id for row in rows])
    messages = [it for it in sent if shows_a_message(it.operation, it.purpose)]
    for row in rows:
        reply = replies.get(row.turn_id)
        if reply is None:
            retire(tx, row)
            continue
        overtaken = any(it.turn_id == row.turn_id and row.id < it.id < reply.id for it in messages)
        same_place = (reply.binding_id, reply.channel_id, reply.thread_id) == (
            row.binding_id,
            row.channel_id,
            row.thread_id,
        )
        row.adoptable &= same_place and not overtaken
        row.turn_id, row.outbox_id = None, reply.id
        tx.update(drafts, [row])
        tx.update(outbox, [{"id": reply.id, "details": {**(reply.details or {}), DRAFT: row.id}}])


def settle_draft(tx: Tx, reply: OutboxRow, sent: Sent) -> None:
    """Call when a reply's first part has been sent. Its draft has either become that part, or can now be cleared."""
    draft_id = (reply.details or {}).get(DRAFT)
    for row in drafts_by_id(tx, [draft_id]).values() if draft_id else ():
        if isinstance(sent, Adopted):
            forget(tx, [row.id])
        else:
            row.outbox_id = None
            retire(tx, row)
