"""The tools by which a coding agent's runner asks for approval and answers `/diff`.

The runner asks about every call and keeps no grant itself, so a revoked grant ends with the next call.
"""

from sqlalchemy import select

from wakeline.common.clock import millis
from wakeline.errors import Conflict
from wakeline.i18n import msg
from wakeline.pipeline.outbox.cards import CardDetails, Question, record_decision
from wakeline.pipeline.outbox.enqueue import Outgoing, destinations, enqueue
from wakeline.pipeline.outbox.files import store_file
from wakeline.pipeline.outbox.provider_calls import MAX_INLINE_FILE_BYTES
from wakeline.pipeline.tools.declaration import NoResult, turn_tool
from wakeline.pipeline.tools.questions import QuestionState, open_question, question_state
from wakeline.pipeline.tools.turn_token import LockedTurn, lock_turn
from wakeline.store.schema.turns import turns
from wakeline.store.transaction import Tx
from wakeline.wire.approvals import (
    ALLOW,
    ALLOW_FOR_THREAD,
    DENY,
    DENY_WITH_REASON,
    DIFF_REQUESTED,
    EDITS,
    Excerpt,
    NewApproval,
)
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.mirror.changes import STORED_FILE
from wakeline.workspace.sessions.controls import Controls
from wakeline.workspace.sessions.records import Turn

_PLANNING = "This session is in plan mode. Change nothing: present a plan, and wait until an approver allows it."


@turn_tool(mcp=False, command=False)
def request_approval(tx: Tx, caller: Caller, wanted: NewApproval) -> QuestionState:
    """Asks the approvers about a tool call or a plan, unless the mode or a grant decides. It returns at once."""
    current = lock_turn(tx, caller)
    controls = Controls.of(current.session)
    question = Question(kind="approval", text=wanted.text, options=[ALLOW, DENY], awaited_until=None)
    if wanted.purpose == "edit" and controls.mode == "plan":
        question.details = CardDetails(reason=_PLANNING)
        return question_state(record_decision(tx, current.turn, question, DENY, controls.mode_by))
    if grants := controls.covering(wanted.needs):
        question.details = CardDetails(covered_by=[it.rule for it in grants])
        return question_state(record_decision(tx, current.turn, question, ALLOW, grants[0].by))
    rules = wanted.rules if controls.mode != "plan" or wanted.purpose == "plan" else []
    details = CardDetails(rules=rules, asks_for_text=DENY_WITH_REASON, is_plan=wanted.purpose == "plan")
    paragraphs = [wanted.text]
    if wanted.full_text:
        details["full_text"] = wanted.full_text
        sent = _send_full_text(current, current.turn, wanted)
        paragraphs.append("The rest is in the file above." if sent else "An admin can read the rest in the console.")
    if rules:
        granted = ", ".join("all edits in the working directory" if it == EDITS else f"`{it}`" for it in rules)
        paragraphs.append(f"“{ALLOW_FOR_THREAD}” also allows {granted} from now on.")
    question.text, question.details = "\n\n".join(paragraphs), details
    question.options += [ALLOW_FOR_THREAD, DENY_WITH_REASON] if rules else [DENY_WITH_REASON]
    question.awaited_until = tx.now + millis(wanted.timeout_s)
    return open_question(current, question)


@turn_tool(mcp=False, command=False)
def answer_diff(tx: Tx, caller: Caller, diff: Excerpt) -> NoResult:
    """Answers the session's `/diff` commands, so that those that wait start no turn."""
    current = lock_turn(tx, caller)
    queued = select(turns.c.id).where(turns.c.session_id == current.session.id, turns.c.position.is_not(None))
    waiting = current.queues.load_turns(row.id for row in tx.all(queued.where(turns.c.type == DIFF_REQUESTED)))
    asking = current.turn if current.turn.type == DIFF_REQUESTED else next(iter(waiting.values()), None)
    if asking is None:
        raise Conflict(msg("Nobody has asked for a diff"))
    for turn in waiting.values():
        current.queues.move(turn, "ended")
    current.queues.save()
    enqueue(tx, [Outgoing.of_turn(current.session, asking, text=diff.text, purpose="notice")])
    if diff.full_text and not _send_full_text(current, asking, diff):
        too_long = msg("The whole diff is too long for this conversation, which takes no files.")
        enqueue(tx, [Outgoing.of_turn(current.session, asking, text=too_long, purpose="notice")])
    return {}


def _send_full_text(current: LockedTurn, turn: Turn, excerpt: Excerpt) -> bool:
    """Sends it as a file, and returns whether the conversation takes it. A public one never does."""
    tx, content = current.queues.tx, (excerpt.full_text or "").encode(errors="replace")
    [where] = destinations(tx, [current.session])
    if not (where and where.binding and where.channel) or where.channel.public:
        return False
    if len(content) > (tx.settings.max_attachment_bytes if where.binding.can("file") else MAX_INLINE_FILE_BYTES):
        return False
    details = {"file_id": store_file(tx, where.channel.id, excerpt.file_name, content).ref.removeprefix(STORED_FILE)}
    enqueue(tx, [Outgoing.of_turn(current.session, turn, kind="file", purpose="notice", details=details)])
    return True
