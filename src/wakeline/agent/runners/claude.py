"""The runner for Claude Code, through claude-agent-sdk."""

import contextlib
import os
import shlex
import shutil
import signal
import time
import uuid
from collections import deque
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import claude_agent_sdk as sdk

from wakeline.agent.daemon.processes import supervised
from wakeline.agent.runner import RunnerUnavailable, TurnFailed
from wakeline.agent.runners.coding import (
    TOOL_TIMEOUT_S,
    CodingRunner,
    CodingTurn,
    Conversation,
    ConversationGone,
    joined,
)
from wakeline.agent.runners.permissions import MCP_SERVER, Permissions
from wakeline.errors import BadRequest
from wakeline.wire import json

_MAX_MESSAGE_BYTES = 64 << 20
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_LOGIN = "Claude Code is not logged in. On the daemon's machine, run `claude auth login` or set ANTHROPIC_API_KEY"


class ClaudeRunner(CodingRunner):
    def __init__(self, permissions: Permissions, model: str | None) -> None:
        super().__init__(permissions)
        self._model = model
        program = shutil.which(Path(sdk.__file__).parent / "_bundled" / "claude") or shutil.which("claude")
        if not program:
            raise BadRequest("Claude Code is not installed. Run: npm install -g @anthropic-ai/claude-code")
        self._program = str(program)

    @contextlib.asynccontextmanager
    async def open(self, coding_turn: CodingTurn, resume: str | None) -> AsyncIterator[Conversation]:
        stderr: deque[str] = deque(maxlen=10)
        client = sdk.ClaudeSDKClient(self._options(coding_turn, resume, stderr))
        try:
            await client.connect()
            yield _ClaudeConversation(client, coding_turn)
        except sdk.ClaudeSDKError as error:
            problem = " ".join([str(error), *stderr])
            if resume and "No conversation found" in problem:
                raise ConversationGone from None
            raise TurnFailed(f"Claude Code failed: {problem}") from None
        except BaseException:
            # Claude Code is stopped at once, since the SDK would let it work on for five seconds.
            with contextlib.suppress(OSError, ValueError):
                os.kill(int((coding_turn.scratch / "pid").read_text()), signal.SIGTERM)
            raise
        finally:
            await client.disconnect()
            (coding_turn.scratch / "pid").unlink(missing_ok=True)

    def _options(self, coding_turn: CodingTurn, resume: str | None, stderr: deque[str]) -> sdk.ClaudeAgentOptions:
        async def can_use_tool(tool: str, tool_input: dict[str, Any], _: object) -> sdk.PermissionResult:
            if await coding_turn.may_use(tool, tool_input):
                return sdk.PermissionResultAllow()
            return sdk.PermissionResultDeny(message="This was not approved. Do not try to get around that.")

        # The SDK takes only an executable's path, so a script wraps the supervised command.
        launcher, pid = coding_turn.scratch / "claude", shlex.quote(str(coding_turn.scratch / "pid"))
        launcher.write_text(f'#!/bin/sh\necho $$ > {pid}\nexec {shlex.join(supervised([self._program]))} "$@"\n')
        launcher.chmod(0o700)
        # The MCP config holds the turn token. It is a file, since the SDK puts any other form on the command line.
        servers = coding_turn.scratch / "mcp.json"
        headers = {"Authorization": f"Bearer {coding_turn.turn.token}"}
        server = {"type": "http", "url": coding_turn.mcp_url, "headers": headers, "timeout": TOOL_TIMEOUT_S * 1000}
        servers.write_bytes(json.encode({"mcpServers": {MCP_SERVER: server}}))
        return sdk.ClaudeAgentOptions(
            cli_path=launcher,
            cwd=coding_turn.turn.directory,
            # Claude Code exits with the turn, so a background task's result would be lost.
            env={**coding_turn.variables, "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"},
            model=self._model,
            resume=resume,
            system_prompt={"type": "preset", "preset": "claude_code"},
            # Otherwise an `@/path` in someone's message would make Claude Code read that file.
            verbatim_prompts=True,
            mcp_servers=servers,
            permission_mode="default",
            can_use_tool=can_use_tool,
            # Rules such as `Bash(git status:*)` are Claude Code's to match; plain names are matched by `may_use`.
            allowed_tools=[rule for rule in coding_turn.permissions.allowed_tools if "(" in rule],
            # These tools need a terminal or a long-lived process. Wakeline's own tools replace them.
            disallowed_tools=["AskUserQuestion", "ScheduleWakeup", "CronCreate"],
            add_dirs=list({file.path.parent for file in coding_turn.turn.files}),
            max_buffer_size=_MAX_MESSAGE_BYTES,
            stderr=stderr.append,
        )


