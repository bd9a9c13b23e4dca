"""The runner for Codex, through its SDK's client of `codex app-server`."""

import asyncio
import concurrent.futures
import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import codex_cli_bin  # type: ignore[import-untyped]
from openai_codex.client import CodexClient, CodexConfig
from openai_codex.errors import CodexError, JsonRpcError
from openai_codex.generated import v2_all as codex

from wakeline.agent.runner import RunnerUnavailable, TurnFailed, reply_text
from wakeline.agent.runners import codex_requests
from wakeline.agent.runners.activity import PlanStep
from wakeline.agent.runners.coding import CodingRunner
from wakeline.agent.runners.coding_turn import CodingTurn
from wakeline.agent.runners.images import Image
from wakeline.agent.runners.permissions import MCP_SERVER, Permissions
from wakeline.agent.runners.pool import Limits
from wakeline.agent.runners.program import (
    MCP_START_S,
    TOOL_TIMEOUT_S,
    ConversationGone,
    Launch,
    Program,
    RequestRefused,
    UnexplainedFailure,
)
from wakeline.agent.runners.tool_requests import ToolRequest, other_request, plan_request
from wakeline.common.logs import log
from wakeline.errors import BadRequest
from wakeline.wire import json

T = TypeVar("T")

_LOGIN = "Codex is not logged in. On the daemon's machine, run `wakeline login codex`"
_NO_SANDBOX = (
    "Codex's own sandbox cannot start on the daemon's machine, as is usual in Docker, so its commands fail."
    " If a container already confines the daemon, start it with `--codex-external-sandbox`. Approvals still apply."
)
_SANDBOX_CHECK_MS = 5000
# The reason for a refusal goes as a steering message. This head start lets it arrive before the refusal does.
_REASON_LEAD_S = 0.2
_USER_FILES = ("AGENTS.md", "AGENTS.override.md", "config.toml", "auth.json")
_PROJECT_FILES = ("AGENTS.md", "AGENTS.override.md", ".codex/config.toml")


@dataclass
class _Sandbox:
    """What the runner's programs share about the sandbox for Codex's commands."""

    external: bool
    starts: bool | None = None
    """Whether Codex's own sandbox can start. None until a program has tried it."""


class CodexRunner(CodingRunner):
    def __init__(
        self, permissions: Permissions, limits: Limits, model: str | None, *, external_sandbox: bool = False
    ) -> None:
        super().__init__(permissions, limits)
        self._sandbox = _Sandbox(external_sandbox)
        self._model = model
        try:
            self._executable = str(codex_cli_bin.bundled_codex_path())
        except FileNotFoundError:
            raise BadRequest("The Codex program is missing. Run: pip install --force-reinstall openai-codex") from None
        self.login_command = (self._executable, "login")
        # Codex's own sandbox cannot start under Landlock. If the system has no bwrap, containment uses Codex's.
        resources = codex_cli_bin.bundled_package_dir() / "codex-resources"
        os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), str(resources)])

    def launch(self, launch: Launch) -> Program:
        return _Codex(launch, self._executable, launch.setup.chosen_model or self._model, self._sandbox)


