"""Takes in the removal of an entry: erases its text, stops its turn, and tells an agent that has seen it."""

from wakeline.errors import TooMany
from wakeline.i18n import msg
from wakeline.pipeline.inbound.receipts import Receipt, Receipts
from wakeline.pipeline.outbox.admin import erase_sent_text
from wakeline.pipeline.turns.control import halt
from wakeline.pipeline.turns.events import EventSource, carried_turns
from wakeline.store.transaction import Tx
from wakeline.wire.daemon import ENTRY_REMOVED
from wakeline.wire.facts import Fact, Outcome
from wakeline.workspace.bindings.routing import Binding, routing_of
from wakeline.workspace.mirror import changes
from wakeline.workspace.mirror.channels import Channels
from wakeline.workspace.mirror.records import BindingEntry, MirroredEntry, binding_entries_of, entry_address, find_entry
from wakeline.workspace.sessions.queues import Queues
from wakeline.workspace.sessions.records import Session, Turn, Wake


def take_removal(tx: Tx, receipts: Receipts, fact: Fact, bindings: list[Binding]) -> list[Receipt]:
    channel_id = bindings[0].channel_id(fact.channel.id)
    entry = find_entry(tx, channel_id, fact.entry.id) or MirroredEntry(
        tx.new_id(), tx.workspace_id, channel_id, entry_address(channel_id, fact.entry.id), fact.entry.id, tx.now
    )
    if not entry.removed_at:
        changes.erase(tx, entry)
        _update_channel(tx, bindings[0], channel_id, fact)
    queues, outcomes = Queues(tx), {}
    # The mirror is shared, so a removal applies to every binding that had the entry, not only the one that reported it.
    for binding_entry in binding_entries_of(tx, [entry.id]).values():
        if binding := routing_of(tx).by_id.get(binding_entry.binding_id):
            outcomes[binding.id] = _withdraw(queues, binding, entry, binding_entry, fact)
    queues.save()
    made = [receipts.add(binding, fact, "recorded") for binding in bindings]
    for receipt in made:
        receipt.settle(outcomes.get(receipt.binding_id) or Outcome("recorded", reason=msg("No agent had seen it")))
    return made


def _update_channel(tx: Tx, binding: Binding, channel_id: str, fact: Fact) -> None:
    """Updates the channel too, because a deleted issue's text is also stored as its channel's topic."""
    channels = Channels(tx, [channel_id])
    if channel_id in channels.known:
        channels.keep(channels.updated_from(binding, channel_id, fact.channel))
        channels.save()


def _withdraw(
    queues: Queues, binding: Binding, entry: MirroredEntry, binding_entry: BindingEntry, fact: Fact
) -> Outcome | None:
    if entry.removed_at:
        return Outcome("recorded", reason=msg("It had been removed already"))
    if binding_entry.state in ("sent", "notice"):
        erase_sent_text(queues.tx, binding_entry.turn_id or "", entry.native_id)
        return None
    session = queues.find(binding_entry.session_id)
    if session is None or binding_entry.state in ("held", "command"):
        return None
    turn = _lead_turn(queues, binding_entry.turn_id)
    if turn and turn.status in ("pending", "running") and not _has_events(queues.tx, queues.session_of(turn), turn):
        halt(queues, turn, msg("Its message was removed"))
    # An unaddressed message may have been context in another turn's prompt, so its removal wakes the agent too. An
    # untrusted sender's message never was, and that sender must not be able to wake the agent by deleting.
    as_context = (turn is None or turn.ambient) and (session.seen_through or "") > entry.id
    trusted = binding.standing(entry.author_id or "", binding_entry.vouched) == "trusted"
    if not (binding.rules.enabled and trusted and (as_context or (turn and turn.started_at))):
        return None
    data = {"entry": {"uuid": entry.id, "id": entry.native_id}, "provider_lifecycle": fact.provider_lifecycle}
    own_thread = entry.thread_id if entry.channel_id == session.channel_id else None
    wake = Wake(type=ENTRY_REMOVED, data=data, thread_id=turn.thread_id if turn else own_thread)
    wake.source = fact.source_event_id
    try:
        return Outcome("accepted", queues.append(session.place(), wake).id)
    except TooMany as full:
        return Outcome("recorded", reason=full.message)


def _lead_turn(queues: Queues, turn_id: str | None) -> Turn | None:
    """Returns the turn `turn_id`, or the turn that it was merged into."""
    turn = queues.load_turns([turn_id]).get(turn_id) if turn_id else None
    return _lead_turn(queues, turn.merged_into) if turn and turn.merged_into else turn


def _has_events(tx: Tx, session: Session, turn: Turn) -> bool:
    carried = carried_turns(tx, turn)
    source = EventSource(tx, routing_of(tx), carried)
    return any(source.event(session, it) for it in carried)
