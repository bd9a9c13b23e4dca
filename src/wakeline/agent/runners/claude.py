"""The runner for Claude Code, through claude-agent-sdk."""

import asyncio
import contextlib
import os
import shutil
import time
import uuid
from collections import deque
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

import claude_agent_sdk as sdk

from wakeline.agent.runner import RunnerUnavailable, TurnFailed
from wakeline.agent.runners import claude_requests
from wakeline.agent.runners.activity import PlanStep
from wakeline.agent.runners.coding import CodingRunner
from wakeline.agent.runners.coding_turn import CodingTurn
from wakeline.agent.runners.permissions import MCP_SERVER, Permissions, Verdict
from wakeline.agent.runners.pool import Limits
from wakeline.agent.runners.program import (
    MCP_START_S,
    REFUSING_STATUSES,
    TOOL_TIMEOUT_S,
    ConversationGone,
    Launch,
    Program,
    RequestRefused,
)
from wakeline.errors import BadRequest
from wakeline.wire import json

_MAX_MESSAGE_BYTES = 64 << 20
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_LOGIN = "Claude Code is not logged in. On the daemon's machine, run `wakeline login claude` or set ANTHROPIC_API_KEY"
_USER_FILES = ("CLAUDE.md", "settings.json", ".credentials.json")
_PROJECT_FILES = (
    "CLAUDE.md",
    "CLAUDE.local.md",
    ".mcp.json",
    ".claude/CLAUDE.md",
    ".claude/settings.json",
    ".claude/settings.local.json",
)


class ClaudeRunner(CodingRunner):
    def __init__(self, permissions: Permissions, limits: Limits, model: str | None) -> None:
        super().__init__(permissions, limits)
        self._model = model
        executable = shutil.which(Path(sdk.__file__).parent / "_bundled" / "claude") or shutil.which("claude")
        if not executable:
            raise BadRequest("Claude Code is not installed. Run: npm install -g @anthropic-ai/claude-code")
        self._executable = str(executable)
        self.login_command = (self._executable, "auth", "login")

    def launch(self, launch: Launch) -> Program:
        return _ClaudeCode(launch, self._executable, launch.setup.chosen_model or self._model, self._permissions)


