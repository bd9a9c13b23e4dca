"""The runner for any agent that speaks the Agent Client Protocol (ACP) on stdin and stdout."""

import asyncio
import contextlib
import shlex
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any, cast

import acp
from acp import schema

from wakeline.agent.daemon import processes
from wakeline.agent.runner import RunnerUnavailable, TurnFailed
from wakeline.agent.runners import acp_requests
from wakeline.agent.runners.activity import PlanStep
from wakeline.agent.runners.coding import CodingRunner
from wakeline.agent.runners.coding_turn import CodingTurn
from wakeline.agent.runners.permissions import MCP_SERVER, Permissions, is_own_tool
from wakeline.agent.runners.pool import Limits
from wakeline.agent.runners.program import (
    REFUSING_STATUSES,
    ConversationGone,
    Launch,
    Program,
    RequestRefused,
    UnexplainedFailure,
)
from wakeline.common.logs import log
from wakeline.errors import BadRequest
from wakeline.wire.images import MAX_INLINE_IMAGE_BYTES

_AUTHENTICATION_REQUIRED = -32000
_QUOTA_EXCEEDED = -32003
_INVALID_REQUEST, _INVALID_PARAMS = -32600, -32602
_PLAN_ONLY = "This session is in plan mode. Change nothing, and answer with your plan."
_HANDSHAKE_S = 120  # `npx` may have to download the agent first.


class AcpRunner(CodingRunner):
    def __init__(self, permissions: Permissions, limits: Limits, command_line: str) -> None:
        super().__init__(permissions, limits)
        try:
            self._command = processes.located(shlex.split(command_line))
        except ValueError as error:
            raise BadRequest(f"--acp is not a valid command line: {error}") from None

    def launch(self, launch: Launch) -> Program:
        return _AcpAgent(launch, self._command)


def _failure(error: acp.RequestError) -> Exception:
    if error.code == _AUTHENTICATION_REQUIRED:
        return RunnerUnavailable("The ACP agent is not logged in. Start it once on the daemon's machine and log in")
    if error.code == _QUOTA_EXCEEDED:
        return RunnerUnavailable(f"The ACP agent's quota is spent: {error}")
    problem = f"The ACP agent failed: {error} {error.data or ''}"
    # ACP has no code for an error of the model's API. Some agents give its HTTP status as the code, or in the data.
    status = error.data.get("status", error.code) if isinstance(error.data, dict) else error.code
    if status in REFUSING_STATUSES or error.code in (_INVALID_REQUEST, _INVALID_PARAMS):
        return RequestRefused(problem)
    return TurnFailed(problem) if isinstance(status, int) and status >= 400 else UnexplainedFailure(problem)


