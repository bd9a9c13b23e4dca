"""Dispatches mirrored entries to their sessions: as a turn, a held message, a command or the answer to a card."""

from msgspec import Struct

from wakeline.i18n import msg
from wakeline.pipeline.inbound import commands, senders
from wakeline.pipeline.inbound.answers import Answer, answer_card, typed_answer
from wakeline.pipeline.inbound.link_codes import claim_account, has_usable_code, is_code
from wakeline.pipeline.inbound.pairing import pair, pairs
from wakeline.pipeline.inbound.receipts import Receipt
from wakeline.pipeline.outbox.cards import StoredCard, close_card, copies_sent_to, open_cards
from wakeline.pipeline.outbox.direct import CardCopy
from wakeline.pipeline.outbox.enqueue import Outgoing
from wakeline.pipeline.turns.budget_waits import check_new_turns
from wakeline.pipeline.turns.control import halt
from wakeline.pipeline.turns.follow_ups import reach_running_turn
from wakeline.pipeline.turns.replies import send_messages
from wakeline.store.transaction import Tx
from wakeline.wire.daemon import MAY_INTERVENE
from wakeline.wire.facts import Author, Outcome
from wakeline.workspace.bindings.routing import Binding
from wakeline.workspace.mirror.channels import MirroredChannel
from wakeline.workspace.mirror.records import BindingEntry
from wakeline.workspace.sessions.digests import storm_place
from wakeline.workspace.sessions.queues import BotLimit, Queues
from wakeline.workspace.sessions.records import Place, Session, Turn, Wake
from wakeline.workspace.sessions.watches import answer_place

# The other commands show or change what belongs to the watching conversation, which may be private.
_COMMANDS_ON_A_PULL_REQUEST = ("stop", "retry")


class PendingWake(Struct, gc=False):
    """An entry that will wake an agent, unless it turns out to be a command, a card's answer or a code."""

    binding: Binding
    place: Place
    wake: Wake
    receipt: Receipt
    binding_entry: BindingEntry
    author: Author
    text: str
    replaces: BindingEntry | None
    """The binding's record of the entry before an edit addressed the agent. Its ambient turn may be in this batch."""
    channel: MirroredChannel


