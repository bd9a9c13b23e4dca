"""Takes in button presses and reactions."""

from wakeline.i18n import msg
from wakeline.pipeline.inbound import senders
from wakeline.pipeline.inbound.addressing import place_of, reply_thread
from wakeline.pipeline.inbound.answers import Answer, answer_card
from wakeline.pipeline.inbound.decide import BLOCKED
from wakeline.pipeline.inbound.facts import stored_data
from wakeline.pipeline.inbound.receipts import Receipt, Receipts
from wakeline.pipeline.inbound.stop_button import press_stop
from wakeline.pipeline.outbox.cards import StoredCard, find_card
from wakeline.pipeline.outbox.direct import CardCopy
from wakeline.pipeline.turns.progress import find_by_button
from wakeline.store.transaction import Tx
from wakeline.wire.daemon import ACTION_INVOKED
from wakeline.wire.facts import CARD_ID_PREFIX, Action, Author, Fact
from wakeline.workspace.bindings.routing import Binding, routing_of
from wakeline.workspace.mirror import changes
from wakeline.workspace.mirror.channels import Channels
from wakeline.workspace.mirror.conversation import written_threads
from wakeline.workspace.mirror.records import find_entry, thread_key
from wakeline.workspace.sessions.queues import Queues
from wakeline.workspace.sessions.records import Wake

_FOR_ANOTHER = msg("It is for another agent that shares this account")


def take_reaction(tx: Tx, receipts: Receipts, fact: Fact, bindings: list[Binding]) -> list[Receipt]:
    assert fact.reaction is not None
    entry = find_entry(tx, bindings[0].channel_id(fact.channel.id), fact.entry.id)
    if entry is None or entry.removed_at:
        return [receipts.add(binding, fact, "ignored_unknown_entry") for binding in bindings]
    changes.react(tx, entry, fact.reaction)
    return [receipts.add(binding, fact, "recorded", msg("A reaction")) for binding in bindings]


def take_action(tx: Tx, receipts: Receipts, fact: Fact, bindings: list[Binding]) -> list[Receipt]:
    action = fact.action
    assert action is not None
    if not action.id.startswith(CARD_ID_PREFIX):
        first = _take_own_button(tx, receipts, fact, action, bindings[0])
        return [first, *(receipts.add(binding, fact, "recorded", _FOR_ANOTHER) for binding in bindings[1:])]
    card = find_card(tx, tx.workspace_id, action.id)
    progress, binding_id = (None, card.binding_id) if card else find_by_button(tx, action.id)
    copy = _pressed_copy(card, fact, action, bindings) if card else None
    binding_id = copy["binding_id"] if copy else binding_id
    shown_by = next((binding for binding in bindings if binding.id == binding_id), None)
    if shown_by and card:
        queues = Queues(tx)
        answer = Answer(action.value, action.actor_id, action.actor_name, action.trusted, copy=copy)
        outcome = answer_card(queues, shown_by, card, answer, fact.source_event_id)
        queues.save()
    elif shown_by and progress:
        outcome = press_stop(tx, shown_by, progress, action)
    else:
        return [receipts.add(binding, fact, "stale_action", msg("The card is unknown")) for binding in bindings]
    receipt = receipts.add(shown_by, fact, outcome.status)
    receipt.settle(outcome)
    return [receipt, *(receipts.add(it, fact, "ignored", _FOR_ANOTHER) for it in bindings if it is not shown_by)]


def _pressed_copy(card: StoredCard, fact: Fact, action: Action, bindings: list[Binding]) -> CardCopy | None:
    """The copy that the actor was sent. A provider may have two ids for a direct chat, so the chat is not compared."""
    if bindings[0].channel_id(fact.channel.id) == card.channel_id:
        return None
    actors = {(it.id, it.people[action.actor_id].id) for it in bindings if action.actor_id in it.people}
    return next((it for it in card.extras.get("copies", ()) if (it["binding_id"], it["user_id"]) in actors), None)


def _take_own_button(tx: Tx, receipts: Receipts, fact: Fact, action: Action, binding: Binding) -> Receipt:
    standing = binding.standing(action.actor_id, action.trusted)
    if standing == "blocked":
        return receipts.add(binding, fact, BLOCKED.status, BLOCKED.reason)
    if standing == "untrusted" and (full := senders.why_not_hold(tx, binding, action.actor_id)):
        return receipts.add(binding, fact, "ignored", full)
    channel_id = binding.channel_id(fact.channel.id)
    channels = Channels(tx, [channel_id])
    channel = channels.updated_from(binding, channel_id, fact.channel)
    pressed = find_entry(tx, channel_id, fact.entry.id)
    thread_id = reply_thread(channel, fact.entry.id, fact.entry.thread_id or (pressed.thread_id if pressed else None))
    key = thread_key(binding.id, channel_id, thread_id or "")
    place = place_of(binding, channel_id, thread_id, written_threads(tx, routing_of(tx), [key]).get(key))
    actor = {"id": action.actor_id, "name": action.actor_name}
    data = {
        "action": {"id": action.id, "value": stored_data(action.value), "actor": actor},
        "channel": {"id": channel.native_id},
        "entry": {"id": fact.entry.id, "event": fact.entry.event, "data": stored_data(fact.entry.data)},
    }
    wake = Wake(type=ACTION_INVOKED, cause="person", data=data, thread_id=thread_id, reply_to_id=fact.entry.id)
    wake.source = fact.source_event_id
    if standing == "trusted":
        queues = Queues(tx)
        turn = queues.append(place, wake)
        queues.save()
        receipt = receipts.add(binding, fact, "accepted")
        receipt.turn_id = turn.id
    else:
        receipt = receipts.add(binding, fact, "held", msg("The sender awaits an admin's approval"))
        senders.hold(tx, binding, Author(id=action.actor_id, name=action.actor_name), place, wake, receipt.id)
    channels.keep(channel)
    channels.save()
    return receipt