class _Codex(Program):
    """Calls the SDK's blocking client from threads, since its asynchronous client approves every request.

    Each conversation has an app server of its own, because the client reads nothing while an approval waits.
    """

    can_steer = True

    def __init__(self, launch: Launch, executable: str, model: str | None, sandbox: _Sandbox) -> None:
        super().__init__(launch)
        self._sandbox = sandbox
        path = os.pathsep.join(map(str, filter(None, [codex_cli_bin.bundled_path_dir(), self.variables["PATH"]])))
        config = CodexConfig(
            launch_args_override=(str(self.launcher([executable, "app-server", "--listen", "stdio://"])),),
            cwd=str(self.setup.directory),
            env={**self.variables, "PATH": path},
            client_name="wakeline",
            client_title="Wakeline",
        )
        self._client = CodexClient(config, approval_handler=self._answer_from_reader_thread)
        self._model = model
        self._loop = asyncio.get_running_loop()
        self._threads = concurrent.futures.ThreadPoolExecutor(max_workers=4)
        self._watcher: asyncio.Task[None] | None = None
        self._starting_servers: set[str] = set()
        self._thread_id = ""
        self._turn_id: str | None = None
        self._is_commentary = False
        self._answer: concurrent.futures.Future[dict[str, Any]] | None = None
        self._changes: defaultdict[str, asyncio.Future[list[codex.FileUpdateChange]]] = defaultdict(
            self._loop.create_future
        )
        self._mode_settings: dict[str, str | None] = {}
        self._plan = ""
        self._following: asyncio.Task[str] | None = None
        self._explaining: list[asyncio.Task[None]] = []
        self._started = asyncio.Event()

    def settings_files(self) -> Iterator[Path]:
        home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
        yield from (home / name for name in _USER_FILES)
        yield from self.setup.in_directory_and_parents(_PROJECT_FILES)

    async def _call(self, function: Callable[..., T], *arguments: Any) -> T:
        return await self._loop.run_in_executor(self._threads, function, *arguments)

    async def start(self) -> None:
        with _translated_errors():
            self._client.start()
            await self._call(self._client.initialize)
            self._watcher = asyncio.create_task(self._watch())
            login = await self._call(self._client.account_read)
        if login.requires_openai_auth and not login.account:
            raise RunnerUnavailable(_LOGIN)
        if not self._sandbox.external and self._sandbox.starts is None:
            await self._try_sandbox()

    async def _try_sandbox(self) -> None:
        """Runs a command that cannot fail by itself."""
        request: dict[str, Any] = {
            "command": ["/bin/sh", "-c", ":"],
            "sandboxPolicy": {"type": "workspaceWrite"},
            "timeoutMs": _SANDBOX_CHECK_MS,
        }
        run = partial(self._client.request, "command/exec", request, response_model=codex.CommandExecResponse)
        with _translated_errors():
            try:
                result = await self._call(run)
                self._sandbox.starts, cause = result.exit_code == 0, result.stderr.strip()
            except JsonRpcError as error:
                self._sandbox.starts, cause = False, error.message
        if not self._sandbox.starts:
            log.warning(_NO_SANDBOX, cause=cause[:500])

    async def open_conversation(self, coding_turn: CodingTurn) -> None:
        """A spare has not done this, since Codex may connect to the model's API as soon as it has a thread."""
        with _translated_errors():
            if self.resumes_after_model_reset and not self._model:
                self._model = await self._default_model()
            self._thread_id = await self._open_thread()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(MCP_START_S):
                while self._starting_servers - {MCP_SERVER}:  # noqa: ASYNC110
                    await asyncio.sleep(0.02)

    async def _default_model(self) -> str | None:
        where: dict[str, Any] = {"cwd": str(self.setup.directory)}
        read = partial(self._client.request, "config/read", where, response_model=codex.ConfigReadResponse)
        if configured := (await self._call(read)).config.model:
            return configured
        return next((it.model for it in (await self._call(self._client.model_list)).data if it.is_default), None)

    async def _open_thread(self) -> str:
        settings = self._thread_settings()
        if not self.resume:
            return self._opened(await self._call(self._client.thread_start, settings))
        try:
            resumed = await self._call(self._client.thread_resume, self.resume, {**settings, "excludeTurns": True})
        except JsonRpcError as error:
            if "MCP" in error.message:  # The gateway is unreachable, but the conversation still exists.
                raise
            raise ConversationGone from None
        return self._opened(resumed)

    def _opened(self, opened: codex.ThreadStartResponse | codex.ThreadResumeResponse) -> str:
        """A turn that names a mode must repeat the thread's model and effort."""
        self._mode_settings = opened.model_dump(mode="json", include={"model", "reasoning_effort"})
        return opened.thread.id

    def _thread_settings(self) -> dict[str, Any]:
        server = {
            "url": self.mcp_url,
            "bearer_token_env_var": "WAKELINE_TURN_TOKEN",
            "default_tools_approval_mode": "approve",
            "tool_timeout_sec": TOOL_TIMEOUT_S,
            "required": True,
        }
        return {
            "cwd": str(self.setup.directory),
            "model": self._model,
            "approvalPolicy": "untrusted",
            "approvalsReviewer": "user",
            "sandbox": "workspace-write",
            "config": {f"mcp_servers.{MCP_SERVER}": server, "features.default_mode_request_user_input": True},
        }

    async def _watch(self) -> None:
        """Reads the notifications that belong to no turn."""
        with contextlib.suppress(CodexError, OSError, ValueError):
            while True:
                match (await self._call(self._client.next_notification)).payload:
                    case codex.McpServerStatusUpdatedNotification(name=name, status=status):
                        self._starting_servers.discard(name)
                        if status is codex.McpServerStartupState.starting:
                            self._starting_servers.add(name)
                    case codex.ThreadStatusChangedNotification(
                        status=codex.ThreadStatus(root=codex.ActiveThreadStatus())
                    ) if not self.coding_turn:
                        self.acted_without_turn()  # A thread that has a goal starts turns by itself.

    async def disconnect(self) -> None:
        for waiting in (self._answer, self._watcher, self._following, *self._explaining):
            if waiting:
                waiting.cancel()
        try:
            await asyncio.to_thread(self._close_client)
        finally:
            self._threads.shutdown(wait=False)

    def _close_client(self) -> None:
        process = self._client._proc
        self._client.close()
        for pipe in filter(None, (process.stdout, process.stderr) if process else ()):  # The SDK leaves these open.
            pipe.close()

    async def ask(self, coding_turn: CodingTurn, prompt: str) -> None:
        with _translated_errors():
            with coding_turn.new_images() as images:
                # A thread takes only Codex's own sandboxes, so the external one is named on each turn.
                external = {"sandboxPolicy": {"type": "externalSandbox", "networkAccess": "enabled"}}
                options: dict[str, Any] = external if self._sandbox.external else {}
                if coding_turn.turn.mode:
                    mode = "plan" if coding_turn.is_planning else "default"
                    options["collaborationMode"] = {"mode": mode, "settings": self._mode_settings}
                started = await self._call(self._client.turn_start, self._thread_id, _input(prompt, images), options)
            self._turn_id = turn_id = started.turn.id
            self._started.set()
            coding_turn.set_conversation(self._thread_id)
            # It outlasts a cancellation, for `collect_usage`.
            self._following = asyncio.create_task(self._follow(coding_turn, turn_id))
            reply = await asyncio.shield(self._following)
            await asyncio.gather(*self._explaining)
        self._explaining.clear()
        self._client.unregister_turn_notifications(turn_id)
        self._changes.clear()
        self._started.clear()
        plan, self._plan = self._plan, ""
        if not (plan and await _goes_on_after_plan(coding_turn, plan)):
            coding_turn.add_answer(reply)

    async def collect_usage(self, coding_turn: CodingTurn) -> None:
        """Codex counts a response only once its tool calls have ended, which an interrupt brings about."""
        if self._turn_id and self._following:
            if self._answer:
                self._answer.cancel()
            await self._call(self._client.turn_interrupt, self._thread_id, self._turn_id)
            await self._following

    async def _follow(self, coding_turn: CodingTurn, turn_id: str) -> str:
        reply, a_command_failed = "", False
        while True:
            match (await self._call(self._client.next_turn_notification, turn_id)).payload:
                case codex.ItemStartedNotification(item=item):
                    self._observe(coding_turn, item.root)
                case codex.AgentMessageDeltaNotification(delta=text) if not self._is_commentary:
                    coding_turn.add_text(text)
                case codex.ItemCompletedNotification(
                    item=codex.ThreadItem(root=codex.AgentMessageThreadItem() as said)
                ):
                    reply = said.text
                    if said.phase is codex.MessagePhase.commentary:
                        coding_turn.activity.narrated(said.text)
                case codex.ItemCompletedNotification(
                    item=codex.ThreadItem(
                        root=codex.CommandExecutionThreadItem(status=codex.CommandExecutionStatus.failed)
                        | codex.FileChangeThreadItem(status=codex.PatchApplyStatus.failed)
                    )
                ):
                    a_command_failed = True
                case codex.ItemCompletedNotification(item=codex.ThreadItem(root=codex.PlanThreadItem(text=text))):
                    self._plan = text
                case codex.TurnPlanUpdatedNotification(plan=plan):
                    coding_turn.activity.plan_changed([PlanStep.of(step.step, step.status.name) for step in plan])
                case codex.ThreadTokenUsageUpdatedNotification(token_usage=usage):
                    coding_turn.add_usage(usage.last.input_tokens, usage.last.output_tokens)
                case codex.TurnCompletedNotification(turn=turn):
                    self._turn_id = None
                    if turn.status is not codex.TurnStatus.completed:
                        raise _failure(turn.error)
                    needs_explaining = a_command_failed and self._sandbox.starts is False and reply_text(reply)
                    return f"{reply}\n\n{_NO_SANDBOX}" if needs_explaining else reply

    async def steer(self, prompt: str) -> bool:
        await self._started.wait()
        if not (self._turn_id and self.coding_turn):
            return False
        try:
            with self.coding_turn.new_images() as images:
                await self._call(self._client.turn_steer, self._thread_id, self._turn_id, _input(prompt, images))
        except CodexError:
            return False
        return True

    def _observe(self, coding_turn: CodingTurn, item: object) -> None:
        match item:
            case codex.AgentMessageThreadItem():
                self._is_commentary = item.phase is codex.MessagePhase.commentary
                coding_turn.start_message()
            case codex.CommandExecutionThreadItem():
                coding_turn.tool_called("shell", {"command": item.command})
            case codex.FileChangeThreadItem():
                coding_turn.tool_called("apply_patch", {"paths": [change.path for change in item.changes]})
                if not (changes := self._changes[item.id]).done():
                    changes.set_result(item.changes)
            case codex.McpToolCallThreadItem():
                arguments = item.arguments if isinstance(item.arguments, dict) else {}
                coding_turn.tool_called(f"mcp__{item.server}__{item.tool}", arguments)
            case codex.WebSearchThreadItem():
                coding_turn.tool_called("web_search", {"query": item.query})
            case codex.CollabAgentToolCallThreadItem() | codex.SubAgentActivityThreadItem():
                coding_turn.start_tool_call()
                self.reusable = False  # A subagent is a thread in the same process, and may outlast the turn.

    def _answer_from_reader_thread(self, method: str, request: dict[str, Any] | None) -> dict[str, Any]:
        self._answer = asyncio.run_coroutine_threadsafe(self._answer_to(method, request or {}), self._loop)
        try:
            return self._answer.result()
        except concurrent.futures.CancelledError:
            return {"decision": "cancel"}

    async def _may_use(self, request: ToolRequest) -> bool:
        if not (coding_turn := self.coding_turn):
            return False
        verdict = await coding_turn.decide(request)
        if not verdict.allowed and verdict.reason:
            # The client reads no response until this returns, so the steering cannot be awaited here.
            self._explaining.append(asyncio.create_task(self._explain(coding_turn, verdict.refusal)))
            await asyncio.sleep(_REASON_LEAD_S)
        return verdict.allowed

    async def _explain(self, coding_turn: CodingTurn, refusal: str) -> None:
        if not await self.steer(refusal):
            coding_turn.afterwords.append(refusal)

    async def _answer_to(self, method: str, request: dict[str, Any]) -> dict[str, Any]:
        may_use, directory = self._may_use, self.setup.directory
        match method:
            case "item/commandExecution/requestApproval":
                granted = await may_use(codex_requests.shell_request(request, directory))
                return {"decision": "accept" if granted else "decline"}
            case "item/fileChange/requestApproval":
                # The request names the change; its content came in the notification before it.
                changes = self._changes[request["itemId"]]
                await asyncio.wait([changes], timeout=5)
                granted = await may_use(
                    codex_requests.patch_request(changes.result() if changes.done() else [], directory)
                )
                return {"decision": "accept" if granted else "decline"}
            case "item/permissions/requestApproval":
                granted = await may_use(other_request("request_permissions", request["permissions"]))
                return {"permissions": request["permissions"] if granted else {}, "scope": "turn"}
            case "mcpServer/elicitation/request":
                about = request.get("_meta") or {}
                shown = {"request": request.get("message"), "input": about.get("tool_params")}
                is_tool_call = about.get("codex_approval_kind") == "mcp_tool_call"
                granted = is_tool_call and await may_use(other_request(f"mcp__{request['serverName']}", shown))
                return {"action": "accept", "content": {}} if granted else {"action": "decline"}
            case "item/tool/requestUserInput":
                return (
                    await codex_requests.user_input(self.coding_turn, request) if self.coding_turn else {"answers": {}}
                )
        return {}


