"""A turn for testing a handler without a gateway."""

import io
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from wakeline.agent import ConversationEntry, GatewayError, Handler, LocalFile, Question, Turn
from wakeline.agent.client import Client, Params
from wakeline.agent.runners.handler import HandlerRunner
from wakeline.agent.runners.runner import reply_text
from wakeline.wire.daemon import ADDRESSED, Claimed, TurnState
from wakeline.wire.turn import Body, Message, NewCallback, NewQuestion, NewReaction, NewSchedule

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
    """

    def __init__(
        self,
        text: str = "",
        *,
        answers: Iterable[str] = (),
        history: Sequence[ConversationEntry] = (),
        files: Sequence[LocalFile] = (),
        events: Sequence[Mapping[str, Any]] = (),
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
        self.sent: list[str] = []
        self.sent_files: list[SentFile] = []
        self.reactions: list[str] = []
        self.progress_shown: list[str] = []
        self.asked: list[NewQuestion] = []
        self.open_callbacks: dict[str, NewCallback] = {}
        self.open_schedules: dict[str, NewSchedule] = {}
        self.paused_schedules: set[str] = set()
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

    async def attachment(self, entry_uuid: str, index: int = 0) -> bytes:
        """One of `files`, whatever the entry."""
        return self.files[index].path.read_bytes()

    async def _call(
        self, method: str, path: str, body: Body | None = None, params: Params | None = None, **options: Any
    ) -> Any:
        new_uuid, query = str(uuid.uuid4()), params or {}
        match method, path.split("/"), body:
            case _, ["conversation"], _:
                uuids = [entry.uuid for entry in self._history]
                earlier = self._history[: uuids.index(str(query["before"])) if query["before"] else None]
                return {"entries": [entry.model_dump() for entry in earlier[-int(query["limit"] or 50) :]]}
            case _, ["messages"], Message(text=text):
                self.sent.append(text)
            case _, ["progress"], Message(text=text):
                self.progress_shown.append(text)
            case _, ["files"], _:
                content: io.BytesIO = options["data"]
                comment = str(query["comment"]) if query["comment"] else None
                self.sent_files.append(SentFile(str(query["name"]), content.getvalue(), comment))
            case _, _, NewReaction(key=key):
                self.reactions.append(key)
            case _, _, NewQuestion() as question:
                self._questions[new_uuid] = self._answer(new_uuid, question)
                return self._questions[new_uuid].model_dump()
            case _, ["questions", known], _ if known in self._questions:
                return self._questions[known].model_dump()
            case _, ["steering"], _:
                prompts, self._steering = self._steering, []
                return {"prompts": prompts}
            case _, _, NewCallback() as callback:
                self.open_callbacks[new_uuid] = callback
                return {"uuid": new_uuid, "url": f"{_URL}/webhooks/v1/event-callbacks/wh_{new_uuid}"}
            case "GET", ["callbacks"], _:
                return {"callbacks": [{"uuid": key, **made.model_dump()} for key, made in self.open_callbacks.items()]}
            case "DELETE", ["callbacks", known], _ if known in self.open_callbacks:
                del self.open_callbacks[known]
            case _, _, NewSchedule() as schedule:
                if sum(when is not None for when in (schedule.in_s, schedule.at, schedule.every_s, schedule.cron)) != 1:
                    raise GatewayError(400, "BAD_REQUEST", "Give exactly one of in_s, at, every_s and cron")
                self.open_schedules[new_uuid] = schedule
                return {"schedule": self._schedule(new_uuid)}
            case "GET", ["schedules"], _:
                return {"schedules": [self._schedule(key) for key in self.open_schedules]}
            case "POST", ["schedules", known, change], _ if known in self.open_schedules:
                (self.paused_schedules.add if change == "pause" else self.paused_schedules.discard)(known)
                return {"schedule": self._schedule(known)}
            case "DELETE", ["schedules", known], _ if known in self.open_schedules:
                del self.open_schedules[known]
            case _:
                raise GatewayError(404, "NOT_FOUND", f"Not found: {path}")
        return {"uuid": new_uuid}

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
