"""Decides whether a coding agent may use a tool."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import msgspec

from wakeline.agent.daemon.settings import require_positive
from wakeline.agent.turn import Turn
from wakeline.errors import BadRequest
from wakeline.wire.json import encode
from wakeline.wire.text import BOM

MCP_SERVER = "wakeline"
_OWN_TOOL = re.compile(rf"mcp__{MCP_SERVER}__(?!\w*__)\w+")
_MAX_INPUT_LENGTH = 6000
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
class Permissions:
    allowed_tools: Collection[str] = ()
    timeout_s: float = 600

    def __post_init__(self) -> None:
        require_positive("approval_timeout_s", self.timeout_s)
        if self.timeout_s > _MAX_APPROVAL_S:
            raise BadRequest(f"--approval-timeout-s is at most {_MAX_APPROVAL_S}")

    def allows(self, tool: str) -> bool:
        return is_own_tool(tool) or any(tool.casefold() == name.strip().casefold() for name in self.allowed_tools)

    async def grant(self, turn: Turn, tool: str, tool_input: object) -> bool:
        """Asks in the conversation, unless the tool was allowed in advance."""
        return self.allows(tool) or await turn.approve(request_text(tool, tool_input), timeout_s=self.timeout_s)


def tool_label(tool: str) -> str:
    return "`" + re.sub(r"[`\s]+", " ", tool)[:200] + "`"


def request_text(tool: str, tool_input: object) -> str:
    """The approval request as Markdown. The model's text is fenced, so that it cannot pose as Wakeline's."""
    if not isinstance(tool_input, str):
        tool_input = msgspec.json.format(encode(tool_input)).decode()
    shown, hidden = tool_input[:_MAX_INPUT_LENGTH], len(tool_input) - _MAX_INPUT_LENGTH
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", shown)), default=0))
    warning = f"\n\n**{hidden:,} more characters are not shown.**" if hidden > 0 else ""
    return f"Allow {tool_label(tool)}?\n\n{fence}\n{shown}\n{fence}{warning}"