class _ClaudeConversation(Conversation):
    can_steer = True

    def __init__(self, client: sdk.ClaudeSDKClient, coding_turn: CodingTurn) -> None:
        self._client = client
        self._coding_turn = coding_turn
        self._unanswered: set[str] = set()
        self._error: str | None = None
        self._quota_resets_at: int | None = None

    async def ask(self, prompt: str) -> str:
        await self._send(prompt)
        replies = []
        async for message in self._client.receive_messages():
            self._observe(message)
            if isinstance(message, sdk.ResultMessage):
                replies.append(self._reply(message))
                # A steering message that missed this result gets one of its own.
                self._unanswered -= set(message.user_message_uuids or self._unanswered)
                if not self._unanswered:
                    return joined(replies)
        raise TurnFailed("Claude Code ended without an answer")

    async def steer(self, prompt: str) -> bool:
        if not self._unanswered:
            return False
        await self._send(prompt)
        return True

    async def _send(self, prompt: str) -> None:
        message_uuid = str(uuid.uuid4())
        self._unanswered.add(message_uuid)

        async def messages() -> AsyncIterator[dict[str, Any]]:
            content = {"role": "user", "content": prompt}
            yield {"type": "user", "uuid": message_uuid, "message": content, "parent_tool_use_id": None}

        await self._client.query(messages())

    def _observe(self, message: sdk.Message) -> None:
        match message:
            case sdk.SystemMessage(subtype="init"):
                self._coding_turn.set_conversation(message.data["session_id"])
            case sdk.SystemMessage(subtype="api_retry") if message.data.get("error_status") == 401:
                # Claude Code would retry for minutes. One 401 may be an expired token, but a second means a bad login.
                if self._error == "authentication_failed":
                    raise RunnerUnavailable(_LOGIN)
                self._error = "authentication_failed"
            case sdk.RateLimitEvent(rate_limit_info=limit) if limit.status == "rejected":
                self._quota_resets_at = limit.resets_at
            case sdk.AssistantMessage():
                self._error = message.error
                for block in message.content:
                    if isinstance(block, sdk.ToolUseBlock):
                        self._coding_turn.show_tool(block.name)

    def _reply(self, result: sdk.ResultMessage) -> str:
        if usage := result.usage:
            self._coding_turn.add_usage(sum(usage.get(name) or 0 for name in _INPUT_TOKENS), usage.get("output_tokens"))
        if result.total_cost_usd:
            self._coding_turn.set_conversation_cost(result.total_cost_usd)
        if not result.is_error:
            return result.result or ""
        problem = result.result or " ".join(result.errors or [result.subtype])
        if self._error == "authentication_failed":
            raise RunnerUnavailable(f"{_LOGIN} ({problem})")
        if self._error in ("billing_error", "rate_limit"):
            wait_s = max(self._quota_resets_at - time.time(), 1) if self._quota_resets_at else None
            raise RunnerUnavailable(f"Claude's quota is spent: {problem}", retry_in_s=wait_s)
        raise sdk.ClaudeSDKError(problem)
