"""The turn tools from Python.

`Operations.tools` calls any tool of the gateway by name, so a new tool needs nothing here. The other methods are typed
shortcuts, some of which add work on this side, such as reading a file or polling for an answer.
"""

import asyncio
import io
import secrets
import time
from collections.abc import Callable, Coroutine, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

import msgspec
import pydantic

from wakeline.agent.client import Client, GatewayError
from wakeline.agent.retries import until_answered
from wakeline.common.logs import log
from wakeline.errors import BadRequest, Refusal
from wakeline.wire.turn import ConversationEntry, Question, ToolDescription

_SHORTEST_POLL_INTERVAL_S = 1
_LONGEST_WAIT_S = 30


class Created(pydantic.BaseModel, extra="allow"):
    """Every other field of the gateway's answer is an attribute too."""

    uuid: str


class Callback(Created):
    url: str | None = None
    """Shown only when the callback is made. Whoever has it can wake this session."""


class Schedule(Created):
    pass


class Tools:
    """Every tool as a method: `await turn.tools.send_message(text="Hello")`. A result is a dict, or a file's bytes."""

    def __init__(self, call: Callable[[str, dict[str, Any]], Coroutine[Any, Any, Any]]) -> None:
        self._call = call

    def __getattr__(self, name: str) -> Callable[..., Coroutine[Any, Any, Any]]:
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda **arguments: self._call(name, {key: it for key, it in arguments.items() if it is not None})


