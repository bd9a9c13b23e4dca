"""What an agent can do with a turn token."""

import asyncio
import io
import secrets
import time
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar
from urllib.parse import quote

import pydantic
import structlog

from wakeline.agent.client import Client, GatewayError, Params
from wakeline.agent.daemon.protocol import until_answered
from wakeline.errors import BadRequest, Refusal, describe_problems
from wakeline.wire.turn import (
    Body,
    ConversationEntry,
    Message,
    NewCallback,
    NewQuestion,
    NewReaction,
    NewSchedule,
    Question,
)

log = structlog.get_logger()

B = TypeVar("B", bound=Body)

_SHORTEST_POLL_INTERVAL_S = 1
_LONGEST_WAIT_S = 30


class Created(pydantic.BaseModel, extra="allow"):
    """Fields beyond those declared are the gateway's, as its API shows them."""

    uuid: str


class Callback(Created):
    url: str | None = None
    """Shown only when the callback is made. Whoever has it can wake this session."""


class Schedule(Created):
    pass


def _checked(body: type[B], **fields: Any) -> B:
    try:
        return body(**fields)
    except pydantic.ValidationError as error:
        raise BadRequest(describe_problems(error.errors())) from None


class Operations:
    """Each raises a `wakeline.errors.Refusal` if it is refused, or if the gateway does not answer."""

    def __init__(self, client: Client) -> None:
        self._client = client

    async def _call(
        self, method: str, path: str, body: Body | None = None, params: Params | None = None, **options: Any
    ) -> Any:
        json = body.model_dump(mode="json", exclude_none=True) if body else None
        return await self._client.request(method, f"/api/v1/turn/{path}", json=json, params=params, **options)

    async def conversation(self, *, limit: int | None = None, before: str | None = None) -> list[ConversationEntry]:
        """The latest messages, or those before the entry whose uuid is `before`. Oldest first."""
        data = await self._call("GET", "conversation", params={"limit": limit, "before": before})
        return [ConversationEntry(**entry) for entry in data["entries"]]

    async def send(self, text: str) -> str:
        """Sends a Markdown message ahead of the reply, and returns its uuid."""
        return Created(**await self._call("POST", "messages", _checked(Message, text=text))).uuid

    async def send_file(self, file: Path | str | bytes, *, name: str | None = None, comment: str | None = None) -> str:
        """Sends the file at a path, or bytes under `name`."""
        if not isinstance(file, bytes):
            name, file = name or Path(file).name, await asyncio.to_thread(Path(file).read_bytes)
        if not name:
            raise BadRequest("`name`: bytes need a file name")
        data = await self._call("POST", "files", params={"name": name, "comment": comment}, data=io.BytesIO(file))
        return Created(**data).uuid

    async def attachment(self, entry_uuid: str, index: int = 0) -> bytes:
        """A file of any message in the conversation. Those of this turn's own messages are in `files` already."""
        async with self._client.open("GET", f"/api/v1/turn/attachments/{_segment(entry_uuid)}/{index}") as response:
            return await response.read()

    async def react(self, key: str, *, entry_id: str | None = None) -> str:
        return Created(**await self._call("POST", "reactions", _checked(NewReaction, key=key, entry_id=entry_id))).uuid

    async def progress(self, text: str) -> None:
        """Shows what the agent is doing, in one message that is edited in place."""
        await self._call("POST", "progress", _checked(Message, text=text))

    async def ask(
        self,
        text: str,
        options: Sequence[str],
        *,
        kind: Literal["question", "approval"] = "question",
        wait: bool = True,
        timeout_s: float = 600,
    ) -> Question:
        """Shows buttons and waits for the answer. With `wait=False`, the answer starts a new turn instead."""
        body = _checked(NewQuestion, text=text, options=options, kind=kind, wait=wait, timeout_s=timeout_s)
        question = Question(**await self._call("POST", "questions", body))
        deadline = time.monotonic() + timeout_s + _LONGEST_WAIT_S
        while wait and question.status == "open":
            asked_at = time.monotonic()
            try:
                question = await self.question(question.uuid, wait_s=_LONGEST_WAIT_S)
            except GatewayError as error:
                # A person may take longer to answer than the gateway takes to restart.
                if not error.transient or time.monotonic() > deadline:
                    raise
            if question.status == "open":
                await asyncio.sleep(asked_at + _SHORTEST_POLL_INTERVAL_S - time.monotonic())
        return question

    async def question(self, uuid: str, *, wait_s: int = 0) -> Question:
        return Question(**await self._call("GET", f"questions/{_segment(uuid)}", params={"wait": wait_s}))

    async def approve(self, text: str, *, timeout_s: float = 600) -> bool:
        """Asks the binding's approvers. Anything but their Allow is a no, a failure to ask included."""
        try:
            question = await self.ask(text, ["Allow", "Deny"], kind="approval", timeout_s=timeout_s)
        except Refusal as error:
            log.warning("denied, because nobody could be asked", error=error.message)
            return False
        return question.status == "answered" and question.answer == "Allow"

    async def take_steering(self) -> list[str]:
        """Takes the session's waiting `/steer` messages into this turn. It waits out an outage of the gateway."""
        take = partial(self._call, "POST", "steering", params={"key": secrets.token_hex(8)})
        return list((await until_answered("steering", take))["prompts"])

    async def create_callback(
        self, label: str, *, mode: Literal["one_shot", "standing"] = "one_shot", expires_at: datetime | None = None
    ) -> Callback:
        """Makes a URL that wakes this session when it is called."""
        body = _checked(NewCallback, label=label, mode=mode, expires_at=expires_at)
        return Callback(**await self._call("POST", "callbacks", body))

    async def callbacks(self) -> list[Callback]:
        return [Callback(**callback) for callback in (await self._call("GET", "callbacks"))["callbacks"]]

    async def cancel_callback(self, uuid: str) -> None:
        await self._call("DELETE", f"callbacks/{_segment(uuid)}")

    async def schedule(
        self,
        prompt: str,
        *,
        in_s: float | None = None,
        at: datetime | str | None = None,
        every_s: float | None = None,
        cron: str | None = None,
        timezone: str = "UTC",
    ) -> Schedule:
        """Wakes this session with `prompt`. Give exactly one of `in_s`, `at`, `every_s` and `cron`."""
        at = at.isoformat() if isinstance(at, datetime) else at
        body = _checked(NewSchedule, prompt=prompt, in_s=in_s, at=at, every_s=every_s, cron=cron, timezone=timezone)
        return Schedule(**(await self._call("POST", "schedules", body))["schedule"])

    async def schedules(self) -> list[Schedule]:
        return [Schedule(**schedule) for schedule in (await self._call("GET", "schedules"))["schedules"]]

    async def pause_schedule(self, uuid: str) -> Schedule:
        return Schedule(**(await self._call("POST", f"schedules/{_segment(uuid)}/pause"))["schedule"])

    async def resume_schedule(self, uuid: str) -> Schedule:
        return Schedule(**(await self._call("POST", f"schedules/{_segment(uuid)}/resume"))["schedule"])

    async def cancel_schedule(self, uuid: str) -> None:
        await self._call("DELETE", f"schedules/{_segment(uuid)}")


def _segment(uuid: str) -> str:
    return quote(uuid.strip(), safe="")
