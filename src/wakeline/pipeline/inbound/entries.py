"""Takes in a batch of entries with a fixed number of statements. Each entry sees the effects of earlier ones."""

from collections import Counter
from collections.abc import Mapping
from typing import TypeVar

from msgspec import Struct
from sqlalchemy import Table

from wakeline.adapters.api import Deferred
from wakeline.common.clock import from_datetime, millis
from wakeline.common.ids import STAMPS_PER_MILLISECOND, ordered_id, stamp_of
from wakeline.errors import Refusal
from wakeline.i18n import msg
from wakeline.pipeline.inbound.addressing import addresses_account, choose_binding, place_of, reply_thread
from wakeline.pipeline.inbound.continuations import OpenBurst, open_bursts
from wakeline.pipeline.inbound.decide import (
    BULK,
    NOT_THE_AUTHOR,
    OWN_ECHO,
    SAME,
    UNAUTHENTICATED,
    Decision,
    EntryContext,
    decide,
)
from wakeline.pipeline.inbound.dispatch import Dispatcher, PendingWake
from wakeline.pipeline.inbound.facts import IncomingFact
from wakeline.pipeline.inbound.filtering import FilterResults
from wakeline.pipeline.inbound.incident_news import News, pass_on
from wakeline.pipeline.inbound.incidents import NOT_APPROVED, Incidents, Report
from wakeline.pipeline.inbound.link_codes import spend_code
from wakeline.pipeline.inbound.mirroring import fetched_entry, is_by_another_author, track_copies, update_entry
from wakeline.pipeline.inbound.receipts import Receipt, Receipts
from wakeline.pipeline.inbound.watched import TOO_MANY_REPAIRS, Watches, addressee_of
from wakeline.pipeline.outbox.reply_windows import reopen_windows
from wakeline.pipeline.turns.follow_ups import expect_burst
from wakeline.store.schema.mirror import binding_entries, entries
from wakeline.store.search_index import index_later
from wakeline.store.transaction import Tx
from wakeline.wire import daemon
from wakeline.wire.facts import CHAT_KINDS, MACHINE_KINDS, Author, Entry, Fact
from wakeline.workspace.bindings.deferred import defer_events
from wakeline.workspace.bindings.linked_accounts import keep_direct_chat
from wakeline.workspace.bindings.routing import Binding, routing_of
from wakeline.workspace.identity.people import DirectChat
from wakeline.workspace.mirror.channels import Channels, MirroredChannel
from wakeline.workspace.mirror.content import as_reported
from wakeline.workspace.mirror.conversation import written_threads
from wakeline.workspace.mirror.records import (
    BindingEntry,
    MirroredEntry,
    Thread,
    binding_entries_of,
    entries_by_address,
    entry_address,
    entry_version,
    thread_key,
)
from wakeline.workspace.sessions.digests import variant_of
from wakeline.workspace.sessions.records import Wake
from wakeline.workspace.sessions.watches import Watch

KeyT = TypeVar("KeyT")


class _Arrival(Struct, gc=False):
    fact: Fact
    filtered: FilterResults
    author: Author
    bindings: list[Binding]
    channel_id: str
    address: str
    quoted_address: str | None
    thread_id: str | None = None
    continues: OpenBurst | None = None
    watch: Watch | None = None
    report: Report | None = None


def take_entries(
    tx: Tx, receipts: Receipts, run: list[tuple[IncomingFact, list[Binding]]]
) -> list[list[Receipt] | Refusal]:
    intake = _Intake(tx, receipts, [_arrival(incoming, bindings) for incoming, bindings in run])
    results: list[list[Receipt] | Refusal] = []
    for arrival in intake.arrivals:
        try:
            results.append(intake.take(arrival))
        except Refusal as refusal:
            results.append(refusal)
    intake.save()
    return results


def _arrival(incoming: IncomingFact, bindings: list[Binding]) -> _Arrival:
    fact = incoming.fact
    entry, channel_id = fact.entry, bindings[0].channel_id(fact.channel.id)
    assert entry.author is not None
    quoted = entry_address(channel_id, entry.reply_to_id) if entry.reply_to_id else None
    address = entry_address(channel_id, entry.id)
    return _Arrival(fact, incoming.filter_results, entry.author, bindings, channel_id, address, quoted)


