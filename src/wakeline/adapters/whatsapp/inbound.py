"""Translates WhatsApp's deliveries into facts and reports of failure, and stores them."""

from datetime import UTC, datetime

from wakeline.adapters.api import CARD_ID_PREFIX, Action, Author, Channel, Context, Entry, EntryRef, Fact, Reaction
from wakeline.adapters.whatsapp.content import entry_of
from wakeline.adapters.whatsapp.errors import GraphError, failure_of_delivery
from wakeline.adapters.whatsapp.outbound import CHAT_MARK, NEWEST_MESSAGE
from wakeline.adapters.whatsapp.payloads import Batch, Contact, Delivery, Message, ReactionChange, Status, each_fitting

# Nobody wrote these: a changed number, and a chat opened for the first time.
_NOTICES = frozenset({"system", "request_welcome"})


class Inbound:
    def __init__(self, phone_number_id: str, context: Context) -> None:
        self._number_id = phone_number_id
        self._context = context

    async def ingest(self, delivery: Delivery) -> None:
        values = (it.value for account in delivery.entry for it in account.changes if it.field == "messages")
        # One app's webhook gets the events of all its numbers.
        batches = [it for it in each_fitting(values, Batch) if it.metadata.phone_number_id == self._number_id]
        contacts = each_fitting((it for batch in batches for it in batch.contacts), Contact)
        names = {it.user_id or it.wa_id: it.profile.name or it.profile.username for it in contacts}
        arrived = each_fitting((it for batch in batches for it in batch.messages), Message)
        messages = [it for it in arrived if it.sender_id and not it.group_id and it.type not in _NOTICES]
        if facts := [_fact(it, names.get(it.sender_id)) for it in messages if not it.reaction]:
            await self._context.ingest(facts)
        for message in messages:
            if message.reaction:
                await self._take_reaction(message, message.reaction)
        for status in each_fitting((it for batch in batches for it in batch.statuses), Status):
            await self._take_status(status)

    async def _take_reaction(self, message: Message, change: ReactionChange) -> None:
        """A person has one reaction to a message. WhatsApp does not say which it replaces, so that is remembered."""
        target = EntryRef(message.sender_id, change.message_id)
        earlier, reacted_at = await self._context.load_secret("reaction", of=target) or ("", 0)
        if message.timestamp < reacted_at:
            return
        reactions = [Reaction(key=change.emoji, actor_id=message.sender_id, op="add")] if change.emoji else []
        if earlier and earlier != change.emoji:
            reactions.append(Reaction(key=earlier, actor_id=message.sender_id, op="remove"))
        channel, entry = _channel(message), Entry(id=change.message_id)
        facts = [
            Fact(kind="reaction", source_event_id=f"{message.id}:{it.op}", channel=channel, entry=entry, reaction=it)
            for it in reactions
        ]
        if facts:
            await self._context.ingest(facts)
        await self._context.save_secret("reaction", (change.emoji, message.timestamp), of=target)

    async def _take_status(self, status: Status) -> None:
        """A status without the mark is about a message that another program sent from this number."""
        if status.status == "failed" and status.biz_opaque_callback_data.startswith(CHAT_MARK):
            sent = EntryRef(status.biz_opaque_callback_data.removeprefix(CHAT_MARK), status.id)
            await self._context.report_failure(sent, failure_of_delivery(next(iter(status.errors), GraphError())))


def _channel(message: Message, sender_name: str | None = None) -> Channel:
    name = f"{sender_name} (+{message.number})" if sender_name and message.number else sender_name
    return Channel(id=message.sender_id, kind="im_dm", reply_mode="channel", name=name)


def _fact(message: Message, sender_name: str | None) -> Fact:
    channel = _channel(message, sender_name)
    if message.revoke:
        removed = Entry(id=message.revoke.original_message_id)
        return Fact(kind="entry_removed", source_event_id=message.id, channel=channel, entry=removed)
    if message.choice and message.choice.id.startswith(CARD_ID_PREFIX):
        card_id, _, value = message.choice.id.partition(":")
        action = Action(id=card_id, value=value, actor_id=message.sender_id, actor_name=sender_name)
        card = Entry(id=message.context.id or message.id)
        return Fact(kind="action", source_event_id=message.id, channel=channel, entry=card, action=action)
    if message.edit:
        entry = entry_of(message.edit.original_message_id, message.edit.message)
        entry.edited = True
    else:
        entry = entry_of(message.id, message)
        channel.route = {NEWEST_MESSAGE: message.id}
    entry.author = Author(id=message.sender_id, name=sender_name)
    entry.provider_time = datetime.fromtimestamp(message.timestamp, UTC)
    return Fact(kind="entry", source_event_id=message.id, channel=channel, entry=entry)