class Operations:
    """Each method raises a `wakeline.errors.Refusal` if the gateway refuses it or does not answer."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.on_draft: Callable[[str], None] | None = None
        """Receives what `draft` is given. None where replies do not stream."""

    @property
    def tools(self) -> Tools:
        return Tools(self._call_tool)

    async def list_tools(self) -> list[ToolDescription]:
        """The names, descriptions and arguments of all that `tools` can call."""
        listed = await self._client.request("GET", "/api/v1/turn/tools")
        return msgspec.convert(listed["tools"], list[ToolDescription])

    async def _call_tool(self, name: str, arguments: dict[str, Any]) -> Any:
        return await self._client.request("POST", f"/api/v1/turn/tools/{quote(name, safe='')}", json=arguments)

    async def _upload(self, name: str, content: bytes, comment: str | None) -> str:
        params = {"name": name, "comment": comment}
        sent = await self._client.request("POST", "/api/v1/turn/files", params=params, data=io.BytesIO(content))
        return Created(**sent).uuid

    async def conversation(self, *, limit: int | None = None, before: str | None = None) -> list[ConversationEntry]:
        """The latest messages, or those before the entry whose uuid is `before`. Oldest first."""
        page = await self.tools.read_conversation(limit=limit, before=before)
        return [ConversationEntry(**entry) for entry in page["entries"]]

    async def send(self, text: str) -> str:
        """Sends a Markdown message ahead of the reply, and returns its uuid."""
        return Created(**await self.tools.send_message(text=text)).uuid

    async def send_file(self, file: Path | str | bytes, *, name: str | None = None, comment: str | None = None) -> str:
        """Sends the file at a path, or bytes under `name`."""
        if not isinstance(file, bytes):
            name, file = name or Path(file).name, await asyncio.to_thread(Path(file).read_bytes)
        if not name:
            raise BadRequest("`name`: bytes need a file name")
        return await self._upload(name, file, comment)

    async def attachment(self, entry_uuid: str, index: int = 0) -> bytes:
        """A file of any message in the conversation. Those of this turn's own messages are in `files` already."""
        return bytes(await self.tools.read_attachment(entry_uuid=entry_uuid, index=index))

    async def react(self, key: str, *, entry_id: str | None = None) -> str:
        """Adds an emoji to a message, by default to the one being answered."""
        return Created(**await self.tools.react(key=key, entry_id=entry_id)).uuid

    def draft(self, text: str) -> None:
        """Shows `text` as the whole reply so far, until the reply takes its place. Empty text withdraws it.

        It returns at once, works from any thread, and raises nothing if the draft cannot be shown.
        """
        if not isinstance(text, str):
            raise TypeError(f"A draft must be a string, but is {type(text).__name__}")
        if self.on_draft:
            self.on_draft(text)

    async def progress(self, text: str) -> None:
        """Shows what the agent is doing, in one message that is edited in place."""
        await self.tools.report_progress(text=text)

    async def ask(
        self,
        text: str,
        options: Sequence[str],
        *,
        kind: Literal["question", "approval"] = "question",
        wait: bool = True,
        timeout_s: float = 600,
        other: str | None = None,
    ) -> Question:
        """Shows buttons and waits for the answer. With `wait=False`, the answer starts a new turn instead.

        Whoever picks the option `other` is asked to write an answer, which becomes `reason`.
        """
        labels = options if isinstance(options, str) else list(options)
        asked = await self.tools.create_question(
            text=text, options=labels, kind=kind, wait=wait, timeout_s=timeout_s, other=other
        )
        return await self.answer_to(Question(**asked), timeout_s) if wait else Question(**asked)

    async def answer_to(self, question: Question, timeout_s: float) -> Question:
        """Waits until a question that was asked with this `timeout_s` is no longer open."""
        deadline = time.monotonic() + timeout_s + _LONGEST_WAIT_S
        while question.status == "open":
            asked_at = time.monotonic()
            try:
                question = await self.question(question.uuid, wait_s=_LONGEST_WAIT_S)
            except GatewayError as error:
                # The question stays open while the gateway restarts, so an outage does not end the wait.
                if not error.transient or time.monotonic() > deadline:
                    raise
            if question.status == "open":
                await asyncio.sleep(asked_at + _SHORTEST_POLL_INTERVAL_S - time.monotonic())
        return question

    async def question(self, uuid: str, *, wait_s: int = 0) -> Question:
        """A question that was asked before. Waits up to `wait_s` seconds, at most 30, while it is open."""
        return Question(**await self.tools.get_question(uuid=uuid, wait=wait_s))

    async def approve(self, text: str, *, timeout_s: float = 600) -> bool:
        """Asks the binding's approvers. True only if one presses Allow; a timeout or a failure to ask is False."""
        try:
            question = await self.ask(text, ["Allow", "Deny"], kind="approval", timeout_s=timeout_s)
        except Refusal as error:
            log.warning("denied, because nobody could be asked", error=error.message)
            return False
        return question.status == "answered" and question.answer == "Allow"

    async def take_steering(self) -> list[str]:
        """Takes the session's waiting `/steer` messages into this turn. It waits out an outage of the gateway."""
        return list((await self._take_waiting_messages(secrets.token_hex(8)))["prompts"])

    async def _take_waiting_messages(self, key: str, **options: bool) -> Any:
        return await until_answered("steering", partial(self.tools.take_steering, key=key, **options))

    async def create_callback(
        self, label: str, *, mode: Literal["one_shot", "standing"] = "one_shot", expires_at: datetime | None = None
    ) -> Callback:
        """Makes a URL that wakes this session when it is called."""
        return Callback(**await self.tools.create_callback(label=label, mode=mode, expires_at=expires_at))

    async def callbacks(self) -> list[Callback]:
        return [Callback(**callback) for callback in (await self.tools.list_callbacks())["callbacks"]]

    async def cancel_callback(self, uuid: str) -> None:
        await self.tools.cancel_callback(uuid=uuid)

    async def schedule(
        self,
        prompt: str,
        *,
        in_s: float | None = None,
        at: datetime | str | None = None,
        every_s: float | None = None,
        cron: str | None = None,
        timezone: str | None = None,
    ) -> Schedule:
        """Wakes this session with `prompt`. Give exactly one of `in_s`, `at`, `every_s` and `cron`."""
        at = at.isoformat() if isinstance(at, datetime) else at
        when = {"in_s": in_s, "at": at, "every_s": every_s, "cron": cron, "timezone": timezone}
        return Schedule(**(await self.tools.create_schedule(prompt=prompt, **when))["schedule"])

    async def schedules(self) -> list[Schedule]:
        return [Schedule(**schedule) for schedule in (await self.tools.list_schedules())["schedules"]]

    async def pause_schedule(self, uuid: str) -> Schedule:
        return Schedule(**(await self.tools.pause_schedule(uuid=uuid))["schedule"])

    async def resume_schedule(self, uuid: str) -> Schedule:
        return Schedule(**(await self.tools.resume_schedule(uuid=uuid))["schedule"])

    async def cancel_schedule(self, uuid: str) -> None:
        await self.tools.cancel_schedule(uuid=uuid)
