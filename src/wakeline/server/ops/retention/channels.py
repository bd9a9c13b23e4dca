"""Removes empty channels that nothing refers to. Every issue and every named web conversation is a channel.

An index by channel would slow every turn and reply. So the tables that refer to channels are scanned without a lock,
and under the lock only what was added meanwhile is read.
"""

from collections.abc import AsyncIterator

from sqlalchemy import delete, exists, select

from wakeline.common.ids import STAMPS_PER_MILLISECOND, first_id_at
from wakeline.server.ops.retention.sweeps import BATCH, pages, read_rows
from wakeline.store.dialects import among
from wakeline.store.schema.bindings import holds
from wakeline.store.schema.identity import linked_accounts, workspaces
from wakeline.store.schema.mirror import channels, entries
from wakeline.store.schema.outbox import files, outbox
from wakeline.store.schema.triggers import schedules
from wakeline.store.schema.turns import sessions, turns
from wakeline.store.store import Store
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.bindings.routing import Routing, routing_of

_EMPTY = ~exists().where(entries.c.channel_id == channels.c.id)


class UnusedChannels:
    table = channels

    async def batches(self, store: Store) -> AsyncIterator[int]:
        stamps = dict(await read_rows(store, select(workspaces.c.id, workspaces.c.id_stamp)))
        unused: dict[str, str] = {}
        async for rows in pages(store, select(*channels.c["id", "workspace_id"], _EMPTY.label("empty")), channels.c.id):
            unused |= {row.id: row.workspace_id for row in rows if row.empty}
            yield 0
        for table in (sessions, outbox, files):
            async for rows in pages(store, select(table.c.id, table.c.channel_id), table.c.id):
                for row in rows:
                    unused.pop(row.channel_id, None)
                if not unused:
                    return
                yield 0
        by_workspace: dict[str, list[str]] = {}
        for channel_id, workspace_id in unused.items():
            by_workspace.setdefault(workspace_id, []).append(channel_id)
        for workspace_id, found in by_workspace.items():
            scanned_until = first_id_at(stamps.get(workspace_id, 0) // STAMPS_PER_MILLISECOND)
            reserved = await store.read(_all_reserved, workspace_id)
            ids = [channel_id for channel_id in found if channel_id not in reserved]
            for start in range(0, len(ids), BATCH):
                yield await store.write(workspace_id, _remove, set(ids[start : start + BATCH]), scanned_until)


def _remove(tx: Tx, ids: set[str], scanned_until: str) -> int:
    unused = ids - _newly_used(tx, scanned_until) - _reserved(tx, tx.workspace_id, routing_of(tx), scanned_until)
    return tx.run(delete(channels).where(among(channels.c.id, "ids"), _EMPTY), ids=list(unused))


def _newly_used(tx: Tx, scanned_until: str) -> set[str]:
    of_turns = select(sessions.c.channel_id).select_from(turns).join(sessions, sessions.c.id == turns.c.session_id)
    return {
        row.channel_id
        for table, query in ((turns, of_turns), (outbox, select(outbox.c.channel_id)))
        for row in tx.all(query.where(table.c.workspace_id == tx.workspace_id, table.c.id > scanned_until).distinct())
    }


def _all_reserved(reader: Reader, workspace_id: str) -> set[str]:
    return _reserved(reader, workspace_id, Routing(reader, workspace_id), "")


def _reserved(reader: Reader, workspace_id: str, routing: Routing, after: str) -> set[str]:
    """The channels of held messages, linked accounts and `deliver_to` targets, whose route may still be needed."""
    held = reader.all(select(holds.c.place).where(holds.c.workspace_id == workspace_id, holds.c.id > after))
    ids = {row.place["channel_id"] for row in held}
    direct = select(linked_accounts.c.channel_id).where(linked_accounts.c.workspace_id == workspace_id)
    ids |= {row.channel_id for row in reader.all(direct)}
    targets = [(it.agent_id, it.rules.deliver_to.model_dump()) for it in routing.by_id.values() if it.rules.deliver_to]
    live = (schedules.c.workspace_id == workspace_id) & (schedules.c.id > after) & schedules.c.ended_at.is_(None)
    targets += [(row.agent_id, row.place["deliver_to"]) for row in reader.all(select(schedules).where(live))]
    for agent_id, target in targets:
        if target and (binding := routing.of_agent(agent_id, target["binding"])):
            ids.add(binding.channel_id(target["channel_id"]))
    return ids