class Dispatcher:
    def __init__(self, tx: Tx) -> None:
        self.tx = tx
        self.queues = Queues(tx)
        self._pending: list[PendingWake] = []
        self._paired: list[PendingWake] = []
        self._queued: list[Turn] = []
        self._notices: list[Outgoing] = []
        self._cards: dict[str, list[StoredCard]] = {}

    def why_not_hold(self, binding: Binding, sender_id: str, text: str) -> str | None:
        if pairs(self.tx, binding, text) or (is_code(binding, text) and has_usable_code(self.tx, text)):
            return None
        return senders.why_not_hold(self.tx, binding, sender_id)

    def add(self, pending: PendingWake) -> None:
        pending.wake.source = pending.receipt.source_event_id
        if pairs(self.tx, pending.binding, pending.text):
            pair(self.tx, pending.binding, pending.author)
            self._paired.append(pending)
            self._settle(pending, Outcome("recorded", reason=msg("It paired its sender")))
            self._tell(
                self.queues.open(pending.place),
                pending,
                msg("Paired. You can talk to me now, and allow my tool requests."),
            )
        elif self._sends_link_code(pending):
            answer = claim_account(self.tx, pending.binding, pending.channel, pending.author, pending.text)
            self._settle(pending, Outcome("recorded", reason=msg("A code that links an account")))
            self._tell(self.queues.open(pending.place), pending, answer)
        elif pending.receipt.status == "held":
            senders.hold(self.tx, pending.binding, pending.author, pending.place, pending.wake, pending.receipt.id)
        else:
            self._pending.append(pending)

    def _sends_link_code(self, pending: PendingWake) -> bool:
        # An edit does not count, since at some providers others can edit a person's words.
        is_own_message = pending.wake.cause == "person" and pending.replaces is None
        if not (is_own_message and is_code(pending.binding, pending.text)):
            return False
        # A stranger is not answered for a wrong code, or anyone could make the agent write.
        return pending.receipt.status != "held" or has_usable_code(self.tx, pending.text)

    def load(self) -> None:
        """Reads the sessions and open cards.

        Call it before the entries are written, so that it need not wait for them.
        """
        session_ids = {pending.place.id for pending in self._pending}
        storms = (storm_place(pending.place, pending.wake) for pending in self._pending)
        self.queues.load_sessions(session_ids | {place.id for place in storms if place})
        chats = (self.queues.find(pending.place.id) for pending in self._pending if pending.wake.sender_id)
        self.queues.load_turns(it.running_turn_id for it in chats if it and it.running_turn_id)
        for card in open_cards(self.tx, [it for it in session_ids if self.queues.find(it)]):
            self._cards.setdefault(card.session_id, []).append(card)

    def run(self) -> None:
        for pending in self._pending:
            if pending.replaces and pending.replaces.turn_id:
                for turn in self.queues.load_turns([pending.replaces.turn_id]).values():
                    if turn.status == "pending":
                        halt(self.queues, turn, msg("An edit made its message address the agent"))
            from_a_person = pending.wake.cause == "person" and pending.wake.type != MAY_INTERVENE
            if not (from_a_person and (self._command(pending) or self._answer(pending))):
                self._queue(pending)
        self._notices += check_new_turns(self.queues, self._queued)
        self.queues.save()
        send_messages(self.tx, self._notices)
        for it in self._paired:
            senders.set_sender_status(self.tx, it.binding.agent_uid, it.binding.name, it.author.id, "approved")

    def _command(self, pending: PendingWake) -> bool:
        command = commands.parse(pending.text, pending.binding)
        if command is None:
            return False
        if answer_place(pending.wake.data) and command.name not in _COMMANDS_ON_A_PULL_REQUEST:
            refusal = msg("That command works only in the conversation that watches this pull request.")
            self._settle(pending, Outcome("recorded", reason=refusal))
            self._tell(self.queues.open(pending.place), pending, refusal)
            return True
        # Commands read the queue from the database, so unsaved turns are written first.
        self.queues.save()
        session = self.queues.open(pending.place)
        done = commands.run(
            commands.Invocation(
                command, self.queues, session, pending.wake, pending.binding, pending.text, pending.author
            )
        )
        reason = done.reply if done.traced else msg("The command /{name}", name=command.name)
        self._settle(pending, Outcome("accepted" if done.turn_id else "recorded", done.turn_id, reason))
        self._notices += done.notices
        if done.carries_message:
            pending.binding_entry.state, pending.binding_entry.turn_id = "accepted", done.turn_id
        if done.reply:
            self._tell(session, pending, done.reply)
        return True

    def _answer(self, pending: PendingWake) -> bool:
        """Returns whether the message answered an open card by naming one of its options.

        Any other message supersedes the cards that no running turn waits for.
        """
        if answer_place(pending.wake.data):
            return False
        shown = [card for card in self._cards.get(pending.place.id, ()) if card.status == "open"]
        binding, author = pending.binding, pending.author
        offered: list[tuple[StoredCard, CardCopy | None]] = [(it, None) for it in shown if it.binding_id == binding.id]
        person = binding.people.get(author.id)
        if person and person.chat and person.chat.binding_id == binding.id and pending.channel.is_direct:
            offered += copies_sent_to(self.tx, binding, person.id)
        for card, copy in sorted(offered, key=lambda it: it[1]["outbox_id"] if it[1] else it[0].outbox_id)[::-1]:
            if found := typed_answer(binding, card, commands.without_mentions(pending.text, binding), author.id):
                answer = Answer(found[0], author.id, author.name, author.trusted, reason=found[1], copy=copy)
                self._settle(pending, answer_card(self.queues, binding, card, answer, pending.wake.source))
                return True
        for card in shown:
            session = self.queues.open(pending.place)
            if not (card.awaited_until and card.turn_id == session.running_turn_id):
                close_card(self.tx, card, "superseded")
        return False

    def _queue(self, pending: PendingWake) -> None:
        try:
            turn = self.queues.append(pending.place, pending.wake)
        except BotLimit as limit:
            pending.receipt.settle(Outcome("recorded", reason=msg("Bots have caused too many turns in a row")))
            if limit.first_time and pending.wake.type != MAY_INTERVENE:
                self._tell(self.queues.open(pending.place), pending, limit.message)
        else:
            pending.receipt.turn_id = pending.binding_entry.turn_id = turn.id
            self._queued.append(turn)
            awaits_answer = any(card.awaited_until for card in self._cards.get(pending.place.id, ()))
            reach_running_turn(self.queues, turn, awaits_answer=awaits_answer)

    def _tell(self, session: Session, pending: PendingWake, text: str) -> None:
        self.queues.touch(session)
        wake = pending.wake
        self._notices.append(
            Outgoing(
                session=session,
                text=text,
                purpose="notice",
                thread_id=wake.thread_id,
                reply_to_id=wake.reply_to_id,
                answer_at=answer_place(wake.data),
            )
        )

    @staticmethod
    def _settle(pending: PendingWake, outcome: Outcome) -> None:
        pending.receipt.settle(outcome)
        pending.binding_entry.state = "command"
