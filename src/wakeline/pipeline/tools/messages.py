"""Tools that post ahead of the reply: messages, files, reactions and progress."""

import base64
from typing import TypedDict

from pydantic import Field
from sqlalchemy import func, select

from wakeline.errors import BadRequest, Conflict, NotFound, TooLarge
from wakeline.pipeline.outbox.enqueue import Outgoing, destination_at, destinations, enqueue
from wakeline.pipeline.outbox.files import store_file
from wakeline.pipeline.tools.conversation import carried_entry_ids, may_read
from wakeline.pipeline.tools.declaration import NoResult, turn_tool
from wakeline.pipeline.tools.turn_token import LockedTurn, lock_turn
from wakeline.pipeline.turns.attempts import request_cleanup
from wakeline.pipeline.turns.progress import show_progress
from wakeline.pipeline.turns.replies import is_comment, is_on_board, send_messages
from wakeline.store.schema.board import comments
from wakeline.store.transaction import Tx
from wakeline.wire import json
from wakeline.wire.facts import MAX_ID_LENGTH
from wakeline.wire.turn import MAX_PLAN_STEPS, Body, Command, ProgressStep
from wakeline.workspace.bindings.routing import Binding, routing_of
from wakeline.workspace.board.replies import is_shut_out
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.mirror.changes import STORED_FILE
from wakeline.workspace.mirror.channels import MirroredChannel
from wakeline.workspace.mirror.records import MirroredEntry, entries_by_id, find_entry
from wakeline.workspace.sessions.watches import answer_place, pull_request_of


class Message(Body):
    text: str = Field(min_length=1, description="Markdown")


class ProgressReport(Message):
    steps: list[ProgressStep] | None = Field(
        None, max_length=MAX_PLAN_STEPS, description="The whole plan. If left out, the plan stays as it was"
    )


class NewFile(Body):
    name: str = Field(min_length=1, description="With its extension, such as report.csv")
    text: str | None = Field(None, description="The content of a text file")
    base64: str | None = Field(None, description="The content of any other file")
    comment: str | None = Field(None, description="Markdown that goes with it")

    def content(self) -> bytes:
        if (self.text is None) == (self.base64 is None):
            raise BadRequest("Give exactly one of `text` and `base64`")
        if self.base64 is None:
            return str(json.storable(self.text)).encode()
        try:
            return base64.b64decode("".join(self.base64.split()), validate=True)
        except ValueError:
            raise BadRequest("`base64` is not valid base64; for a text file, use `text`") from None


class NewReaction(Body):
    key: str = Field(min_length=1, max_length=100, description="An emoji, or its short name such as `eyes`")
    entry_id: str | None = Field(
        None, max_length=MAX_ID_LENGTH, description="The message to react to; by default the one being answered"
    )


class Posted(TypedDict):
    """The uuid of the outbox row, or of the comment on the board."""

    uuid: str


@turn_tool("POST /messages", command=Command("send", prints=False))
def send_message(tx: Tx, caller: Caller, wanted: Message) -> Posted:
    """Sends a Markdown message to this conversation now, while you go on working; on the board it is a comment. Your
    final answer is sent as well, so do not repeat it here, or else end with NO_REPLY.
    """
    current = lock_turn(tx, caller)
    message = Outgoing.of_turn(current.session, current.turn, text=_not_blank(wanted.text))
    if not is_comment(message):
        if message.answer_at is None:
            _conversation(current)
        return _enqueued(tx, message)
    if is_shut_out(tx, current.session):
        raise Conflict("You can no longer write to this item of a private project")
    send_messages(tx, [message])
    here = (comments.c.workspace_id == tx.workspace_id) & (comments.c.target_id == current.session.subject_id)
    newest = select(func.max(comments.c.id)).where(here, comments.c.target_type == current.session.subject_type)
    return {"uuid": str(tx.scalar(newest))}


@turn_tool(command=False)
def send_file(tx: Tx, caller: Caller, file: NewFile) -> Posted:
    """Sends a file to this conversation. Give its content as `text` or as `base64`. For a file on disk or a large one,
    run `wakeline turn send-file PATH` instead.
    """
    return send_bytes(tx, caller, file.name, file.content(), file.comment)


