"""What an agent can do with a turn token."""

from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from wakeline.pipeline.tools import conversation, messages, questions, triggers
from wakeline.pipeline.tools.attachments import OpenedFile, open_attachment
from wakeline.pipeline.triggers import callbacks, schedules
from wakeline.server.api.dependencies import App, InTurn
from wakeline.server.api.envelope import ok
from wakeline.wire.turn import Message, NewCallback, NewQuestion, NewReaction, NewSchedule

router = APIRouter(prefix="/api/v1/turn", tags=["turn"])

_BYTES = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


def download(file: OpenedFile) -> Response:
    """Never with the type that its sender claims, so that a browser saves it and runs nothing."""
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name, safe='')}",
        "Content-Length": str(file.size),
        "X-Content-Type-Options": "nosniff",
    }
    return StreamingResponse(file.chunks(), headers=headers, media_type="application/octet-stream")


@router.get("/conversation")
async def read_conversation(
    app: App,
    caller: InTurn,
    limit: Annotated[int, Query(ge=1, description="At most 200")] = conversation.DEFAULT_ENTRIES,
    before: Annotated[str | None, Query(description="An entry's uuid")] = None,
) -> Response:
    """The latest entries, oldest first."""
    return ok({"entries": await app.store.read(conversation.conversation, caller, limit, before)})


@router.post("/messages")
async def send_message(app: App, caller: InTurn, body: Message) -> Response:
    """Sends a message ahead of the reply. In a board session it is a comment."""
    return ok({"uuid": await app.store.write(caller.workspace_id, messages.send_message, caller, body.text)})


@router.post("/files", openapi_extra={"requestBody": {"required": True, **_BYTES}})
async def send_file(
    app: App, caller: InTurn, request: Request, name: Annotated[str, Query(min_length=1)], comment: str | None = None
) -> Response:
    """The body is the file's bytes."""
    content = await request.body()
    return ok({"uuid": await app.store.write(caller.workspace_id, messages.send_file, caller, name, content, comment)})


@router.post("/reactions")
async def react(app: App, caller: InTurn, body: NewReaction) -> Response:
    return ok({"uuid": await app.store.write(caller.workspace_id, messages.react, caller, body)})


@router.post("/progress")
async def report_progress(app: App, caller: InTurn, body: Message) -> Response:
    """Shows what the agent is doing, in one message that is edited in place and removed when the turn ends."""
    await app.store.write(caller.workspace_id, messages.report_progress, caller, body.text)
    return ok({})


@router.post("/questions")
async def ask(app: App, caller: InTurn, body: NewQuestion) -> Response:
    return ok(await app.store.write(caller.workspace_id, questions.ask, caller, body))


@router.get("/questions/{uuid}")
async def get_question(
    app: App, caller: InTurn, uuid: str, wait: Annotated[float, Query(ge=0, description="Seconds, at most 30")] = 0
) -> Response:
    """Answers as soon as the question is no longer open, or after `wait`."""
    wait_s = min(wait, questions.LONGEST_WAIT_S)
    return ok(await questions.await_answer(app.store, caller, uuid, wait_s, lambda: app.draining))


@router.post("/steering")
async def take_steering(app: App, caller: InTurn, key: Annotated[str | None, Query(max_length=100)] = None) -> Response:
    """Takes the session's waiting `/steer` messages into this turn. A repeat with the same `key` gives them again."""
    return ok({"prompts": await app.store.write(caller.workspace_id, conversation.take_steering, caller, key)})


@router.get("/attachments/{entry_uuid}/{index}", response_class=Response, responses={200: _BYTES})
async def get_attachment(app: App, caller: InTurn, entry_uuid: str, index: int) -> Response:
    """The file's bytes, without an envelope."""
    return download(await open_attachment(app.gateway, caller, entry_uuid, index))


@router.post("/callbacks")
async def create_callback(app: App, caller: InTurn, body: NewCallback) -> Response:
    """Makes a URL that wakes this session. It is shown only here."""
    return ok(await app.store.write(caller.workspace_id, triggers.create_callback, caller, body, app.public_url))


@router.get("/callbacks")
async def list_callbacks(app: App, caller: InTurn) -> Response:
    return ok({"callbacks": await app.store.read(triggers.list_own, caller, callbacks.CALLBACKS)})


@router.delete("/callbacks/{uuid}")
async def cancel_callback(app: App, caller: InTurn, uuid: str) -> Response:
    return await _change(app, caller, "callback", callbacks.cancel_callback, uuid)


@router.post("/schedules")
async def create_schedule(app: App, caller: InTurn, body: NewSchedule) -> Response:
    """A recurring one is announced in the conversation."""
    return ok({"schedule": await app.store.write(caller.workspace_id, triggers.create_schedule, caller, body)})


@router.get("/schedules")
async def list_schedules(app: App, caller: InTurn) -> Response:
    return ok({"schedules": await app.store.read(triggers.list_own, caller, schedules.SCHEDULES)})


@router.post("/schedules/{uuid}/pause")
async def pause_schedule(app: App, caller: InTurn, uuid: str) -> Response:
    return await _change(app, caller, "schedule", schedules.pause_schedule, uuid)


@router.post("/schedules/{uuid}/resume")
async def resume_schedule(app: App, caller: InTurn, uuid: str) -> Response:
    return await _change(app, caller, "schedule", schedules.resume_schedule, uuid)


@router.delete("/schedules/{uuid}")
async def cancel_schedule(app: App, caller: InTurn, uuid: str) -> Response:
    return await _change(app, caller, "schedule", schedules.cancel_schedule, uuid)


async def _change(app: App, caller: InTurn, noun: str, change: triggers.Change, uuid: str) -> Response:
    return ok({noun: await app.store.write(caller.workspace_id, triggers.change_own, caller, change, uuid)})
