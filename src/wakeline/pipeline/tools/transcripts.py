"""The tool by which a daemon gives the gateway the words of a voice note."""

from pydantic import Field

from wakeline.errors import BadRequest, NotFound
from wakeline.i18n import msg
from wakeline.pipeline.outbox.enqueue import Outgoing
from wakeline.pipeline.tools.attachments import AttachmentAddress
from wakeline.pipeline.tools.conversation import may_read
from wakeline.pipeline.tools.declaration import NoResult, turn_tool
from wakeline.pipeline.tools.turn_token import lock_turn
from wakeline.pipeline.turns.replies import send_messages
from wakeline.store.schema.mirror import entries
from wakeline.store.search_index import index_later
from wakeline.store.transaction import Tx
from wakeline.wire.voice import FAILURE_REASONS, MAX_TRANSCRIPT_LENGTH, VoiceFailure
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.mirror.content import add_transcript, voice_parts
from wakeline.workspace.mirror.records import entries_by_id


class NewTranscript(AttachmentAddress):
    text: str | None = Field(None, min_length=1, max_length=MAX_TRANSCRIPT_LENGTH)
    failure: VoiceFailure | None = Field(None, description="Instead of `text`: why there is none")


@turn_tool("PUT /attachments/{entry_uuid}/{index}/transcript", mcp=False, command=False)
def save_transcript(tx: Tx, caller: Caller, new: NewTranscript) -> NoResult:
    """Keeps a voice note's transcript with its message, unless it has one. A failure is announced in the conversation.
    Repeat the claim to get prompts that have the result.
    """
    if (new.text is None) == (new.failure is None):
        raise BadRequest("Give exactly one of `text` and `failure`")
    current = lock_turn(tx, caller)
    entry = entries_by_id(tx, [new.entry_uuid]).get(new.entry_uuid)
    parts = []
    if entry and may_read(tx, routing_of(tx), current.session, current.turn, entry):
        refs = {index: file["ref"] for index, file in enumerate(entry.attachments or ())}
        parts = [part for part in voice_parts(entry.content) if part["file"]["ref"] == refs.get(new.index)]
    if not (entry and parts):
        raise NotFound("No voice note of this conversation is at that address")
    is_first_result = not any(part.get("transcript") or part.get("failure") for part in parts)
    for part in parts:
        add_transcript(part, new.text, new.failure)
    tx.update(entries, [entry])
    index_later(tx, entries, [entry.id])
    tx.touch("entries")
    # In an ambient turn nobody has asked the agent anything.
    if new.failure and is_first_result and not current.turn.ambient:
        text = msg(
            "{name} could not listen to the voice note: {cause}. Please write instead.",
            name=caller.name,
            cause=FAILURE_REASONS[new.failure],
        )
        send_messages(tx, [Outgoing.of_turn(current.session, current.turn, text=text, purpose="notice")])
    return {}
