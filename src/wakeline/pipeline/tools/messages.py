"""What a turn may say ahead of its reply. Each operation but progress returns the uuid of what it made."""

from sqlalchemy import func, select

from wakeline.errors import BadRequest, Conflict, NotFound, TooLarge
from wakeline.pipeline.outbox.enqueue import Outgoing, destinations, enqueue
from wakeline.pipeline.outbox.files import store_file
from wakeline.pipeline.tools.conversation import carried_entry_ids, may_read
from wakeline.pipeline.tools.turn_token import Held, hold
from wakeline.pipeline.turns.endings import note_loose_end
from wakeline.pipeline.turns.progress import show_progress
from wakeline.pipeline.turns.replies import is_on_board, speak
from wakeline.store.schema.board import comments
from wakeline.store.transaction import Tx
from wakeline.wire.turn import NewReaction
from wakeline.workspace.bindings.routing import Binding, routing_of
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.mirror.changes import STORED_FILE
from wakeline.workspace.mirror.channels import MirroredChannel
from wakeline.workspace.mirror.records import MirroredEntry, entries_by_id, find_entry


def send_message(tx: Tx, caller: Caller, text: str) -> str:
    held = hold(tx, caller)
    message = Outgoing.of_turn(held.session, held.turn, text=_not_blank(text))
    if not is_on_board(held.session):
        _conversation(held)
        return _enqueued(tx, message)
    speak(tx, [message])
    here = (comments.c.workspace_id == tx.workspace_id) & (comments.c.target_id == held.session.subject_id)
    return str(
        tx.scalar(select(func.max(comments.c.id)).where(here, comments.c.target_type == held.session.subject_type))
    )


def send_file(tx: Tx, caller: Caller, name: str, content: bytes, comment: str | None) -> str:
    held, limit = hold(tx, caller), tx.settings.max_attachment_bytes
    if len(content) > limit:
        raise TooLarge(f"The file is larger than {limit} bytes (WAKELINE_MAX_ATTACHMENT_BYTES)")
    if not content:
        raise BadRequest("The file is empty")
    if is_on_board(held.session):
        raise Conflict("The board takes no files; put the content in a document or a message")
    _, channel = _conversation(held)
    details = {"file_id": store_file(tx, channel.id, name, content).ref.removeprefix(STORED_FILE)}
    return _enqueued(tx, Outgoing.of_turn(held.session, held.turn, kind="file", text=comment or "", details=details))


def react(tx: Tx, caller: Caller, reaction: NewReaction) -> str:
    held = hold(tx, caller)
    key = reaction.key.strip().strip(":").lower()
    if not key:
        raise BadRequest("`key` must be an emoji, or its short name such as `eyes`")
    entry = _target(held, reaction.entry_id)
    redirect = entry.channel_id != held.session.channel_id
    binding, _ = _conversation(held, redirect=redirect)
    if not binding.can("react"):
        raise Conflict(f"The {binding.adapter} adapter has no reactions; send a message instead")
    details = {"reaction": key, "target_entry_id": entry.native_id}
    # As a notice, an emoji that the provider does not know is not reported to the admins as a lost reply.
    outgoing = Outgoing.of_turn(held.session, held.turn, kind="react", purpose="notice", details=details)
    return _enqueued(tx, outgoing, redirect=redirect)


def report_progress(tx: Tx, caller: Caller, text: str) -> None:
    """Does nothing where progress cannot or should not be shown."""
    held = hold(tx, caller)
    if show_progress(tx, held.session, held.turn, _not_blank(text).strip()):
        note_loose_end(held.queues, held.turn, held.turn.reason or "It has shown progress")
        held.queues.save()


def _not_blank(text: str) -> str:
    if not text.strip():
        raise BadRequest("`text` must not be blank")
    return text


def _conversation(held: Held, *, redirect: bool = True) -> tuple[Binding, MirroredChannel]:
    [where] = destinations(held.queues.tx, [held.session], redirect=redirect)
    if not (where and where.binding and where.channel):
        raise Conflict(
            "This session has no conversation to write to, so put it in your final answer."
            " An admin can give it one with `deliver_to`"
        )
    return where.binding, where.channel


def _enqueued(tx: Tx, item: Outgoing, *, redirect: bool = True) -> str:
    [row] = enqueue(tx, [item], redirect=redirect)
    assert row is not None
    return row.id


def _target(held: Held, entry_id: str | None) -> MirroredEntry:
    """`entry_id` is the provider's id or the mirror's uuid."""
    tx, session = held.queues.tx, held.session
    wanted = [entry_id.strip()] if entry_id else carried_entry_ids(tx, held.turn)[-1:]
    if not wanted:
        raise BadRequest("No message caused this turn, so `entry_id` is required; the conversation has the ids")
    [where] = destinations(tx, [session])
    channel_ids = filter(None, (session.channel_id, where.channel.id if where and where.channel else None))
    for entry in (*entries_by_id(tx, wanted).values(), *(find_entry(tx, it, wanted[0]) for it in channel_ids)):
        if entry and may_read(tx, routing_of(tx), session, held.turn, entry):
            return entry
    raise NotFound("`entry_id` names no message of this conversation; read the conversation for the ids")
