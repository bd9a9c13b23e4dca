"""Sends what happens on a watched pull request to the session that watches it."""

from collections.abc import Collection, Sequence

from sqlalchemy import select

from wakeline.common.inline_text import as_code
from wakeline.i18n import msg
from wakeline.pipeline.inbound.addressing import choose_binding
from wakeline.pipeline.inbound.decide import Decision
from wakeline.pipeline.outbox.enqueue import Outgoing
from wakeline.pipeline.turns.replies import send_messages
from wakeline.store.schema.pull_requests import pull_requests
from wakeline.store.schema.turns import turns
from wakeline.store.transaction import Tx
from wakeline.wire.content import CodeLocation
from wakeline.wire.facts import Author, Entry
from wakeline.workspace.bindings.routing import Binding, Routing, routing_of
from wakeline.workspace.mirror.channels import MirroredChannel
from wakeline.workspace.mirror.conversation import AFTER_ALL
from wakeline.workspace.sessions.queues import read_sessions
from wakeline.workspace.sessions.records import Wake
from wakeline.workspace.sessions.watches import (
    ANSWER_AT,
    CLOSED,
    MERGED,
    PULL_REQUEST,
    REPORTS,
    AnswerPlace,
    Watch,
    watches_by_id,
)

MAX_REPAIR_ROUNDS = 3
TOO_MANY_REPAIRS = Decision("recorded", "recorded", msg("The pull request has had too many repairs in a row"))

_MAX_NAME_LENGTH = 80


def is_orphan(routing: Routing, watch: Watch) -> bool:
    """Whether one of the watch's bindings has been deleted, or the person who asked for it blocked."""
    home_id = watch.place["binding_id"]
    home = routing.by_id.get(home_id or "")
    if watch.binding_id not in routing.by_id or (home_id and home is None):
        return True
    return home is not None and home.senders.get(watch.requested_by or "") == "blocked"


def is_paused(routing: Routing, watch: Watch) -> bool:
    bindings = (routing.by_id.get(it or "") for it in (watch.binding_id, watch.place["binding_id"]))
    return any(binding and not binding.rules.enabled for binding in bindings)


def link_to(watch: Watch) -> str:
    return f"[{watch.seen['id']}]({watch.seen['url']})"


def tell_session(tx: Tx, watch: Watch, text: str) -> None:
    """Posts a notice in the conversation of the session that watches. Save any `Queues` first."""
    for session in read_sessions(tx, [watch.session_id]):
        send_messages(tx, [Outgoing(session=session, text=text, purpose="notice", thread_id=watch.thread_id)])


def addressee_of(
    watch: Watch, candidates: Sequence[Binding], channel: MirroredChannel, entry: Entry, author: Author
) -> Binding | None:
    """The watch's binding, if the entry is for it. Of agents that share the account, a mention may name another."""
    watcher = next((binding for binding in candidates if binding.id == watch.binding_id), None)
    if watcher is None or entry.event in REPORTS:
        return watcher
    if entry.addressed:
        return choose_binding(candidates, entry, {watcher.id: AFTER_ALL})
    return watcher if _is_feedback(watcher, channel, entry, author) else None


def _is_feedback(binding: Binding, channel: MirroredChannel, entry: Entry, author: Author) -> bool:
    """Whether an entry that does not mention the agent is feedback for it."""
    if entry.edited or entry.id == channel.opening_entry_id:
        return False
    if entry.mentions_others and entry.text.lstrip().startswith("@"):
        return False
    # Bots post coverage figures and preview links on every push. One that comments on a line is a reviewer.
    on_a_line = any(isinstance(part, CodeLocation) for part in entry.content)
    return not author.bot or on_a_line or binding.senders.get(author.id) == "approved"


class Watches:
    """The watches of one batch of entries."""

    def __init__(self, tx: Tx, channel_ids: Collection[str]) -> None:
        self._tx = tx
        self._by_channel = watches_by_id(tx, channel_ids)
        self._changed: dict[str, Watch] = {}
        self._notices: list[tuple[Watch, str]] = []

    def find(self, channel_id: str, entry: Entry) -> Watch | None:
        watch = self._by_channel.get(channel_id)
        if watch is None or watch.ended_at or (watch.seen["state"] != "open" and entry.event not in REPORTS):
            return None
        routing = routing_of(self._tx)
        return None if is_orphan(routing, watch) or is_paused(routing, watch) else watch

    def admits(self, watch: Watch, entry: Entry, author: Author) -> bool:
        """Counts what a machine reports as a repair round, one for each head commit. False if it is one too many."""
        commit = watch.seen["head_commit"]
        if not author.bot or entry.event in (MERGED, CLOSED) or commit in watch.repaired_commits:
            return True
        self._changed[watch.id] = watch
        if watch.repaired_commits and self._has_heard_from_a_person(watch):
            watch.repaired_commits = []
        if len(watch.repaired_commits) < MAX_REPAIR_ROUNDS:
            watch.repaired_commits, watch.repaired_at = [*watch.repaired_commits, commit], self._tx.now
            return True
        if watch.first_time(f"gave up {commit}"):
            text = msg(
                "{pull_request} still needs work after {rounds} rounds of repairs, so I have stopped. "
                "Tell me what to try, here or on the pull request, and I will go on.",
                pull_request=link_to(watch),
                rounds=MAX_REPAIR_ROUNDS,
            )
            self._notices.append((watch, text))
        return False

    def redirect(self, watch: Watch, wake: Wake, entry: Entry) -> None:
        """Moves the wake to the watching session's thread. What someone wrote is still answered where they wrote it."""
        wake.data = {PULL_REQUEST: watch.seen}
        if entry.event in REPORTS:
            wake.cause = "system"
        else:
            wake.data[ANSWER_AT] = AnswerPlace(
                binding_id=watch.binding_id, channel_id=watch.id, thread_id=wake.thread_id, reply_to_id=wake.reply_to_id
            )
        wake.thread_id, wake.reply_to_id, wake.awaited = watch.thread_id, None, False

    def announce_feedback(self, watch: Watch, entry: Entry, author: Author) -> None:
        """Says once for each commit why the agent is at work, since its progress and tool requests show up at home."""
        if entry.event in REPORTS or watch.place["channel_id"] == watch.id:
            return
        if watch.first_time(f"feedback {watch.seen['head_commit']}"):
            self._changed[watch.id] = watch
            name = as_code(author.name or author.id, _MAX_NAME_LENGTH)
            text = msg("{name} wrote on {pull_request}. I will answer there.", name=name, pull_request=link_to(watch))
            self._notices.append((watch, text))

    def save(self) -> None:
        self._tx.update(pull_requests, list(self._changed.values()))
        for watch, text in self._notices:
            tell_session(self._tx, watch, text)

    def _has_heard_from_a_person(self, watch: Watch) -> bool:
        """Whether a person has caused a turn of the session since the last repair began."""
        asked = select(turns.c.id).where(turns.c.cause == "person", turns.c.created_at > watch.repaired_at).limit(1)
        finished = asked.where(turns.c.session_id == watch.session_id, turns.c.finished_at > watch.repaired_at)
        running = [it.running_turn_id for it in read_sessions(self._tx, [watch.session_id]) if it.running_turn_id]
        return any(self._tx.scalar(it) for it in (finished, *(asked.where(turns.c.id == it) for it in running)))