class _Intake:
    def __init__(self, tx: Tx, receipts: Receipts, arrivals: list[_Arrival]) -> None:
        self.tx = tx
        self.arrivals = arrivals
        self._receipts = receipts
        self._dispatcher = Dispatcher(tx)
        self._channels = Channels(tx, {it.channel_id for it in arrivals})
        addresses = {address for it in arrivals for address in (it.address, it.quoted_address) if address}
        self._entries = entries_by_address(tx, addresses)
        self._stored_entries = {entry.id for entry in self._entries.values()}
        self._binding_entries = binding_entries_of(tx, self._stored_entries)
        self._stored_binding_entries = set(self._binding_entries)
        self._threads = written_threads(
            tx,
            routing_of(tx),
            {
                thread_key(binding.id, it.channel_id, thread_id)
                for it in arrivals
                if (thread_id := self._thread_of(it))
                for binding in it.bindings
            },
        )
        self._changed_entries: dict[str, MirroredEntry] = {}
        self._changed_binding_entries: dict[tuple[str, str], BindingEntry] = {}
        self._planned: Counter[str] = Counter()
        self._open_windows: set[str] = set()
        self._bursts = open_bursts(tx, {it.channel_id for it in arrivals if _may_continue(it)})
        self._watches = Watches(tx, {it.channel_id for it in arrivals if _may_be_watched(it)})
        self._incidents = Incidents(tx, [(it.channel_id, it.fact.entry) for it in arrivals])
        self._news: list[News] = []

    def take(self, arrival: _Arrival) -> list[Receipt]:
        fact = arrival.fact
        arrival.thread_id = self._thread_of(arrival)
        arrival.watch = self._watches.find(arrival.channel_id, fact.entry)
        burst = self._bursts.pop(arrival.channel_id, None) if arrival.address not in self._entries else None
        if burst and _may_continue(arrival) and burst.is_continued_by(fact.entry, arrival.thread_id):
            arrival.continues, arrival.thread_id = burst, burst.thread_id
        channel = self._channels.updated_from(arrival.bindings[0], arrival.channel_id, fact.channel)
        if fact.entry.incident and channel.kind in MACHINE_KINDS and arrival.address not in self._entries:
            arrival.report = self._incidents.read(channel.id, fact.entry, fact.entry.incident)
            arrival.thread_id = arrival.report.row.thread_id
        decisions = {binding.id: self._early_decision(binding, arrival) for binding in arrival.bindings}
        if passing := [binding for binding in arrival.bindings if decisions[binding.id] is None]:
            version = self._version(arrival)
            addressee = self._addressee(arrival, channel, passing)
            for binding in passing:
                decisions[binding.id] = self._decide(arrival, binding, addressee, version)
        receipts = []
        for binding in arrival.bindings:
            decision = decisions[binding.id]
            assert decision is not None
            receipts.append(self._receipts.add(binding, fact, decision.status, decision.reason))
            if decision.state:
                self._apply(arrival, binding, channel, decision, receipts[-1], version)
            elif decision is SAME:
                self._keep_later_time(arrival)
        # A code that is still usable was not sent as one. Others may have read it, so it is used up.
        spend_code(self.tx, fact.entry.text)
        return receipts

    def save(self) -> None:
        if self._open_windows:
            reopen_windows(self.tx, self._open_windows)
        self._dispatcher.load()
        self._channels.save()
        self._incidents.save()
        track_copies(self.tx, self._changed_entries.values())
        self._write(entries, self._changed_entries, self._stored_entries)
        index_later(self.tx, entries, self._changed_entries)
        self._dispatcher.run()
        self._watches.save()
        self._write(binding_entries, self._changed_binding_entries, self._stored_binding_entries)
        if self._news:
            pass_on(self.tx, self._news)
        if self._changed_entries:
            self.tx.touch("entries")

    def _write(self, table: Table, changed: Mapping[KeyT, Struct], stored: set[KeyT]) -> None:
        """An upsert is slower than an insert on both engines, and nearly all rows are new."""
        self.tx.insert(table, [row for key, row in changed.items() if key not in stored])
        self.tx.update(table, [changed[key] for key in stored & changed.keys()])

    def _thread_of(self, arrival: _Arrival) -> str | None:
        if arrival.fact.entry.thread_id:
            return arrival.fact.entry.thread_id
        if known := self._entries.get(arrival.address):
            return known.thread_id
        quoted = self._entries.get(arrival.quoted_address or "")
        if quoted is None:
            return None
        channel = self._channels.updated_from(arrival.bindings[0], arrival.channel_id, arrival.fact.channel)
        return reply_thread(channel, quoted.native_id, quoted.thread_id)

    def _written(self, arrival: _Arrival, binding: Binding) -> Thread | None:
        if arrival.thread_id is None:
            return None
        return self._threads.get(thread_key(binding.id, arrival.channel_id, arrival.thread_id))

    def _binding_entry(self, address: str | None, binding: Binding) -> BindingEntry | None:
        entry = self._entries.get(address or "")
        return self._binding_entries.get((entry.id, binding.id)) if entry else None

    def _version(self, arrival: _Arrival) -> str:
        """A copy that is no edit and has no content keeps the mirrored content, as in `update_entry`."""
        entry, known = arrival.fact.entry, self._entries.get(arrival.address)
        keeps_content = known and not (entry.content or entry.edited)
        return entry_version(entry.text, as_reported(known.content) if known and keeps_content else entry.content)

    def _earlier_version(self, arrival: _Arrival, binding: Binding) -> BindingEntry | None:
        """A fetched copy does not count, since the message itself may arrive just after it and must still wake."""
        seen = self._binding_entry(arrival.address, binding)
        return None if seen and seen.state == "fetched" and not arrival.fact.entry.edited else seen

    def _early_decision(self, binding: Binding, arrival: _Arrival) -> Decision | None:
        fact = arrival.fact
        if self._receipts.has_had(binding, fact):
            return Decision("duplicate", None, msg("The binding has had this source_event_id"))
        if arrival.report and arrival.report.is_resend:
            return arrival.report.decision
        if fact.entry.own:
            return OWN_ECHO
        if fact.entry.bulk:
            return BULK
        if not arrival.author.authenticated:
            return UNAUTHENTICATED
        if (known := self._entries.get(arrival.address)) and is_by_another_author(fact.entry, known):
            return NOT_THE_AUTHOR
        refusal = self._receipts.filter_refusal(binding, arrival.filtered.get(binding.id))
        return Decision("filtered", None, refusal) if refusal else None

    def _addressee(self, arrival: _Arrival, channel: MirroredChannel, passing: list[Binding]) -> Binding | None:
        entry = arrival.fact.entry
        known = arrival.address in self._entries
        earlier = (
            [seen.state for it in arrival.bindings if (seen := self._earlier_version(arrival, it))] if known else []
        )
        # A message wakes only one agent, once, even if an edit now names another agent.
        if any(state in ("accepted", "held", "command") for state in earlier):
            return None
        if arrival.continues and (first := [it for it in passing if it.id == arrival.continues.binding_id]):
            return first[0]
        if arrival.watch and (watcher := addressee_of(arrival.watch, passing, channel, entry, arrival.author)):
            return watcher
        last_written = {it.id: thread.written_as for it in passing if (thread := self._written(arrival, it))}
        quoted = (self._binding_entry(arrival.quoted_address, it) for it in passing) if arrival.quoted_address else ()
        answered = {seen.binding_id: "g" for seen in quoted if seen and seen.state in ("sent", "notice")}
        # An edit of an old message does not address the agent merely because the agent has since written in its thread.
        if not addresses_account(channel, entry, bool(answered), bool(last_written) and not earlier):
            return None
        return choose_binding(passing, entry, last_written | answered)

    def _decide(self, arrival: _Arrival, binding: Binding, addressee: Binding | None, version: str) -> Decision:
        entry, known = arrival.fact.entry, self._entries.get(arrival.address)
        before = self._earlier_version(arrival, binding)
        decision = decide(
            EntryContext(
                policy=binding.rules.group_message_policy,
                standing=binding.standing(arrival.author.id, arrival.author.trusted),
                addressed=addressee is binding,
                open_to_all=addressee is None and not (entry.edited or entry.mentions_others),
                tombstoned=bool(known and known.removed_at),
                before=before.state if before else None,
                same_text=bool(before and before.version == version and known and not _has_new_files(entry, known)),
                outdated=bool(known and _is_outdated(arrival.fact, known)),
            )
        )
        if decision.wakes and arrival.report and arrival.report.decision:
            # A sender who awaits approval may not cancel turns or write in the chat.
            return arrival.report.decision if decision.status == "accepted" else NOT_APPROVED
        if decision.status == "accepted":
            self._dispatcher.queues.require_room(binding.agent_id, self._planned[binding.agent_id])
            watch = _watch_for(arrival, binding, decision)
            if watch and not self._watches.admits(watch, entry, arrival.author):
                return TOO_MANY_REPAIRS
        elif decision.status == "held" and (
            full := self._dispatcher.why_not_hold(binding, arrival.author.id, entry.text)
        ):
            return Decision("ignored", None, full)
        return decision

    def _apply(
        self,
        arrival: _Arrival,
        binding: Binding,
        channel: MirroredChannel,
        decision: Decision,
        receipt: Receipt,
        version: str,
    ) -> None:
        assert decision.state is not None
        self._channels.keep(channel)
        entry = self._mirror(arrival)
        self._mirror_replied_to(arrival, binding, entry)
        if binding.people:
            self._recognise(arrival.author, binding, channel, entry)
        if binding.capabilities and binding.capabilities.reply_window:
            self._open_windows.add(channel.id)
        if entry.attachments:
            self._keep_short_lived_files(arrival, binding)
        before = self._earlier_version(arrival, binding)
        thread_id = reply_thread(channel, entry.native_id, arrival.thread_id)
        # Unaddressed top-level messages share the channel's session, so that a burst of them merges into one turn.
        session_thread = thread_id if decision.state in ("accepted", "held") else arrival.thread_id
        watch = _watch_for(arrival, binding, decision)
        place = watch.home if watch else place_of(binding, channel.id, session_thread, self._written(arrival, binding))
        if before and not decision.wakes:
            binding_entry = before
            binding_entry.version = version
        else:
            binding_entry = BindingEntry(
                entry.id, binding.id, decision.state, arrival.author.trusted, version, place.id
            )
        self._binding_entries[entry.id, binding.id] = self._changed_binding_entries[entry.id, binding.id] = (
            binding_entry
        )
        if report := arrival.report:
            self._incidents.keep(report, entry)
            if report.is_news:
                self._news.append(News(report, entry, binding_entry))
        if decision.wakes:
            self._planned[binding.agent_id] += 1
            wake = self._wake(binding, channel, entry, thread_id, ambient=decision.state == "ambient")
            if watch:
                self._watches.redirect(watch, wake, arrival.fact.entry)
                if decision.state == "accepted":
                    self._watches.announce_feedback(watch, arrival.fact.entry, arrival.author)
            if wake.type == daemon.ADDRESSED and binding.rules.settle_ms is None:
                expect_burst(wake, arrival.fact.entry.more_follows)
                self._bursts[channel.id] = OpenBurst(entry.id, binding.id, wake.sender_id, thread_id, wake.settle_ms)
            self._dispatcher.add(
                PendingWake(binding, place, wake, receipt, binding_entry, arrival.author, entry.text, before, channel)
            )

    def _recognise(self, author: Author, binding: Binding, channel: MirroredChannel, entry: MirroredEntry) -> None:
        """Gives a linked person's entry their time zone, and notes the direct chat in which they can be reached."""
        entry.author_timezone = binding.zone_of(author.id, entry.author_timezone)
        if channel.is_direct and (link := binding.links.get(author.id)):
            known, here = routing_of(self.tx).direct_chat(link), DirectChat(binding.id, channel.id)
            # A chat with another agent does not replace the one that is known.
            if binding.can_write_to(link) and (known is None or (known.binding_id == binding.id and known != here)):
                keep_direct_chat(self.tx, link.id, here)

    def _keep_short_lived_files(self, arrival: _Arrival, binding: Binding) -> None:
        """An untrusted sender's files are not fetched, so that a stranger cannot fill the database."""
        trusted = binding.standing(arrival.author.id, arrival.author.trusted) == "trusted"
        if trusted and binding.capabilities and binding.capabilities.short_lived_files:
            wanted = [{"address": arrival.address, "ref": file.ref} for file in arrival.fact.entry.attachments]
            defer_events(self.tx, binding.config_id, [Deferred(it["ref"], it) for it in wanted], "file")

    def _mirror_replied_to(self, arrival: _Arrival, binding: Binding, reply: MirroredEntry) -> None:
        """Mirrors the copy that a reply carries of a message that this binding has not had."""
        carried, address = arrival.fact.entry.reply_to, arrival.quoted_address
        if not (carried and address) or address == arrival.address or self._binding_entry(address, binding):
            return
        known, filtered = self._entries.get(address), arrival.filtered.get(binding.id)
        blocked = carried.author is not None and binding.senders.get(carried.author.id) == "blocked"
        if blocked or (known and known.removed_at) or (filtered and not filtered.replied_to_passes):
            return
        # The id leaves room before the reply for the messages of a thread that is read back later.
        earlier_id = ordered_id(stamp_of(reply.id) - STAMPS_PER_MILLISECOND)
        entry, seen = fetched_entry(self.tx, binding, arrival.channel_id, carried, known, earlier_id)
        self._entries[address] = self._changed_entries[entry.id] = entry
        self._binding_entries[entry.id, binding.id] = self._changed_binding_entries[entry.id, binding.id] = seen

    def _keep_later_time(self, arrival: _Arrival) -> None:
        """Stores the newer `provider_time` of an unchanged text.

        If a text goes from A to B and back to A, a late copy of B must not overwrite it.
        """
        entry, reported = self._entries[arrival.address], arrival.fact.entry
        if (
            reported.provider_time
            and entry.provider_time
            and from_datetime(reported.provider_time) > entry.provider_time
        ):
            self._mirror(arrival)

    def _mirror(self, arrival: _Arrival) -> MirroredEntry:
        reported, now = arrival.fact.entry, self.tx.now
        entry = self._entries.get(arrival.address)
        if entry is None:
            entry = MirroredEntry(
                self.tx.new_id(), self.tx.workspace_id, arrival.channel_id, arrival.address, reported.id, now
            )
            entry.thread_id, entry.author_bot = arrival.thread_id, arrival.author.bot
            self._entries[arrival.address] = entry
        elif _is_outdated(arrival.fact, entry):
            return entry
        elif entry.text != reported.text or (reported.edited and as_reported(entry.content) != reported.content):
            entry.edited_at = now
        update_entry(entry, reported, arrival.bindings[0].channel_id)
        self._changed_entries[entry.id] = entry
        return entry

    def _wake(
        self, binding: Binding, channel: MirroredChannel, entry: MirroredEntry, thread_id: str | None, *, ambient: bool
    ) -> Wake:
        chat, rules = channel.kind in CHAT_KINDS, binding.rules
        conversational = chat or channel.kind == "issue"
        wake = Wake(
            type=daemon.ADDRESSED if chat else daemon.ENTRY_RECEIVED,
            cause=("bot" if entry.author_bot else "person") if conversational else "system",
            entry_id=entry.id,
            thread_id=thread_id,
            reply_to_id=entry.native_id,
            settle_ms=rules.settle_ms or 0,
            sender_id=entry.author_id if chat and not (entry.author_bot or ambient) else None,
            max_age_ms=millis(rules.max_age) if chat else None,
            awaited=conversational and not (entry.author_bot or ambient),
        )
        if not conversational and rules.pace == "auto":
            wake.variant = variant_of((entry.event, entry.text, entry.payload))
        if ambient:
            wake.type, wake.settle_ms = daemon.MAY_INTERVENE, millis(self.tx.settings.ambient_quiet_s)
        return wake


def _has_new_files(reported: Entry, known: MirroredEntry) -> bool:
    """Compares names and sizes, since a provider may sign a file's address anew each time."""
    if not (reported.edited and reported.attachments):
        return False
    files = [(it.name[:255], it.size) for it in reported.attachments]
    return files != [(it["name"], it["size"]) for it in known.attachments or ()]


def _may_continue(arrival: _Arrival) -> bool:
    return arrival.fact.channel.kind == "im_group" and any(it.rules.settle_ms is None for it in arrival.bindings)


def _may_be_watched(arrival: _Arrival) -> bool:
    capabilities = arrival.bindings[0].capabilities
    return capabilities is not None and capabilities.pull_requests


def _watch_for(arrival: _Arrival, binding: Binding, decision: Decision) -> Watch | None:
    is_for_watcher = arrival.watch and arrival.watch.binding_id == binding.id and decision.state in ("accepted", "held")
    return arrival.watch if is_for_watcher else None


def _is_outdated(fact: Fact, known: MirroredEntry) -> bool:
    reported = fact.entry.provider_time
    return reported is not None and known.provider_time is not None and from_datetime(reported) < known.provider_time
