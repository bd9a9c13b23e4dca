"""The runner for Codex, through its SDK's client of `codex app-server`."""

import asyncio
import concurrent.futures
import contextlib
import os
import re
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from typing import Any, TypeVar

import codex_cli_bin  # type: ignore[import-untyped]
from openai_codex.client import CodexClient, CodexConfig
from openai_codex.errors import CodexError, JsonRpcError
from openai_codex.generated import v2_all as codex

from wakeline.agent.daemon.processes import supervised
from wakeline.agent.runner import RunnerUnavailable, TurnFailed
from wakeline.agent.runners.coding import TOOL_TIMEOUT_S, CodingRunner, CodingTurn, Conversation, ConversationGone
from wakeline.agent.runners.permissions import MCP_SERVER, Permissions
from wakeline.errors import BadRequest

T = TypeVar("T")

_LOGIN = "Codex is not logged in. On the daemon's machine, run `codex login`"
_COMMAND_FIELDS = ("command", "cwd", "reason", "networkApprovalContext", "additionalPermissions")


class CodexRunner(CodingRunner):
    def __init__(self, permissions: Permissions, model: str | None) -> None:
        super().__init__(permissions)
        self._model = model
        try:
            self._program = str(codex_cli_bin.bundled_codex_path())
        except FileNotFoundError:
            raise BadRequest("The Codex program is missing. Run: pip install --force-reinstall openai-codex") from None
        # Codex's own sandbox cannot start under Landlock. If the system has no bwrap, containment uses Codex's.
        spare = codex_cli_bin.bundled_package_dir() / "codex-resources"
        os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), str(spare)])

    @contextlib.asynccontextmanager
    async def open(self, coding_turn: CodingTurn, resume: str | None) -> AsyncIterator[Conversation]:
        path = os.pathsep.join(
            map(str, filter(None, [codex_cli_bin.bundled_path_dir(), coding_turn.variables["PATH"]]))
        )
        config = CodexConfig(
            launch_args_override=tuple(supervised([self._program, "app-server", "--listen", "stdio://"])),
            cwd=str(coding_turn.turn.directory),
            env={**coding_turn.variables, "PATH": path},
            client_name="wakeline",
            client_title="Wakeline",
        )
        conversation = _CodexConversation(config, coding_turn)
        try:
            await conversation.start(resume, self._thread_settings(coding_turn))
            yield conversation
        except (CodexError, OSError) as error:
            raise TurnFailed(f"Codex failed: {error}") from None
        finally:
            await conversation.close()

    def _thread_settings(self, coding_turn: CodingTurn) -> dict[str, Any]:
        server = {
            "url": coding_turn.mcp_url,
            "bearer_token_env_var": "WAKELINE_TURN_TOKEN",
            "default_tools_approval_mode": "approve",
            "tool_timeout_sec": TOOL_TIMEOUT_S,
            "required": True,
        }
        return {
            "cwd": str(coding_turn.turn.directory),
            "model": self._model,
            "approvalPolicy": "untrusted",
            "approvalsReviewer": "user",
            "sandbox": "workspace-write",
            "config": {f"mcp_servers.{MCP_SERVER}": server},
        }