class _AcpAgent(Program):
    """It is also the ACP client: the agent calls `session_update` and `request_permission`."""

    _child: processes.Child

    def __init__(self, launch: Launch, command: list[str]) -> None:
        super().__init__(launch)
        self._command = command
        self._connection = contextlib.AsyncExitStack()
        self._capabilities = schema.AgentCapabilities()
        self._session_id = ""
        self._modes: schema.SessionModeState | None = None
        self._usual_mode = ""
        self._prompted = False
        self._reply: list[str] = []
        self._reply_is_stale = False
        self._tool_calls: dict[str, schema.ToolCallStart] = {}

    async def start(self) -> None:
        spawning = processes.spawn(self._command, self.setup.directory, self.variables)
        self._child = await self._connection.enter_async_context(spawning)
        self.pid = self._child.process.pid
        # The SDK counts an agent's questions as an unstable part of the protocol.
        self._agent = acp.connect_to_agent(
            cast(acp.Client, self), self._child.stdin, self._child.stdout, use_unstable_protocol=True
        )
        self._connection.push_async_callback(self._let_it_exit)
        offered = schema.ClientCapabilities.model_validate({"session": {"tokenUsage": {}}, "elicitation": {"form": {}}})
        try:
            async with self._translated_errors(), asyncio.timeout(_HANDSHAKE_S):
                initialized = await self._agent.initialize(acp.PROTOCOL_VERSION, offered)
        except TimeoutError:
            raise TurnFailed("The program does not answer in ACP. Does it need an option such as --acp?") from None
        self._capabilities = initialized.agent_capabilities or self._capabilities

    async def open_conversation(self, coding_turn: CodingTurn) -> None:
        """A spare has not done this, since an agent may store a new session or contact its model for it."""
        options: dict[str, Any] = {"cwd": str(self.setup.directory), "mcp_servers": self._mcp_servers()}
        async with self._translated_errors():
            if self.resume:
                self._session_id = self.resume
                opened = await self._resume_session(options)
            else:
                opened = await self._agent.new_session(**options)
                self._session_id = opened.session_id
            self._modes = opened.modes if opened else None
            if model := self.setup.chosen_model:
                await self._pick_model(model, (opened and opened.config_options) or [])

    async def _pick_model(self, model: str, options: list[Any]) -> None:
        for option in options:
            if isinstance(option, schema.SessionConfigOptionSelect) and option.category == "model":
                for offered in (it for entry in option.options for it in getattr(entry, "options", [entry])):
                    if model.casefold() in (offered.value.casefold(), offered.name.casefold()):
                        await self._agent.set_config_option(option.id, self._session_id, offered.value)
                        return
        raise TurnFailed(f"The ACP agent offers no such model: {model}")

    async def _follow_mode(self, coding_turn: CodingTurn) -> bool:
        """Enters or leaves the agent's own plan mode. Returns whether it has one."""
        modes = self._modes
        if not modes or "plan" not in (offered := [mode.id for mode in modes.available_modes]):
            return False
        if modes.current_mode_id != "plan":
            self._usual_mode = modes.current_mode_id
        if coding_turn.turn.mode and coding_turn.is_planning != (modes.current_mode_id == "plan"):
            # A mode that is only guessed could be one in which the agent never asks.
            usual = self._usual_mode or next((it for it in ("default", "ask") if it in offered), "plan")
            modes.current_mode_id = "plan" if coding_turn.is_planning else usual
            await self._agent.set_session_mode(self._session_id, modes.current_mode_id)
        return True

    async def _resume_session(self, options: dict[str, Any]) -> Any:
        try:
            if self._capabilities.session_capabilities and self._capabilities.session_capabilities.resume:
                return await self._agent.resume_session(session_id=self._session_id, **options)
            if self._capabilities.load_session:
                return await self._agent.load_session(session_id=self._session_id, **options)
            raise ConversationGone
        except acp.RequestError as error:
            if error.code in (_AUTHENTICATION_REQUIRED, _QUOTA_EXCEEDED):
                raise
            raise ConversationGone from None

    def _mcp_servers(self) -> list[schema.HttpMcpServer]:
        if not (self._capabilities.mcp_capabilities and self._capabilities.mcp_capabilities.http):
            log.info("the agent takes no MCP server over HTTP, so it gets no Wakeline tools")
            return []
        token = schema.HttpHeader(name="Authorization", value=f"Bearer {self.token}")
        return [schema.HttpMcpServer(type="http", name=MCP_SERVER, url=self.mcp_url, headers=[token])]

    @contextlib.asynccontextmanager
    async def _translated_errors(self) -> AsyncIterator[None]:
        try:
            yield
        except acp.RequestError as error:
            raise _failure(error) from None
        except ConnectionError:
            raise TurnFailed(f"The ACP agent ended without an answer. {await self._child.failure() or ''}") from None

    async def disconnect(self) -> None:
        await self._connection.aclose()

    async def _let_it_exit(self) -> None:
        with contextlib.suppress(ConnectionError):
            await self._agent.close()
        # An agent may save its session only when it exits, so it is given a moment to do that.
        self._child.stdin.close()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._child.process.wait(), 1)

    async def ask(self, coding_turn: CodingTurn, prompt: str) -> None:
        coding_turn.set_conversation(self._session_id)
        self._prompted, self._reply, self._tool_calls = True, [], {}
        async with self._translated_errors():
            if not await self._follow_mode(coding_turn) and coding_turn.is_planning:
                prompt = f"{prompt}\n\n{_PLAN_ONLY}"
        blocks: list[Any] = [schema.TextContentBlock(type="text", text=prompt)]
        if self._capabilities.prompt_capabilities and self._capabilities.prompt_capabilities.image:
            with coding_turn.new_images(MAX_INLINE_IMAGE_BYTES) as images:
                blocks += [
                    schema.ImageContentBlock(type="image", mime_type=it.media_type, data=it.as_base64())
                    for it in images
                ]
        async with self._translated_errors():
            stop_reason = (await self._agent.prompt(session_id=self._session_id, prompt=blocks)).stop_reason
        if stop_reason == "max_tokens" and not self._reply:
            raise UnexplainedFailure("The ACP agent stopped without an answer: max_tokens")
        if stop_reason != "end_turn" and not self._reply:
            raise TurnFailed(f"The ACP agent stopped without an answer: {stop_reason}")
        coding_turn.add_answer("".join(self._reply))

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        if not self._prompted:
            # Loading a session replays its history. Only the total cost counts: after a kill it may be an older one.
            if self.coding_turn and isinstance(update, schema.UsageUpdate) and update.cost:
                self.coding_turn.earlier_cost_usd = update.cost.amount
            return
        if not self.coding_turn:
            if isinstance(update, schema.AgentMessageChunk | schema.AgentThoughtChunk | schema.ToolCallStart):
                self.acted_without_turn()
        elif session_id == self._session_id:  # Any other is a subagent's.
            self._observe(self.coding_turn, update)

    def _observe(self, coding_turn: CodingTurn, update: object) -> None:
        match update:
            case schema.UsageUpdate(cost=schema.Cost(currency="USD", amount=total)):
                coding_turn.set_conversation_cost(total)
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                if self._reply_is_stale:
                    self._reply, self._reply_is_stale = [], False
                self._reply.append(text)
                coding_turn.add_text(text)
            case schema.ToolCallStart():
                self._reply_is_stale = True  # What came before a tool call was commentary, if anything follows it.
                self._tool_calls[update.tool_call_id] = update
                coding_turn.tool_called(_shown_name(update), _tool_input(update))
            case schema.ToolCallProgress(status=None | "pending" | "in_progress") if (
                started := self._tool_calls.get(update.tool_call_id)
            ) and (update.raw_input or update.locations):
                # Some agents announce a call before the model has written its input.
                given = {name: getattr(update, name) or getattr(started, name) for name in ("raw_input", "locations")}
                coding_turn.activity.tool_called(_shown_name(started), _tool_input(started.model_copy(update=given)))
            case schema.CurrentModeUpdate(current_mode_id=mode) if self._modes:
                self._modes.current_mode_id = mode
            case schema.AgentPlanUpdate(entries=entries):
                coding_turn.activity.plan_changed([PlanStep.of(entry.content, entry.status) for entry in entries])
            case schema.SessionUpdateTokenUsage(usage=usage):
                coding_turn.add_usage(usage.input_tokens, usage.output_tokens)

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        # A permission request may carry only the id of a tool call that was announced earlier.
        announced = self._tool_calls.get(tool_call.tool_call_id)
        call = {
            **(announced.model_dump(exclude_none=True) if announced else {}),
            **tool_call.model_dump(exclude_none=True),
        }
        tool = _tool_name(call.get("name"), call.get("kind"), call.get("title"))
        granted = False
        if coding_turn := self.coding_turn:
            repeatable = any(option.kind == "allow_always" for option in options)
            request = acp_requests.tool_request(tool, call, self.setup.directory, repeatable=repeatable)
            verdict = await coding_turn.decide(replace(request, kind=call.get("kind", "")))
            granted = verdict.allowed
            # ACP's answer has no place for a reason. That the agent is planning would be old news by the turn's end.
            if not granted and verdict.reason and not (request.purpose == "edit" and coding_turn.is_planning):
                coding_turn.afterwords.append(f"About your request “{call.get('title', tool)}”: {verdict.refusal}")
        # Never `allow_always`: the gateway keeps the grants, so that they can be revoked.
        wanted = "allow_once" if granted else "reject_once"
        for option in options:
            if option.kind == wanted:
                chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    async def create_elicitation(self, message: str, mode: object, **_: Any) -> schema.CreateElicitationResponse:
        form = getattr(mode, "requested_schema", None)
        if self.coding_turn and form and (filled := await acp_requests.fill_form(self.coding_turn, message, form)):
            return schema.AcceptElicitationResponse(action="accept", content=filled)
        return schema.DeclineElicitationResponse(action="decline")


def _tool_name(name: str | None, kind: str | None, title: str | None) -> str:
    """The tool's name. The title is used only for Wakeline's own tools, since the model may have written it."""
    if not name and kind in (None, "other") and title and is_own_tool(title):
        return title
    return name or kind or "other"


def _shown_name(call: schema.ToolCallStart) -> str:
    """The call's kind where it has one, since each agent has its own names for its tools."""
    name = _tool_name(call.name, call.kind, call.title)
    return call.kind if call.kind and call.kind != "other" and not is_own_tool(name) else name


def _tool_input(call: schema.ToolCallStart) -> dict[str, Any]:
    """The tool's own input, which has no fixed form, beside ACP's `title` and the `paths` of its `locations`."""
    described = {"title": call.title, "paths": [location.path for location in call.locations or ()]}
    return described | (call.raw_input if isinstance(call.raw_input, dict) else {})
