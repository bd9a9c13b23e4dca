"""Translates Claude Code's permission requests, its questions and its plans."""

import contextlib
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import claude_agent_sdk as sdk

from wakeline.agent.runners.choices import Choice
from wakeline.agent.runners.coding_turn import CodingTurn
from wakeline.agent.runners.grant_rules import Scope, command_scope, is_ordinary
from wakeline.agent.runners.previews import file_diff, shown_path
from wakeline.agent.runners.tool_requests import ToolRequest, command_request, edit_request, other_request, plan_request

_MAX_READ_BYTES = 1 << 20
_NO_ANSWER = "Nobody answered. Go on with your best judgement, or end your turn with the question."


async def decide(
    coding_turn: CodingTurn, tool: str, tool_input: dict[str, Any], context: sdk.ToolPermissionContext
) -> sdk.PermissionResult:
    if tool == "AskUserQuestion":
        return await _ask(coding_turn, tool_input)
    verdict = await coding_turn.decide(_request(tool, tool_input, context, coding_turn.turn.directory))
    if not verdict.allowed:
        return sdk.PermissionResultDeny(message=verdict.refusal)
    if tool == "ExitPlanMode":
        return sdk.PermissionResultAllow(updated_permissions=[sdk.PermissionUpdate("setMode", mode="default")])
    return sdk.PermissionResultAllow()


async def _ask(coding_turn: CodingTurn, tool_input: dict[str, Any]) -> sdk.PermissionResult:
    answers = {}
    for asked in tool_input["questions"]:
        options = [(option["label"], option.get("description")) for option in asked.get("options", ())]
        answer = await coding_turn.choose(Choice(asked["question"], options, bool(asked.get("multiSelect"))))
        if answer is None:
            break
        answers[asked["question"]] = answer
    if not answers:
        return sdk.PermissionResultDeny(message=_NO_ANSWER)
    return sdk.PermissionResultAllow(updated_input=tool_input | {"answers": answers})


def _request(tool: str, tool_input: dict[str, Any], context: sdk.ToolPermissionContext, directory: Path) -> ToolRequest:
    allowing = [it for it in context.suggestions if it.type == "addRules" and it.behavior == "allow"]
    rules = [rule for update in allowing for rule in update.rules or ()]
    match tool, tool_input:
        case "Bash", {"command": str(command)}:
            unsandboxed = tool_input.get("dangerouslyDisableSandbox")
            outside = context.blocked_path if not is_ordinary(context.blocked_path or "", directory) else None
            # Without a suggestion Claude Code has a doubt that no rule would settle, such as an `ask` rule or a hook.
            grantable = rules and all(rule.tool_name == "Bash" for rule in rules) and not (outside or unsandboxed)
            scope = command_scope(command, list(_prefixes(rules))) if grantable else Scope()
            remarks = [("Purpose", tool_input.get("description")), ("Reaches", outside)]
            return command_request(tool, command, scope, [*remarks, ("Outside the sandbox", unsandboxed)])
        case "ExitPlanMode", _:
            return plan_request(str(tool_input.get("plan") or "It is in my messages above."))
        case (("Write" | "Edit" | "NotebookEdit"), ({"file_path": str(path)} | {"notebook_path": str(path)})):
            diff = file_diff(shown_path(path, directory), *_versions(tool, tool_input, directory / path))
            # Claude Code gives a reason when more than the mode makes it ask, as for a sensitive file.
            return edit_request(tool, [path], diff, directory, grantable=not context.decision_reason)
    named = [f"{rule.tool_name}({rule.rule_content})" if rule.rule_content else rule.tool_name for rule in rules]
    return other_request(tool, tool_input, named)


def _prefixes(rules: list[sdk.types.PermissionRuleValue]) -> Iterator[list[str]]:
    for rule in rules:
        if (content := rule.rule_content or "").endswith((" *", ":*")):
            with contextlib.suppress(ValueError):
                yield shlex.split(content[:-2])


def _versions(tool: str, tool_input: dict[str, Any], path: Path) -> tuple[str | None, str]:
    """The text before and after the change: of the whole file if it can be read, else of the part that changes."""
    if tool == "NotebookEdit":
        cell = f"cell {tool_input.get('cell_id', '')}: {tool_input.get('edit_mode', 'replace')}"
        return "", f"{cell}\n{tool_input.get('new_source', '')}"
    current = None
    with contextlib.suppress(OSError, ValueError):
        if path.exists():
            is_readable = path.is_file() and path.stat().st_size <= _MAX_READ_BYTES
            current = path.read_text(errors="replace") if is_readable else "(all that it holds now)"
    if tool == "Write":
        return current, str(tool_input.get("content", ""))
    old, new = str(tool_input.get("old_string", "")), str(tool_input.get("new_string", ""))
    if current and old and old in current and (tool_input.get("replace_all") or current.count("\n") < 2000):
        return current, current.replace(old, new, -1 if tool_input.get("replace_all") else 1)
    return old, new
