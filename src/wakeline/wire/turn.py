"""The types of turn tools that the gateway and the agent's side both use."""

from typing import Any, Literal

from msgspec import Struct
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field


class Command(Struct, frozen=True):
    """How a tool appears under `wakeline turn`."""

    name: str
    """One word, or a group and a word, such as `schedule pause`."""
    prints: str | bool = True
    """The result's field to print, or true for all of it. False suits a script, whose stdout is its reply."""
    positional: tuple[str, ...] = ()
    """Optional arguments that are given by position, as the required ones are."""


class ToolDescription(Struct, frozen=True):
    """A turn tool, as `GET /api/v1/turn/tools` lists it."""

    name: str
    description: str
    input_schema: dict[str, Any]
    command: Command | None


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class NewQuestion(Body):
    text: str = Field(min_length=1, max_length=20_000, description="Markdown")
    options: list[str] = Field(min_length=1, max_length=10, description="The labels of the buttons")
    kind: Literal["question", "approval"] = Field("question", description="Only approvers may answer an approval")
    wait: bool = Field(True, description="Whether this turn waits for the answer. If not, the answer starts a turn")
    timeout_s: float = Field(600, gt=0, le=86_400, description="How long a turn waits before the question expires")
    other: str | None = Field(
        None, description="One of `options`. Whoever picks it writes an answer, given as `reason`"
    )


class Question(BaseModel):
    uuid: str
    status: Literal["open", "answered", "expired", "superseded"]
    answer: str | None = None
    """The label of the chosen option."""
    answered_by: str | None = None
    reason: str | None = None
    """What the person wrote with the answer."""


class NewCallback(Body):
    label: str = Field(min_length=1, max_length=200, description="What the call will mean")
    mode: Literal["one_shot", "standing"] = "one_shot"
    expires_at: AwareDatetime | None = None


class NewSchedule(Body):
    """Exactly one of `in_s`, `at`, `every_s` and `cron` says when."""

    prompt: str = Field(min_length=1, max_length=20_000, description="What the agent is told when it fires")
    in_s: float | None = Field(None, description="Once, after this many seconds")
    at: str | None = Field(
        None, description="Once, at this ISO 8601 time. Leave out the offset: it is then in `timezone`, on that date"
    )
    every_s: float | None = Field(None, description="Again and again, this many seconds apart")
    cron: str | None = Field(None, description="A five-field cron expression, in `timezone`")
    timezone: str | None = Field(
        None, description="An IANA zone, such as Asia/Tokyo. By default the sender's, the binding's or the workspace's"
    )
    check: str | None = Field(
        None,
        max_length=200,
        description="The name of a check that the daemon's operator has defined. The agent then wakes only if it prints"
        " something new",
    )


class ConversationFile(BaseModel):
    name: str
    content_type: str | None = None
    size: int | None = None


class ConversationEntry(BaseModel):
    uuid: str
    id: str
    author: str
    own: bool
    """The agent wrote it."""
    text: str
    time: str
    attachments: list[ConversationFile] = []
    full_text: str | None = None
    """`text` followed by the message's forwards, tables and other content. None if it has none."""
    reply_to_id: str | None = None
    cut: bool = False
    """The message is longer than shown. The tool `read_message` gives all of it."""


StepStatus = Literal["pending", "in_progress", "completed"]
MAX_PLAN_STEPS = 50


class ProgressStep(Body):
    text: str = Field(min_length=1, description="Plain text")
    status: StepStatus = "pending"