class _CodexConversation(Conversation):
    """Calls the SDK's blocking client from threads, since its asynchronous client approves every request."""

    can_steer = True

    def __init__(self, config: CodexConfig, coding_turn: CodingTurn) -> None:
        self._client = CodexClient(config, approval_handler=self._answer_from_reader_thread)
        self._coding_turn = coding_turn
        self._loop = asyncio.get_running_loop()
        self._threads = concurrent.futures.ThreadPoolExecutor(max_workers=3)
        self._thread_id = ""
        self._turn_id: str | None = None
        self._answer: concurrent.futures.Future[dict[str, Any]] | None = None
        self._changes: defaultdict[str, asyncio.Future[str]] = defaultdict(self._loop.create_future)
        self._started = asyncio.Event()

    async def _call(self, function: Callable[..., T], *arguments: Any) -> T:
        return await self._loop.run_in_executor(self._threads, function, *arguments)

    async def start(self, resume: str | None, settings: dict[str, Any]) -> None:
        self._client.start()
        await self._call(self._client.initialize)
        login = await self._call(self._client.account_read)
        if login.requires_openai_auth and not login.account:
            raise RunnerUnavailable(_LOGIN)
        if not resume:
            self._thread_id = (await self._call(self._client.thread_start, settings)).thread.id
            return
        try:
            await self._call(self._client.thread_resume, resume, {**settings, "excludeTurns": True})
        except JsonRpcError as error:
            if "MCP" in error.message:  # The gateway is unreachable, but the conversation still exists.
                raise
            raise ConversationGone from None
        self._thread_id = resume

    async def close(self) -> None:
        if self._answer:
            self._answer.cancel()
        try:
            await asyncio.shield(self._loop.run_in_executor(self._threads, self._client.close))
        finally:
            self._threads.shutdown(wait=False)

    async def ask(self, prompt: str) -> str:
        self._turn_id = turn_id = (await self._call(self._client.turn_start, self._thread_id, prompt)).turn.id
        self._started.set()
        self._coding_turn.set_conversation(self._thread_id)
        reply = ""
        while True:
            match (await self._call(self._client.next_turn_notification, turn_id)).payload:
                case codex.ItemStartedNotification(item=item):
                    self._observe(item.root)
                case codex.ItemCompletedNotification(
                    item=codex.ThreadItem(root=codex.AgentMessageThreadItem() as said)
                ):
                    reply = said.text
                case codex.ThreadTokenUsageUpdatedNotification(token_usage=usage):
                    self._coding_turn.add_usage(usage.last.input_tokens, usage.last.output_tokens)
                case codex.TurnCompletedNotification(turn=turn):
                    self._turn_id = None
                    if turn.status is not codex.TurnStatus.completed:
                        raise _failure(turn.error)
                    return reply

    async def steer(self, prompt: str) -> bool:
        await self._started.wait()
        if not self._turn_id:
            return False
        try:
            await self._call(self._client.turn_steer, self._thread_id, self._turn_id, prompt)
        except CodexError:
            return False
        return True

    def _observe(self, item: object) -> None:
        match item:
            case codex.CommandExecutionThreadItem():
                self._coding_turn.show_tool("shell")
            case codex.FileChangeThreadItem():
                self._coding_turn.show_tool("apply_patch")
                if not (changes := self._changes[item.id]).done():
                    changes.set_result("\n".join(f"{change.path}\n{change.diff}" for change in item.changes))
            case codex.McpToolCallThreadItem():
                self._coding_turn.show_tool(f"mcp__{item.server}__{item.tool}")

    def _answer_from_reader_thread(self, method: str, request: dict[str, Any] | None) -> dict[str, Any]:
        self._answer = asyncio.run_coroutine_threadsafe(self._answer_to(method, request or {}), self._loop)
        return self._answer.result()

    async def _answer_to(self, method: str, request: dict[str, Any]) -> dict[str, Any]:
        may_use = self._coding_turn.may_use
        match method:
            case "item/commandExecution/requestApproval":
                shown = {name: request[name] for name in _COMMAND_FIELDS if request.get(name)}
                return {"decision": "accept" if await may_use("shell", shown) else "decline"}
            case "item/fileChange/requestApproval":
                # The request names the change; its content came in the notification before it.
                changes = self._changes[request["itemId"]]
                await asyncio.wait([changes], timeout=5)
                diff = changes.result() if changes.done() else "Codex did not say what it would change."
                return {"decision": "accept" if await may_use("apply_patch", diff) else "decline"}
            case "item/permissions/requestApproval":
                granted = await may_use("request_permissions", request["permissions"])
                return {"permissions": request["permissions"] if granted else {}, "scope": "turn"}
            case "mcpServer/elicitation/request":
                about = request.get("_meta") or {}
                shown = {"request": request.get("message"), "input": about.get("tool_params")}
                is_tool_call = about.get("codex_approval_kind") == "mcp_tool_call"
                granted = is_tool_call and await may_use(f"mcp__{request['serverName']}", shown)
                return {"action": "accept", "content": {}} if granted else {"action": "decline"}
            case "item/tool/requestUserInput":
                return {"answers": {}}
        return {}


def _failure(error: codex.TurnError | None) -> Exception:
    if not error:
        return TurnFailed("Codex interrupted its turn")
    cause = error.codex_error_info.model_dump_json(by_alias=True) if error.codex_error_info else ""
    if re.search(r'"unauthorized"|"httpStatusCode":401', cause):
        return RunnerUnavailable(_LOGIN)  # The provider's own message quotes part of the key.
    if error.message.startswith("Missing environment variable"):
        return RunnerUnavailable(f"Codex has no key. {error.message} Set it for the daemon")
    if re.search(r'LimitExceeded"|"httpStatusCode":429', cause):
        return RunnerUnavailable(f"Codex's quota is spent: {error.message}")
    return TurnFailed(f"Codex failed: {error.message}")
