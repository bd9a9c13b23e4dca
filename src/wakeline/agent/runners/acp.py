"""The runner for any agent that speaks the Agent Client Protocol (ACP) on stdin and stdout."""

import asyncio
import contextlib
import shlex
from collections.abc import AsyncIterator
from typing import Any, cast

import acp
import structlog
from acp import schema

from wakeline.agent.daemon import processes
from wakeline.agent.runner import RunnerUnavailable, TurnFailed
from wakeline.agent.runners.coding import CodingRunner, CodingTurn, Conversation, ConversationGone
from wakeline.agent.runners.permissions import MCP_SERVER, Permissions, is_own_tool
from wakeline.errors import BadRequest

log = structlog.get_logger()

_AUTHENTICATION_REQUIRED = -32000
_QUOTA_EXCEEDED = -32003
_HANDSHAKE_S = 120  # `npx` may have to download the agent first.


class AcpRunner(CodingRunner):
    def __init__(self, permissions: Permissions, command_line: str) -> None:
        super().__init__(permissions)
        try:
            self._command = processes.located(shlex.split(command_line))
        except ValueError as error:
            raise BadRequest(f"--acp is not a valid command line: {error}") from None

    @contextlib.asynccontextmanager
    async def open(self, coding_turn: CodingTurn, resume: str | None) -> AsyncIterator[Conversation]:
        async with processes.spawn(self._command, coding_turn.turn.directory, coding_turn.variables) as child:
            conversation = _AcpConversation(coding_turn, child)
            try:
                await conversation.start(resume)
                yield conversation
                await conversation.close()
                # An agent may save its session only when it exits, so it is given a moment to do that.
                child.stdin.close()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(child.process.wait(), 1)
            except acp.RequestError as error:
                raise _failure(error) from None
            except ConnectionError:
                raise TurnFailed(f"The ACP agent ended without an answer. {await child.failure() or ''}") from None
            finally:
                await conversation.close()


def _failure(error: acp.RequestError) -> Exception:
    if error.code == _AUTHENTICATION_REQUIRED:
        return RunnerUnavailable("The ACP agent is not logged in. Start it once on the daemon's machine and log in")
    if error.code == _QUOTA_EXCEEDED:
        return RunnerUnavailable(f"The ACP agent's quota is spent: {error}")
    return TurnFailed(f"The ACP agent failed: {error} {error.data or ''}")


class _AcpConversation(Conversation):
    """A conversation that is also the ACP client: the agent calls `session_update` and `request_permission`."""

    def __init__(self, coding_turn: CodingTurn, child: processes.Child) -> None:
        self._coding_turn = coding_turn
        self._agent = acp.connect_to_agent(cast(acp.Client, self), child.stdin, child.stdout)
        self._session_id = ""
        self._prompting = False
        self._reply: list[str] = []
        self._reply_is_stale = False
        self._tool_calls: dict[str, schema.ToolCallStart] = {}

    async def start(self, resume: str | None) -> None:
        offered = schema.ClientCapabilities.model_validate({"session": {"tokenUsage": {}}})
        try:
            async with asyncio.timeout(_HANDSHAKE_S):
                initialized = await self._agent.initialize(acp.PROTOCOL_VERSION, offered)
        except TimeoutError:
            raise TurnFailed("The program does not answer in ACP. Does it need an option such as --acp?") from None
        capabilities = initialized.agent_capabilities or schema.AgentCapabilities()
        session_options: dict[str, Any] = {
            "cwd": str(self._coding_turn.turn.directory),
            "mcp_servers": self._mcp_servers(capabilities),
        }
        if not resume:
            self._session_id = (await self._agent.new_session(**session_options)).session_id
            return
        self._session_id = resume
        try:
            if capabilities.session_capabilities and capabilities.session_capabilities.resume:
                await self._agent.resume_session(session_id=resume, **session_options)
            elif capabilities.load_session:
                await self._agent.load_session(session_id=resume, **session_options)
            else:
                raise ConversationGone
        except acp.RequestError as error:
            if error.code in (_AUTHENTICATION_REQUIRED, _QUOTA_EXCEEDED):
                raise
            raise ConversationGone from None

    def _mcp_servers(self, capabilities: schema.AgentCapabilities) -> list[schema.HttpMcpServer]:
        if not (capabilities.mcp_capabilities and capabilities.mcp_capabilities.http):
            log.info("the agent takes no MCP server over HTTP, so it gets no Wakeline tools")
            return []
        token = schema.HttpHeader(name="Authorization", value=f"Bearer {self._coding_turn.turn.token}")
        return [schema.HttpMcpServer(type="http", name=MCP_SERVER, url=self._coding_turn.mcp_url, headers=[token])]

    async def close(self) -> None:
        with contextlib.suppress(ConnectionError):
            await self._agent.close()

    async def ask(self, prompt: str) -> str:
        self._coding_turn.set_conversation(self._session_id)
        self._prompting = True
        text = schema.TextContentBlock(type="text", text=prompt)
        stop_reason = (await self._agent.prompt(session_id=self._session_id, prompt=[text])).stop_reason
        if stop_reason != "end_turn" and not self._reply:
            raise TurnFailed(f"The ACP agent stopped without an answer: {stop_reason}")
        return "".join(self._reply)

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        match update:
            case _ if session_id != self._session_id:
                pass  # The update is from a subagent.
            case _ if not self._prompting:
                pass  # Loading a session replays its history.
            case schema.UsageUpdate(cost=schema.Cost(currency="USD", amount=total)):
                self._coding_turn.set_conversation_cost(total)
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                if self._reply_is_stale:
                    self._reply, self._reply_is_stale = [], False
                self._reply.append(text)
            case schema.ToolCallStart():
                self._reply_is_stale = True  # What came before a tool call was commentary, if anything follows it.
                self._tool_calls[update.tool_call_id] = update
                self._coding_turn.show_tool(_tool_name(update.name, update.kind, update.title))
            case schema.SessionUpdateTokenUsage(usage=usage):
                self._coding_turn.add_usage(usage.input_tokens, usage.output_tokens)

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        # A permission request may carry only the id of a tool call that was announced earlier.
        announced = self._tool_calls.get(tool_call.tool_call_id)
        call = {
            **(announced.model_dump(exclude_none=True) if announced else {}),
            **tool_call.model_dump(exclude_none=True),
        }
        shown = {name: call[name] for name in ("title", "raw_input", "content") if call.get(name)}
        tool = _tool_name(call.get("name"), call.get("kind"), call.get("title"))
        granted = self._coding_turn.permissions.allows(call.get("kind", "")) or await self._coding_turn.may_use(
            tool, shown
        )
        # Never `allow_always`: one approval is for one call.
        wanted = "allow_once" if granted else "reject_once"
        for option in options:
            if option.kind == wanted:
                chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))


def _tool_name(name: str | None, kind: str | None, title: str | None) -> str:
    """The tool's name. The title is used only for Wakeline's own tools, since the model may have written it."""
    if not name and kind in (None, "other") and title and is_own_tool(title):
        return title
    return name or kind or "other"
