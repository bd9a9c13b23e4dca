"""The outbox row type, and its look-up by id."""

from collections.abc import Collection
from typing import Any, Literal

from msgspec import Struct

from wakeline.adapters.api import Operation
from wakeline.store.dialects import among
from wakeline.store.schema.outbox import outbox
from wakeline.store.statements import Prepared, select_as
from wakeline.store.transaction import Reader

OutboxStatus = Literal["pending", "sending", "sent", "failed", "dismissed", "unknown"]
Purpose = Literal["reply", "notice", "progress"]
"""What an outbox row is for. Only a reply appears in later prompts, and only its failure is reported to the admins."""

RESTORED = "restored"
"""A key in `details`. The row was restored from a backup, so any of its parts may already have been sent."""
MOVED = "moved"
"""A key in `details`. The row's place was gone. Holds its first `channel_id`, and how many `restarts` it has had."""


class OutboxRow(Struct, gc=False):
    id: str
    workspace_id: str
    binding_id: str
    session_id: str
    turn_id: str | None
    channel_id: str
    operation: Operation
    purpose: Purpose
    thread_id: str | None
    reply_to_id: str | None
    own_thread: bool
    text: str
    details: dict[str, Any] | None
    """The keys depend on the operation.

    `card`: `card_id`, `options`. `file`: `file_id`. `react`: `reaction`. `edit`, `delete` and `react`: `target` (an
    earlier row's id) or `target_entry_id`.
    """
    created_at: int
    status: OutboxStatus = "pending"
    queue: str | None = None
    due_at: int | None = None
    tries: int = 0
    in_doubt: bool = False
    first_tried_at: int | None = None
    sent_ids: list[str] = []
    error: str | None = None
    finished_at: int | None = None
    source: str | None = None

    @property
    def given_up(self) -> bool:
        return self.status in ("failed", "dismissed")

    def is_still_claimed(self, claimed: "OutboxRow") -> bool:
        """Whether the claim that gave `claimed`, an earlier copy of this row, still holds it."""
        return self.status == "sending" and self.tries == claimed.tries


STATE_COLUMNS = ("id", *OutboxRow.__struct_fields__[OutboxRow.__struct_fields__.index("status") :])

_BY_ID = Prepared(select_as(OutboxRow, outbox).where(among(outbox.c.id, "ids")), OutboxRow)


def rows_by_id(reader: Reader, ids: Collection[str]) -> dict[str, OutboxRow]:
    return {row.id: row for row in reader.all(_BY_ID, ids=list(ids))} if ids else {}
