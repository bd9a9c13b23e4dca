"""Fetches from the provider the context that a claimed turn lacks, and mirrors it. Nobody is woken for it."""

import asyncio

from msgspec import Struct

from wakeline.common.ids import ordered_id, stamp_of
from wakeline.common.logs import log
from wakeline.errors import Refusal
from wakeline.pipeline.inbound.facts import checked
from wakeline.pipeline.inbound.filtering import run_filters
from wakeline.pipeline.inbound.mirroring import fetched_entry, track_copies
from wakeline.pipeline.providers.adapter_registry import AdapterRegistry
from wakeline.pipeline.providers.running_adapter import RunningAdapter
from wakeline.pipeline.turns.claim import AdvanceRequest, IncompleteClaim, claim_turns
from wakeline.pipeline.turns.context import Gap
from wakeline.store.schema.mirror import binding_entries, entries, read_backs
from wakeline.store.search_index import index_later
from wakeline.store.transaction import Tx
from wakeline.wire.daemon import Claimed
from wakeline.wire.facts import Author, Channel, Entry, Fact
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.mirror.read_backs import ReadBack, ReadOutcome
from wakeline.workspace.mirror.records import MirroredEntry, binding_entries_of, entries_by_address, entry_address

# The person is waiting for an answer, and a daemon gives up on a silent claim after 15 s.
TIMEOUT_S = 5.0
MAX_MESSAGES = 200
_MAX_GAPS = 5


class _Fetched(Struct, frozen=True):
    gap: Gap
    outcome: ReadOutcome
    entries: list[Entry]


async def claim_with_context(adapters: AdapterRegistry, claim: AdvanceRequest) -> Claimed:
    """Claims the turn. If it lacks context, fetches that and repeats the claim, which renders the prompts again."""
    store, workspace_id = adapters.store, claim.caller.workspace_id
    first = await store.write_batched(workspace_id, claim_turns, claim)
    if not isinstance(first, IncompleteClaim):
        return first
    fetched = await asyncio.gather(*(_fetch(adapters, gap) for gap in first.gaps[:_MAX_GAPS]))
    try:
        await store.write(workspace_id, _store, fetched)
        again = await store.write_batched(workspace_id, claim_turns, claim)
    except Refusal:
        # The turn was stopped meanwhile, or the store is busy. The daemon holds the turn, so it must get an answer.
        return first.claimed
    return again.claimed if isinstance(again, IncompleteClaim) else again


async def _fetch(adapters: AdapterRegistry, gap: Gap) -> _Fetched:
    running = await adapters.find(gap.binding.config_id)
    if running is None:
        return _Fetched(gap, "failed", [])
    try:
        async with asyncio.timeout(TIMEOUT_S):
            return await _ask_provider(running, gap)
    except Exception as error:
        log.warning("read-back failed", turn=gap.turn_id, of=gap.kind, error=running.describe(error))
        return _Fetched(gap, "failed", [])


async def _ask_provider(running: RunningAdapter, gap: Gap) -> _Fetched:
    known = gap.channel
    channel = Channel(id=known.native_id, kind=known.kind, reply_mode=known.reply_mode, route=known.route)
    if gap.kind == "entry":
        entry = await running.adapter.read_entry(channel, gap.native_id)
        facts = [_as_fact(channel, entry)] if entry else []
        return _Fetched(gap, "complete", [fact.entry for fact in facts if await _passes_filter(gap, fact)])
    history = await running.adapter.read_thread(channel, gap.native_id, MAX_MESSAGES)
    found = [*history.entries[:1], *history.entries[1:][-MAX_MESSAGES:]]
    kept: dict[str, Entry] = {}
    for entry in found:
        is_start = entry.id == gap.native_id
        if not is_start and gap.native_id != known.opening_entry_id:
            entry.thread_id = gap.native_id
        fact = _as_fact(channel, entry)
        if (is_start or not _is_ignored(gap, entry)) and await _passes_filter(gap, fact):
            kept[entry.id] = fact.entry
    complete = history.complete and len(kept) == len({entry.id for entry in history.entries})
    return _Fetched(gap, "complete" if complete else "partial", list(kept.values()))


def _as_fact(channel: Channel, entry: Entry) -> Fact:
    entry.author = entry.author or Author(id="unknown")
    return checked(Fact(kind="entry", source_event_id=entry.id, channel=channel, entry=entry))


def _is_ignored(gap: Gap, entry: Entry) -> bool:
    ignores_chatter = gap.binding.rules.group_message_policy == "ignore" and gap.channel.kind != "im_dm"
    return ignores_chatter and not (entry.own or entry.addressed)


async def _passes_filter(gap: Gap, fact: Fact) -> bool:
    return all(result.passes for result in (await run_filters(fact, [gap.binding])).values())


def _store(tx: Tx, fetched: list[_Fetched]) -> None:
    for it in fetched:
        if it.gap.binding.id in routing_of(tx).by_id:
            _mirror(tx, it.gap, it.entries)
            tx.upsert(read_backs, [ReadBack(it.gap.key, tx.workspace_id, it.outcome, it.gap.turn_id, tx.now)])


def _mirror(tx: Tx, gap: Gap, reported: list[Entry]) -> None:
    binding, channel_id = gap.binding, gap.channel.id
    addresses = [entry_address(channel_id, entry.id) for entry in reported]
    known = entries_by_address(tx, addresses)
    seen = binding_entries_of(tx, [entry.id for entry in known.values()])
    newest_first = list(zip(reported, addresses, strict=True))[::-1]
    # Messages written after the one that asked are left out, since they arrive as facts.
    ids = [known[address].id if address in known else None for _, address in newest_first]
    start = ids.index(gap.asking_entry_id) if gap.asking_entry_id in ids else 0
    # A conversation is in id order, so each new entry gets an id just before that of the message after it.
    stamp = stamp_of(gap.asking_entry_id)
    added: list[MirroredEntry] = []
    changed: list[MirroredEntry] = []
    rows = []
    for entry, address in newest_first[start:]:
        before = known.get(address)
        stamp = min(stamp, stamp_of(before.id)) if before else stamp - 1
        blocked = entry.author is not None and binding.senders.get(entry.author.id) == "blocked"
        if blocked or (before and (before.removed_at or (before.id, binding.id) in seen)):
            continue
        mirrored, row = fetched_entry(tx, binding, channel_id, entry, before, ordered_id(stamp))
        (changed if before else added).append(mirrored)
        rows.append(row)
    track_copies(tx, added)
    tx.insert(entries, added)
    tx.update(entries, changed)
    index_later(tx, entries, [entry.id for entry in added])
    tx.insert(binding_entries, rows)
    if rows:
        tx.touch("entries")
