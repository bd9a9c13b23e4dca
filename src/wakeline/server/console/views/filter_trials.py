"""Tries a filter without saving it. The trace keeps no text, so the facts are rebuilt from the mirror."""

from dataclasses import dataclass

import msgspec

from wakeline.common.clock import to_datetime
from wakeline.pipeline.inbound.trace import FactView, TraceFilter, list_receipts
from wakeline.pipeline.providers.running_adapter import RunningAdapter
from wakeline.server.console.views.traces import origins_of
from wakeline.store.paging import Paging
from wakeline.store.transaction import Reader
from wakeline.wire import json
from wakeline.wire.facts import Attachment, Author, Channel, Entry, Fact
from wakeline.workspace.bindings.filters import Filter
from wakeline.workspace.bindings.routing import Binding, Routing
from wakeline.workspace.mirror.channels import MirroredChannel
from wakeline.workspace.mirror.content import from_stored
from wakeline.workspace.mirror.records import MirroredEntry

_LOOK_BACK = 200
_MOST = 20


@dataclass(frozen=True)
class Trial:
    fact: Fact
    passes: bool
    error: str | None = None

    @property
    def signal(self) -> str:
        return msgspec.json.format(json.encode(self.fact)).decode()


async def sample_fact(running: RunningAdapter, text: str) -> Fact:
    """The fact that the binding's door would make of `text`, or else a direct message."""
    own = None if running.load_error else await running.adapter.sample_fact(text)
    return own or _direct_message(text)


async def try_filter(binding: Binding, source: str | None, facts: list[Fact]) -> list[Trial]:
    """Runs the filter on each fact, and stops at the first one on which it exceeds its budget."""
    if not source:
        return [Trial(fact, True) for fact in facts]
    # Trials use a separate CEL queue, so they never delay the filtering of real facts.
    candidate, trials = Filter(source, binding.for_filters, f"trials of {binding.workspace_id}"), []
    for fact in facts:
        verdict = await candidate.evaluate(fact)
        trials.append(Trial(fact, verdict.passes, verdict.error))
        if verdict.passes and verdict.error:
            break
    return trials


def _direct_message(text: str) -> Fact:
    entry = Entry(id="sample", text=text, addressed=True, author=Author(id="sample", trusted=True))
    return Fact(kind="entry", source_event_id="sample", channel=Channel(id="sample", kind="im_dm"), entry=entry)


def recent_facts(reader: Reader, binding: Binding) -> list[Fact]:
    routing = Routing(reader, binding.workspace_id)
    wanted = TraceFilter(binding.agent_uid, binding.name)
    receipts = list_receipts(reader, binding.workspace_id, wanted, Paging(_LOOK_BACK)).items
    receipts = [it for it in receipts if it["kind"] == "entry" and it["status"] in ("accepted", "recorded", "held")]
    kept = {
        origin.entry.id: _rebuilt(receipt, origin.channel, origin.entry, origin.vouched)
        for receipt, origin in zip(receipts[:_MOST], origins_of(reader, routing, receipts[:_MOST]), strict=True)
        if origin.channel and origin.entry
    }
    return list(kept.values())


def _rebuilt(receipt: FactView, channel: MirroredChannel, entry: MirroredEntry, vouched: bool) -> Fact:
    return Fact(
        kind="entry",
        source_event_id=receipt["source_event_id"] or "",
        channel=Channel(
            id=channel.native_id,
            kind=channel.kind,
            reply_mode=channel.reply_mode,
            name=channel.name,
            topic=channel.topic,
            public=channel.public,
        ),
        entry=Entry(
            id=entry.native_id,
            thread_id=entry.thread_id,
            reply_to_id=entry.reply_to_id,
            text=entry.text,
            content=from_stored(entry.content),
            # `addressed` is not stored. An accepted fact has a reason only if it was unaddressed chatter.
            addressed=receipt["status"] == "held" or (receipt["status"] == "accepted" and not receipt["reason"]),
            edited=entry.edited_at is not None,
            author=Author(id=entry.author_id or "", name=entry.author_name, bot=entry.author_bot, trusted=vouched),
            provider_time=to_datetime(entry.provider_time) if entry.provider_time else None,
            event=entry.event,
            data=(entry.payload or {}).get("data"),
            attachments=msgspec.convert(entry.attachments or [], list[Attachment]),
        ),
    )
