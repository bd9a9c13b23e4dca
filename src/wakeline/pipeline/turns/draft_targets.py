"""Decides which turns stream their reply, and where to."""

from collections.abc import Collection

from msgspec import Struct

from wakeline.pipeline.turns.events import merged_members
from wakeline.store.transaction import Reader
from wakeline.wire.daemon import ENTRY_REMOVED
from wakeline.workspace.bindings.routing import Routing
from wakeline.workspace.board.rules import STATUSES
from wakeline.workspace.mirror.channels import MirroredChannel, channels_by_id
from wakeline.workspace.mirror.conversation import delivery_target
from wakeline.workspace.mirror.records import entries_by_id
from wakeline.workspace.notifications.project_access import project_of_item
from wakeline.workspace.sessions.queues import read_sessions, read_turns
from wakeline.workspace.sessions.records import Session, Turn
from wakeline.workspace.sessions.watches import pull_request_of


class Target(Struct, frozen=True):
    """A running attempt, and the place where its reply will go."""

    workspace_id: str
    agent_id: str
    session_id: str
    turn_id: str
    admission_id: str
    binding_id: str
    channel_id: str
    thread_id: str | None
    reply_to_id: str | None
    recipient_id: str | None
    chatting_user_id: str | None
    """The user whose web chat this is."""
    project_id: str | None = None
    """For a reply on the board."""

    @property
    def on_board(self) -> bool:
        """The reply will be a comment. It has no binding, and its session stands in for a channel."""
        return not self.binding_id


def wants_drafts(routing: Routing, session: Session, turn: Turn, channel: MirroredChannel | None) -> bool:
    if session.subject_type in STATUSES:
        return True
    binding = routing.by_id.get(session.binding_id or "")
    if not (binding and binding.rules.streaming and binding.capabilities and binding.capabilities.drafts):
        return False
    if turn.ambient or turn.type == ENTRY_REMOVED or delivery_target(routing, session) or pull_request_of(turn.data):
        return False
    return channel is not None and not channel.public and channel.reply_mode != "none"


def is_writing(turn: Turn) -> bool:
    return turn.status == "running" and not turn.stopping


def writing_admissions(reader: Reader, turn_ids: Collection[str]) -> set[str | None]:
    return {turn.admission_id for turn in read_turns(reader, turn_ids) if is_writing(turn)}


def read_targets(reader: Reader, routing: Routing, turn_ids: Collection[str]) -> list[Target]:
    """Returns a target for each of these turns that is running and wants drafts."""
    turns = [turn for turn in read_turns(reader, turn_ids) if is_writing(turn)]
    sessions = {it.id: it for it in read_sessions(reader, {turn.session_id for turn in turns})}
    channels = channels_by_id(reader, {it.channel_id for it in sessions.values() if it.channel_id})
    newest_entry = {it.merged_into or it.id: it.entry_id for it in (*turns, *merged_members(reader, turn_ids))}
    entries = entries_by_id(reader, {entry_id for entry_id in newest_entry.values() if entry_id})
    targets = []
    for turn in turns:
        session = sessions[turn.session_id]
        channel = channels.get(session.channel_id or "")
        if wants_drafts(routing, session, turn, channel):
            entry = entries.get(newest_entry[turn.id] or "")
            thread_id = turn.thread_id or session.thread_id
            target = Target(
                workspace_id=turn.workspace_id,
                agent_id=turn.agent_id,
                session_id=session.id,
                turn_id=turn.id,
                admission_id=turn.admission_id or "",
                binding_id=session.binding_id or "",
                channel_id=channel.id if channel else session.id,
                thread_id=thread_id,
                reply_to_id=(turn.reply_to_id or thread_id) if channel and channel.reply_mode == "entry" else None,
                recipient_id=entry.author_id if entry else None,
                chatting_user_id=channel.chatting_user_id if channel else None,
                project_id=project_of_item(reader, session.subject_id),
            )
            targets.append(target)
    return targets
