"""Hands mirrored entries over to their sessions: as a turn, a hold, a command, or the answer to a card."""

from msgspec import Struct

from wakeline.pipeline.inbound import commands, senders
from wakeline.pipeline.inbound.answers import Answer, answer_card
from wakeline.pipeline.inbound.pairing import pair, pairs
from wakeline.pipeline.inbound.receipts import Receipt
from wakeline.pipeline.outbox.cards import StoredCard, close_card, open_cards
from wakeline.pipeline.outbox.enqueue import Outgoing
from wakeline.pipeline.turns.control import halt
from wakeline.pipeline.turns.replies import speak
from wakeline.store.transaction import Tx
from wakeline.wire.daemon import MAY_INTERVENE
from wakeline.wire.facts import Author, Outcome
from wakeline.workspace.bindings.routing import Binding
from wakeline.workspace.mirror.records import Sighting
from wakeline.workspace.sessions.queues import BotLimit, Queues
from wakeline.workspace.sessions.records import Place, Session, Wake


class Waking(Struct, gc=False):
    binding: Binding
    place: Place
    wake: Wake
    receipt: Receipt
    sighting: Sighting
    author: Author
    text: str
    replaces: Sighting | None
    """What the entry was before an edit turned it into a call. Its chatter turn may come from this very batch."""


class Dispatch:
    def __init__(self, tx: Tx) -> None:
        self.tx = tx
        self.queues = Queues(tx)
        self._wakings: list[Waking] = []
        self._paired: list[Waking] = []
        self._notices: list[Outgoing] = []
        self._cards: dict[str, list[StoredCard]] = {}

    def why_not_hold(self, binding: Binding, sender_id: str, text: str) -> str | None:
        return None if pairs(self.tx, binding, text) else senders.why_not_hold(self.tx, binding, sender_id)

    def add(self, waking: Waking) -> None:
        waking.wake.source = waking.receipt.source_event_id
        if pairs(self.tx, waking.binding, waking.text):
            pair(self.tx, waking.binding, waking.author)
            self._paired.append(waking)
            self._settle(waking, Outcome("recorded", reason="It paired its sender"))
            self._tell(
                self.queues.open(waking.place), waking, "Paired. You can talk to me now, and allow my tool requests."
            )
        elif waking.receipt.status == "held":
            senders.hold(self.tx, waking.binding, waking.author, waking.place, waking.wake, waking.receipt.id)
        else:
            self._wakings.append(waking)

    def load(self) -> None:
        """Apart from `run`, so that it need not wait for the entries to be written."""
        session_ids = {waking.place.id for waking in self._wakings}
        self.queues.load_sessions(session_ids)
        for card in open_cards(self.tx, [it for it in session_ids if self.queues.find(it)]):
            self._cards.setdefault(card.session_id, []).append(card)

    def run(self) -> None:
        for waking in self._wakings:
            if waking.replaces and waking.replaces.turn_id:
                for turn in self.queues.load_turns([waking.replaces.turn_id]).values():
                    if turn.status == "pending":
                        halt(self.queues, turn, "An edit made its message address the agent")
            from_a_person = waking.wake.cause == "person" and waking.wake.type != MAY_INTERVENE
            if not (from_a_person and (self._command(waking) or self._answer(waking))):
                self._queue(waking)
        self.queues.save()
        speak(self.tx, self._notices)
        for it in self._paired:
            senders.judge_sender(self.tx, it.binding.agent_uid, it.binding.name, it.author.id, "approved")

    def _command(self, waking: Waking) -> bool:
        command = commands.parse(waking.text, waking.binding)
        if command is None:
            return False
        # Commands read the queue from the database.
        self.queues.save()
        session = self.queues.open(waking.place)
        done = commands.run(commands.Order(command, self.queues, session, waking.wake))
        self._settle(
            waking, Outcome("accepted" if done.turn_id else "recorded", done.turn_id, f"The command /{command.name}")
        )
        if done.carries_message:
            waking.sighting.state, waking.sighting.turn_id = "accepted", done.turn_id
        if done.reply:
            self._tell(session, waking, done.reply)
        return True

    def _answer(self, waking: Waking) -> bool:
        """A message that is just one of an open card's options answers it. Any other supersedes unawaited cards."""
        shown = [card for card in self._cards.get(waking.place.id, ()) if card.status == "open"]
        for card in reversed(shown):
            typed = commands.without_mentions(waking.text, waking.binding)
            # Numbers are shown only where there are no buttons.
            value = card.number_of(typed) if waking.binding.can("card") else typed
            if card.binding_id == waking.binding.id and value and card.option(value):
                answer = Answer(value, waking.author.id, waking.author.name, waking.author.trusted)
                self._settle(waking, answer_card(self.queues, waking.binding, card, answer, waking.wake.source))
                return True
        for card in shown:
            session = self.queues.open(waking.place)
            if not (card.awaited_until and card.turn_id == session.running_turn_id):
                close_card(self.tx, card, "superseded")
        return False

    def _queue(self, waking: Waking) -> None:
        try:
            waking.receipt.turn_id = waking.sighting.turn_id = self.queues.append(waking.place, waking.wake).id
        except BotLimit as limit:
            waking.receipt.settle(Outcome("recorded", reason="Bots have caused too many turns in a row"))
            if limit.first_time and waking.wake.type != MAY_INTERVENE:
                self._tell(self.queues.open(waking.place), waking, limit.message)

    def _tell(self, session: Session, waking: Waking, text: str) -> None:
        self.queues.touch(session)
        wake = waking.wake
        self._notices.append(
            Outgoing(
                session=session, text=text, purpose="notice", thread_id=wake.thread_id, reply_to_id=wake.reply_to_id
            )
        )

    @staticmethod
    def _settle(waking: Waking, outcome: Outcome) -> None:
        waking.receipt.settle(outcome)
        waking.sighting.state = "command"