async def _goes_on_after_plan(coding_turn: CodingTurn, plan: str) -> bool:
    """Codex ends its turn with a plan, so the verdict is the next prompt."""
    verdict = await coding_turn.decide(plan_request(plan))
    if verdict.allowed or verdict.reason:
        coding_turn.afterwords.append("The plan is approved. Carry it out." if verdict.allowed else verdict.refusal)
    return bool(verdict.allowed or verdict.reason)


def _input(prompt: str, images: list[Image]) -> list[dict[str, str]]:
    return [{"type": "text", "text": prompt}, *({"type": "localImage", "path": str(it.path)} for it in images)]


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
    problem = f"Codex failed: {error.message}"
    if re.search(r'"contextWindowExceeded"|"badRequest"|"httpStatusCode":(?:400|413|422)', cause):
        return RequestRefused(problem)
    if cause in ("", '"other"'):
        return RequestRefused(problem) if _is_invalid_request(error.message) else UnexplainedFailure(problem)
    return TurnFailed(problem)


def _is_invalid_request(message: str) -> bool:
    """Codex passes the body of an HTTP 400 on as its message, and the API's class of error is in there."""
    with contextlib.suppress(ValueError, BadRequest):
        match json.parse(message.encode(errors="replace")):
            case {"error": {"type": "invalid_request_error"}}:
                return True
    return False


@contextlib.contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except (CodexError, OSError) as error:
        raise TurnFailed(f"Codex failed: {error}") from None