def send_bytes(tx: Tx, caller: Caller, name: str, content: bytes, comment: str | None) -> Posted:
    current, limit = lock_turn(tx, caller), tx.settings.max_attachment_bytes
    if len(content) > limit:
        raise TooLarge(f"The file is larger than {limit} bytes (WAKELINE_MAX_ATTACHMENT_BYTES)")
    if not content:
        raise BadRequest("The file is empty")
    if is_on_board(current.session):
        raise Conflict("The board takes no files; put the content in a document or a message")
    _, channel = _conversation(current)
    details = {"file_id": store_file(tx, channel.id, name, content).ref.removeprefix(STORED_FILE)}
    return _enqueued(
        tx, Outgoing.of_turn(current.session, current.turn, kind="file", text=comment or "", details=details)
    )


@turn_tool("POST /reactions", command=Command("react", prints=False))
def react(tx: Tx, caller: Caller, reaction: NewReaction) -> Posted:
    """Adds an emoji to a message: by default the one that you are answering, else the `id` that `read_conversation`
    gives.
    """
    current = lock_turn(tx, caller)
    key = reaction.key.strip().strip(":").lower()
    if not key:
        raise BadRequest("`key` must be an emoji, or its short name such as `eyes`")
    entry = _target(current, reaction.entry_id)
    redirect = entry.channel_id != current.session.channel_id
    place = answer_place(current.turn.data)
    if place and place["channel_id"] == entry.channel_id and (carrier := destination_at(tx, place).binding):
        binding = carrier
    elif pull_request_of(current.turn.data) and entry.id in carried_entry_ids(tx, current.turn):
        raise BadRequest("No message caused this turn, so `entry_id` is required; the conversation has the ids")
    else:
        place, binding = None, _conversation(current, redirect=redirect)[0]
    if not binding.can("react"):
        raise Conflict(f"The {binding.adapter} adapter has no reactions; send a message instead")
    details = {"reaction": key, "target_entry_id": entry.native_id}
    # A reaction is sent as a notice, so that an emoji unknown to the provider is not reported as a lost reply.
    outgoing = Outgoing.of_turn(current.session, current.turn, kind="react", purpose="notice", details=details)
    outgoing.answer_at = place
    return _enqueued(tx, outgoing, redirect=redirect)


@turn_tool("POST /progress", command=Command("progress", prints=False))
def report_progress(tx: Tx, caller: Caller, line: ProgressReport) -> NoResult:
    """Shows one short line on what you are doing. It replaces the line before and vanishes when you finish, so put
    nothing in it that must be read.
    """
    current = lock_turn(tx, caller)
    if show_progress(tx, current.session, current.turn, _not_blank(line.text).strip(), line.steps):
        request_cleanup(current.queues, current.turn)
        current.queues.save()
    return {}


def _not_blank(text: str) -> str:
    if not text.strip():
        raise BadRequest("`text` must not be blank")
    return text


def _conversation(current: LockedTurn, *, redirect: bool = True) -> tuple[Binding, MirroredChannel]:
    [where] = destinations(current.queues.tx, [current.session], redirect=redirect)
    if not (where and where.binding and where.channel):
        raise Conflict(
            "This session has no conversation to write to, so put it in your final answer."
            " An admin can give it one with `deliver_to`"
        )
    return where.binding, where.channel


def _enqueued(tx: Tx, item: Outgoing, *, redirect: bool = True) -> Posted:
    [row] = enqueue(tx, [item], redirect=redirect)
    assert row is not None
    return {"uuid": row.id}


def _target(current: LockedTurn, entry_id: str | None) -> MirroredEntry:
    """`entry_id` is the provider's id or the mirror's uuid."""
    tx, session = current.queues.tx, current.session
    wanted = [entry_id.strip()] if entry_id else carried_entry_ids(tx, current.turn)[-1:]
    if not wanted:
        raise BadRequest("No message caused this turn, so `entry_id` is required; the conversation has the ids")
    [where] = destinations(tx, [session])
    channel_ids = filter(None, (session.channel_id, where.channel.id if where and where.channel else None))
    for entry in (*entries_by_id(tx, wanted).values(), *(find_entry(tx, it, wanted[0]) for it in channel_ids)):
        if entry and may_read(tx, routing_of(tx), session, current.turn, entry):
            return entry
    raise NotFound("`entry_id` names no message of this conversation; read the conversation for the ids")
