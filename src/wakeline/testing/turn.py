"""A turn for testing a handler without a gateway."""

import uuid
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from wakeline.agent import ConversationEntry, GatewayError, Handler, LocalFile, Question, Turn
from wakeline.agent.client import Client
from wakeline.agent.runner import reply_text
from wakeline.agent.runners.handler import HandlerRunner
from wakeline.pipeline.tools.attachments import OpenedFile
from wakeline.pipeline.tools.catalogue import describe_tools, find_tool
from wakeline.pipeline.tools.declaration import NoResult, TurnTool
from wakeline.wire import json
from wakeline.wire.daemon import ADDRESSED, Claimed, TurnState
from wakeline.wire.turn import NewCallback, NewQuestion, NewSchedule, ToolDescription

_URL = "http://wakeline.invalid"


@dataclass(frozen=True)
class SentFile:
    name: str
    content: bytes
    comment: str | None


class FakeTurn(Turn):
    """Records what a handler does.

    `answers` are the buttons that people press, in order; when they run out, questions expire. `events` are CloudEvents
    that take the place of the message `text`.

    Every tool call is checked against the tool's declaration and recorded in `calls`. `results` holds, by a tool's
    name, what it returns. Messages, files, reactions, questions, callbacks and schedules are simulated and need none.
    """

    def __init__(
        self,
        text: str = "",
        *,
        answers: Iterable[str] = (),
        history: Sequence[ConversationEntry] = (),
        files: Sequence[LocalFile] = (),
        events: Sequence[Mapping[str, Any]] = (),
        results: Mapping[str, Any] | None = None,
    ) -> None:
        entry = {"id": "m1", "text": text, "author": {"id": "u1", "name": "Tester", "trusted": True}}
        message = {"type": ADDRESSED, "data": {"channel": {"id": "c1", "kind": "im_dm"}, "entry": entry}}
        claimed = Claimed(
            turn=TurnState(uuid=str(uuid.uuid4()), status="running", attempt=1),
            events=[dict(event) for event in events or [message]],
            prompt=text,
            turn_token="fake",
        )
        super().__init__(Client(_URL, claimed.turn_token), claimed, session_id="fake-session")
        self.files = list(files)
        self.calls: list[tuple[str, dict[str, Any]]] = []
        self.sent: list[str] = []
        self.sent_files: list[SentFile] = []
        self.reactions: list[str] = []
        self.progress_shown: list[str] = []
        self.drafts: list[str] = []
        """Each text that the reply had while it was written."""
        self.on_draft = self.drafts.append
        self.asked: list[NewQuestion] = []
        self.open_callbacks: dict[str, NewCallback] = {}
        self.open_schedules: dict[str, NewSchedule] = {}
        self.paused_schedules: set[str] = set()
        self._results = {name: _checked_result(find_tool(name), it) for name, it in (results or {}).items()}
        self._answers = iter(answers)
        self._history = list(history)
        self._questions: dict[str, Question] = {}
        self._steering: list[str] = []

    async def run(self, handler: Handler) -> str | None:
        """Calls the handler as the daemon would, and returns the reply that would be sent."""
        return reply_text(await HandlerRunner(handler).run(self))

    def steer(self, text: str) -> None:
        """As if someone had written `/steer text`."""
        self._steering.append(text)
        self.steered.set()

    async def list_tools(self) -> list[ToolDescription]:
        return describe_tools()

    async def _call_tool(self, name: str, arguments: dict[str, Any]) -> Any:
        tool = find_tool(name)
        parsed = tool.parse(json.parse(json.encode(arguments)))
        self.calls.append((name, arguments))
        return self._results[name] if name in self._results else await self._simulate(tool, parsed)

    async def _upload(self, name: str, content: bytes, comment: str | None) -> str:
        sent = await self.tools.send_file(name=name, base64=b64encode(content).decode(), comment=comment)
        return str(sent["uuid"])

    async def _simulate(self, tool: TurnTool, given: Any) -> Any:
        new_uuid = str(uuid.uuid4())
        match tool.name:
            case "read_conversation":
                uuids = [entry.uuid for entry in self._history]
                earlier = self._history[: uuids.index(given.before) if given.before else None]
                return {"entries": [entry.model_dump() for entry in earlier[-given.limit :]]}
            case "read_message" if found := [it for it in self._history if given.entry_uuid in (it.uuid, it.id)]:
                shown = found[0].model_dump(include={"uuid", "author", "attachments"})
                return shown | {"text": (found[0].full_text or found[0].text)[given.offset :], "next_offset": None}
            case "read_attachment":
                return self.files[given.index].path.read_bytes()
            case "send_message":
                self.sent.append(given.text)
                return {"uuid": new_uuid}
            case "send_file":
                self.sent_files.append(SentFile(given.name, given.content(), given.comment or None))
                return {"uuid": new_uuid}
            case "react":
                self.reactions.append(given.key)
                return {"uuid": new_uuid}
            case "report_progress":
                self.progress_shown.append(given.text)
            case "create_question" | "ask_question":
                self._questions[new_uuid] = self._answer(new_uuid, given)
                return self._questions[new_uuid].model_dump()
            case "get_question" | "wait_for_answer":
                return self._questions[_known(given.uuid, self._questions)].model_dump()
            case "take_steering":
                prompts, self._steering = self._steering, []
                return {"prompts": prompts, "events": []}
            case "create_callback":
                self.open_callbacks[new_uuid] = given
                return {"uuid": new_uuid, "url": f"{_URL}/webhooks/v1/event-callbacks/wh_{new_uuid}"}
            case "list_callbacks":
                return {"callbacks": [{"uuid": key, **made.model_dump()} for key, made in self.open_callbacks.items()]}
            case "cancel_callback":
                key = _known(given.uuid, self.open_callbacks)
                return {"callback": {"uuid": key, **self.open_callbacks.pop(key).model_dump()}}
            case "create_schedule":
                if sum(when is not None for when in (given.in_s, given.at, given.every_s, given.cron)) != 1:
                    raise GatewayError(400, "BAD_REQUEST", "Give exactly one of in_s, at, every_s and cron")
                self.open_schedules[new_uuid] = given
                return {"schedule": self._schedule(new_uuid)}
            case "list_schedules":
                return {"schedules": [self._schedule(key) for key in self.open_schedules]}
            case "pause_schedule" | "resume_schedule":
                key = _known(given.uuid, self.open_schedules)
                (self.paused_schedules.add if tool.name == "pause_schedule" else self.paused_schedules.discard)(key)
                return {"schedule": self._schedule(key)}
            case "cancel_schedule":
                key = _known(given.uuid, self.open_schedules)
                return {"schedule": {"uuid": key, **self.open_schedules.pop(key).model_dump()}}
            case _ if tool.result is not NoResult:
                raise AssertionError(f"Say what the tool returns: FakeTurn(results={{{tool.name!r}: ...}})")
        return {}

    def _answer(self, question_uuid: str, question: NewQuestion) -> Question:
        self.asked.append(question)
        if not question.wait:
            return Question(uuid=question_uuid, status="open")
        answer = next(self._answers, None)
        if answer is None:
            return Question(uuid=question_uuid, status="expired")
        if answer not in question.options:
            raise AssertionError(f"The answer {answer!r} is not among the options {question.options}")
        return Question(uuid=question_uuid, status="answered", answer=answer, answered_by="Tester")

    def _schedule(self, schedule_uuid: str) -> dict[str, Any]:
        return {"uuid": schedule_uuid, **self.open_schedules[schedule_uuid].model_dump()}


def _known(given_uuid: str, made: Mapping[str, object]) -> str:
    if (key := given_uuid.strip()) not in made:
        raise GatewayError(404, "NOT_FOUND", f"Not found: {key}")
    return key


def _checked_result(tool: TurnTool, result: Any) -> Any:
    """Raises `msgspec.ValidationError` for a result that the real tool could not return."""
    return (
        msgspec.convert(result, bytes)
        if tool.result is OpenedFile
        else msgspec.to_builtins(msgspec.convert(result, tool.result))
    )
