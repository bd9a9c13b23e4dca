"""Decides whether a coding agent may use a tool."""

import asyncio
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from wakeline.agent.daemon.settings import require_positive
from wakeline.agent.retries import until_answered
from wakeline.agent.runners.tool_requests import ToolRequest
from wakeline.agent.turn import Turn
from wakeline.common.logs import log
from wakeline.errors import BadRequest, Refusal
from wakeline.wire.approvals import ALLOW, ALLOW_FOR_THREAD
from wakeline.wire.text import BOM
from wakeline.wire.turn import Question

MCP_SERVER = "wakeline"
_OWN_TOOL = re.compile(rf"mcp__{MCP_SERVER}__(?!\w*__)\w+")
_MAX_APPROVAL_S = 86_400


def split_rules(text: str) -> list[str]:
    """Splits a list of tools at spaces and commas, except inside a rule's parentheses or a pair of quotes."""
    rules, depth, quote = [""], 0, ""
    for character in text.replace(BOM, ""):
        if quote:
            quote, rules[-1] = ("", rules[-1]) if character == quote else (quote, rules[-1] + character)
        elif not depth and character in "'\"":
            quote = character
        elif not depth and (character.isspace() or character == ","):
            rules.append("")
        else:
            depth = max(depth + (character == "(") - (character == ")"), 0)
            rules[-1] += character
    if depth or quote:
        raise BadRequest(f"WAKELINE_ALLOW_TOOL lacks a closing {quote or ')'} after {rules[-1]}")
    return [rule for rule in rules if rule]


def is_own_tool(tool: str) -> bool:
    return bool(_OWN_TOOL.fullmatch(tool))


@dataclass(frozen=True)
class Verdict:
    allowed: bool
    reason: str | None = None
    """The words that came with a refusal."""

    @property
    def refusal(self) -> str:
        """A refusal as the agent is told it."""
        denied = "This was not approved. Do not try to get around that."
        return f"{denied} The reason given: {self.reason}" if self.reason else denied


@dataclass(frozen=True)
class Permissions:
    allowed_tools: Collection[str] = ()
    timeout_s: float = 600

    def __post_init__(self) -> None:
        require_positive("approval_timeout_s", self.timeout_s)
        if self.timeout_s > _MAX_APPROVAL_S:
            raise BadRequest(f"--approval-timeout-s is at most {_MAX_APPROVAL_S}")

    def allows(self, tool: str) -> bool:
        return is_own_tool(tool) or any(tool.casefold() == name.strip().casefold() for name in self.allowed_tools)

    async def decide(self, turn: Turn, request: ToolRequest) -> Verdict:
        """Unless the tool was allowed in advance, the gateway decides: by the mode, by a grant, or with a card."""
        is_held_back = request.purpose == "plan" or (request.purpose == "edit" and turn.mode == "plan")
        if not is_held_back and any(map(self.allows, (request.tool, request.kind))):
            return Verdict(True)
        wanted = await asyncio.to_thread(request.as_approval, self.timeout_s)
        try:
            asked = await until_answered("approval", partial(turn.tools.request_approval, **wanted.model_dump()))
            question = await turn.answer_to(Question(**asked), self.timeout_s)
        except Refusal as error:
            log.warning("denied, because nobody could be asked", error=error.message)
            return Verdict(False)
        is_allowed = question.answer in (ALLOW, ALLOW_FOR_THREAD)
        if is_allowed and request.purpose == "plan" and turn.mode == "plan":
            turn.mode = "ask"
        return Verdict(is_allowed, question.reason)
