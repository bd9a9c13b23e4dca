"""Lets a reply's first part take its draft's place.

When that is not safe or not wanted, the part goes as a new message, and the draft is cleared afterwards.
"""

import asyncio
from dataclasses import replace

from wakeline.adapters.api import Permanent, Retryable, Send, converted, safe_to_repeat
from wakeline.common.clock import SECOND
from wakeline.pipeline.drafts.text import mentions_somebody
from wakeline.pipeline.drafts.writer import DraftWriter
from wakeline.pipeline.outbox.claims import LEASE_RAN_OUT, ClaimedRow
from wakeline.pipeline.outbox.drafts import Adopted, DraftRow, drafts_by_id, refuse_adoption
from wakeline.pipeline.providers.running_adapter import RunningAdapter
from wakeline.store.store import Store

# An edit notifies nobody. Whoever was notified of a draft this long ago has probably looked away.
LONG_DRAFT = 30 * SECOND
# How long the reply waits for an update in progress, which could otherwise land after it and overwrite it.
_PATIENCE = SECOND * 3 // 4
_POLL_S = 0.05


async def adopt(
    store: Store, running: RunningAdapter, claimed: ClaimedRow, send: Send, draft_id: str, writer: DraftWriter | None
) -> Adopted | None:
    """Returns None if `send` must go as a new message. `writer` is given if this instance wrote the draft."""
    row = await _released(store, draft_id, writer)
    if row is None or not row.adoptable:
        return None
    if not row.held and row.handle is not None and send.operation in ("post", "reply"):
        shown = writer.shown if writer and writer.row and writer.row.id == row.id else None
        draft = replace(row.for_adapter(claimed.channel, store.now()), shown=shown)
        drafter = running.adapter.drafter(draft)
        is_long = claimed.row.created_at - row.created_at > LONG_DRAFT
        if drafter and (drafter.finish_notifies or not (is_long or await converted(mentions_somebody, send.text))):
            try:
                with safe_to_repeat():
                    if sent := await drafter.finish(draft, send):
                        return Adopted(sent.entry_id, sent.thread_id)
            except Permanent:
                pass
    # Stored first: if the new message's outcome is unknown, the next try must not finish the draft as well.
    if not await store.write(row.workspace_id, refuse_adoption, row.id, claimed.row):
        raise Retryable(LEASE_RAN_OUT)
    return None


async def _released(store: Store, draft_id: str, writer: DraftWriter | None) -> DraftRow | None:
    """Reads the draft once its writer has let go of it, or when the reply has waited long enough."""
    until = store.now() + _PATIENCE
    if writer:
        await asyncio.wait([writer.task], timeout=_PATIENCE / SECOND)
    while True:
        row = (await store.read(drafts_by_id, [draft_id])).get(draft_id)
        if row is None or not (row.held and row.adoptable) or store.now() >= until:
            return row
        await asyncio.sleep(_POLL_S)