class _ClaudeCode(Program):
    can_steer = True
    surveys_directory_at_start = True  # It reads the project's rules and its own memory files.

    def __init__(self, launch: Launch, executable: str, model: str | None, permissions: Permissions) -> None:
        super().__init__(launch)
        self._model = model
        self._stderr: deque[str] = deque(maxlen=10)
        self._client = sdk.ClaudeSDKClient(self._options(executable, model, permissions))
        self._reader: asyncio.Task[None] | None = None
        self._messages: asyncio.Queue[sdk.Message | Exception] = asyncio.Queue()
        self._unanswered: set[str] = set()
        self._error: str | None = None
        self._quota_resets_at: int | None = None
        self._tasks: dict[str, PlanStep] = {}
        self._mode = "default"
        self._streamed = [0, 0]
        """The input and output tokens since the last result, which an attempt that is cut short would not report."""

    def _options(self, executable: str, model: str | None, permissions: Permissions) -> sdk.ClaudeAgentOptions:
        # The MCP config holds the token. It is a file, since the SDK puts any other form on the command line.
        servers = self.scratch / "mcp.json"
        headers = {"Authorization": f"Bearer {self.token}"}
        server = {"type": "http", "url": self.mcp_url, "headers": headers, "timeout": TOOL_TIMEOUT_S * 1000}
        servers.write_bytes(json.encode({"mcpServers": {MCP_SERVER: server}}))
        return sdk.ClaudeAgentOptions(
            cli_path=self.launcher([executable]),
            cwd=self.setup.directory,
            env={
                **self.variables,
                # Nothing may run on after the turn, so a background task's result would be lost.
                "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
                # The conversation is saved before each result, since the process may be killed while it is idle.
                "CLAUDE_CODE_EAGER_FLUSH": "1",
            },
            model=model,
            resume=self.resume,
            system_prompt={"type": "preset", "preset": "claude_code"},
            # Otherwise an `@/path` in someone's message would make Claude Code read that file.
            verbatim_prompts=True,
            include_partial_messages=True,
            mcp_servers=servers,
            permission_mode="default",
            # Otherwise, while it plans, a classifier would approve commands in the approvers' place.
            settings='{"useAutoModeDuringPlan": false}',
            can_use_tool=self._can_use_tool,
            # Rules such as `Bash(git status:*)` are Claude Code's to match; plain names are matched by `Permissions`.
            allowed_tools=[rule for rule in permissions.allowed_tools if "(" in rule],
            # These tools act between turns. Wakeline's own tools replace them.
            disallowed_tools=["ScheduleWakeup", "CronCreate"],
            add_dirs=[self.attachments],
            max_buffer_size=_MAX_MESSAGE_BYTES,
            stderr=self._stderr.append,
        )

    def settings_files(self) -> Iterator[Path]:
        home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
        yield from (home / name for name in _USER_FILES)
        yield from self.setup.in_directory_and_parents(_PROJECT_FILES)

    async def start(self) -> None:
        with self._translated_errors():
            await self._client.connect()
            self._reader = asyncio.create_task(self._read())
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(MCP_START_S):
                    while "pending" in (statuses := await self._mcp_statuses()).values():  # noqa: ASYNC110
                        await asyncio.sleep(0.02)
                if not self.coding_turn and statuses.get(MCP_SERVER) == "failed":
                    raise TurnFailed("Claude Code could not list Wakeline's tools")

    async def open_conversation(self, coding_turn: CodingTurn) -> None:
        # Claude Code saves its running cost only as it exits, so after a kill it resumes from an older total.
        if self.resume and (total := await self._total_cost()) is not None:
            coding_turn.earlier_cost_usd = total
        if self.resumes_after_model_reset and not self._model:
            await self._restore_default_model()

    async def _restore_default_model(self) -> None:
        """Given no name, Claude Code would take the account's default and pass over its own settings."""
        try:
            settings = await self._control_request("get_settings")
            await self._client.set_model(os.environ.get("ANTHROPIC_MODEL") or settings["effective"].get("model"))
        except Exception as error:  # The SDK raises no narrower class for these requests.
            raise TurnFailed(f"Claude Code could not go back to its default model: {error}") from None

    async def _total_cost(self) -> float | None:
        with contextlib.suppress(Exception):
            return float((await self._control_request("get_usage", skip_behaviors=True))["session"]["total_cost_usd"])
        return None

    async def _control_request(self, subtype: str, **fields: object) -> Any:
        """For the requests that the SDK has no method for."""
        assert self._client._query
        return await self._client._query._send_control_request({"subtype": subtype, **fields}, timeout=5)

    async def collect_usage(self, coding_turn: CodingTurn) -> None:
        if any(self._streamed):
            coding_turn.add_usage(*self._streamed)
            if total := await self._total_cost():
                coding_turn.set_conversation_cost(total)

    async def _mcp_statuses(self) -> dict[str, str]:
        return {server["name"]: server["status"] for server in (await self._client.get_mcp_status())["mcpServers"]}

    async def disconnect(self) -> None:
        if self._reader:
            self._reader.cancel()
        await self._client.disconnect()

    @contextlib.contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except sdk.ClaudeSDKError as error:
            problem = " ".join([str(error), *self._stderr])
            if self.resume and "No conversation found" in problem:
                raise ConversationGone from None
            raise TurnFailed(f"Claude Code failed: {problem}") from None

    async def _can_use_tool(
        self, tool: str, tool_input: dict[str, Any], context: sdk.ToolPermissionContext
    ) -> sdk.PermissionResult:
        if not self.coding_turn:
            return sdk.PermissionResultDeny(message=Verdict(False).refusal)
        return await claude_requests.decide(self.coding_turn, tool, tool_input, context)

    async def _read(self) -> None:
        ending: Exception = TurnFailed("Claude Code ended without an answer")
        try:
            async for message in self._client.receive_messages():
                if self.coding_turn:
                    self._messages.put_nowait(message)
                elif isinstance(message, sdk.StreamEvent | sdk.AssistantMessage):
                    self.acted_without_turn()
        except Exception as error:
            ending = error
        self._messages.put_nowait(ending)

    async def ask(self, coding_turn: CodingTurn, prompt: str) -> None:
        with self._translated_errors():
            # `acceptEdits` is never set: the gateway allows each edit, so that a change of mode binds at once.
            if coding_turn.is_planning != (self._mode == "plan"):
                await self._client.set_permission_mode("plan" if coding_turn.is_planning else "default")
            await self._send(prompt)
            while self._unanswered:
                message = await self._messages.get()
                if isinstance(message, Exception):
                    raise message
                self._observe(coding_turn, message)
                if isinstance(message, sdk.ResultMessage):
                    coding_turn.add_answer(self._reply(coding_turn, message))
                    # A steering message that missed this result gets one of its own.
                    self._unanswered -= set(message.user_message_uuids or self._unanswered)

    async def steer(self, prompt: str) -> bool:
        if not self._unanswered:
            return False
        await self._send(prompt)
        return True

    async def _send(self, prompt: str) -> None:
        message_uuid = str(uuid.uuid4())
        self._unanswered.add(message_uuid)
        blocks: list[dict[str, Any]] = []
        if self.coding_turn:
            with self.coding_turn.new_images() as images:
                for image in images:
                    source = {"type": "base64", "media_type": image.media_type, "data": image.as_base64()}
                    blocks.append({"type": "image", "source": source})

        async def messages() -> AsyncIterator[dict[str, Any]]:
            content = {"role": "user", "content": [*blocks, {"type": "text", "text": prompt}] if blocks else prompt}
            yield {"type": "user", "uuid": message_uuid, "message": content, "parent_tool_use_id": None}

        await self._client.query(messages())

    def _observe(self, coding_turn: CodingTurn, message: sdk.Message) -> None:
        match message:
            case sdk.SystemMessage(subtype="init"):
                coding_turn.set_conversation(message.data["session_id"])
                self._mode = message.data.get("permissionMode", self._mode)
                servers = {server["name"]: server["status"] for server in message.data.get("mcp_servers", ())}
                if servers.get(MCP_SERVER) in ("failed", "needs-auth"):
                    self.reusable = False  # A new process would try again to list Wakeline's tools.
            case sdk.SystemMessage(subtype="status", data={"permissionMode": str(mode)}):
                self._mode = mode
            case sdk.SystemMessage(subtype="api_retry") if message.data.get("error_status") == 401:
                # Claude Code would retry for minutes. One 401 may be an expired token, but a second means a bad login.
                if self._error == "authentication_failed":
                    raise RunnerUnavailable(_LOGIN)
                self._error = "authentication_failed"
            case sdk.RateLimitEvent(rate_limit_info=limit) if limit.status == "rejected":
                self._quota_resets_at = limit.resets_at
            case sdk.StreamEvent(parent_tool_use_id=None):
                _observe_stream(coding_turn, message.event)
                match message.event:
                    case {"type": "message_start", "message": {"usage": dict(usage)}}:
                        self._streamed[0] += _input_tokens(usage)
                    case {"type": "message_delta", "usage": {"output_tokens": int(tokens)}}:
                        self._streamed[1] += tokens
            case sdk.AssistantMessage():
                self._error = message.error
                for block in message.content:
                    if isinstance(block, sdk.ToolUseBlock):
                        coding_turn.tool_called(block.name, block.input)
                        if not message.parent_tool_use_id:
                            self._observe_plan(coding_turn, block.name, block.input)
            case sdk.UserMessage(tool_use_result={"task": {"id": str(task_id), "subject": str(subject)}}):
                # A task that `TaskCreate` adds to the plan gets its id only in the tool's result.
                self._tasks.setdefault(task_id, PlanStep(subject, "pending"))
                coding_turn.activity.plan_changed(list(self._tasks.values()))

    def _observe_plan(self, coding_turn: CodingTurn, tool: str, tool_input: dict[str, Any]) -> None:
        match tool, tool_input:
            case "TodoWrite", {"todos": list(todos)}:
                steps = (PlanStep.of(todo.get("content"), todo.get("status")) for todo in todos if type(todo) is dict)
                coding_turn.activity.plan_changed(list(steps))
            case "TaskUpdate", {"taskId": str(task_id)} if task := self._tasks.get(task_id):
                status = tool_input.get("status", task.status)
                self._tasks[task_id] = PlanStep.of(tool_input.get("subject", task.text), status)
                if status == "deleted":
                    del self._tasks[task_id]
                coding_turn.activity.plan_changed(list(self._tasks.values()))

    def _reply(self, coding_turn: CodingTurn, result: sdk.ResultMessage) -> str:
        usage, streamed, self._streamed = result.usage or {}, self._streamed, [0, 0]
        # The result of a failure may count nothing.
        coding_turn.add_usage(_input_tokens(usage) or streamed[0], usage.get("output_tokens") or streamed[1])
        if result.total_cost_usd:
            coding_turn.set_conversation_cost(result.total_cost_usd)
        if not result.is_error:
            return result.result or ""
        problem = result.result or " ".join(result.errors or [result.subtype])
        if self._error == "authentication_failed":
            raise RunnerUnavailable(f"{_LOGIN} ({problem})")
        if self._error in ("billing_error", "rate_limit"):
            wait_s = max(self._quota_resets_at - time.time(), 1) if self._quota_resets_at else None
            raise RunnerUnavailable(f"Claude's quota is spent: {problem}", retry_in_s=wait_s)
        if result.api_error_status in REFUSING_STATUSES or self._error == "invalid_request":
            raise RequestRefused(f"Claude Code failed: {problem}")
        raise sdk.ClaudeSDKError(problem)


def _input_tokens(usage: dict[str, Any]) -> int:
    return sum(usage.get(name) or 0 for name in _INPUT_TOKENS)


def _observe_stream(coding_turn: CodingTurn, event: dict[str, Any]) -> None:
    match event:
        case {"type": "message_start"}:
            coding_turn.start_message()
        case {"type": "content_block_start", "content_block": {"type": "tool_use"}}:
            coding_turn.start_tool_call()
        case {"type": "content_block_delta", "delta": {"type": "text_delta", "text": str(text)}}:
            coding_turn.add_text(text)
