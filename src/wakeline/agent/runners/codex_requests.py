"""Translates Codex's requests for approval and for input."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from openai_codex.generated import v2_all as codex

from wakeline.agent.runners.choices import Choice
from wakeline.agent.runners.coding_turn import CodingTurn
from wakeline.agent.runners.grant_rules import Scope, command_scope, is_ordinary, without_shell
from wakeline.agent.runners.previews import file_diff, shown_path
from wakeline.agent.runners.tool_requests import ToolRequest, command_request, edit_request


def shell_request(request: dict[str, Any], directory: Path) -> ToolRequest:
    command, cwd = without_shell(request.get("command") or ""), request.get("cwd") or ""
    network, permissions = request.get("networkApprovalContext"), request.get("additionalPermissions")
    kind, prefix = request.get("kind", "command"), request.get("proposedExecpolicyAmendment")
    is_usual = command and kind == "command" and is_ordinary(cwd, directory) and not (network or permissions)
    place = shown_path(cwd, directory)
    remarks = [
        ("Kind", kind != "command" and kind),
        ("In", place != "." and place),
        ("Purpose", request.get("reason")),
        ("Network", network),
        ("Further permissions", permissions),
    ]
    scope = command_scope(command, [prefix] if prefix else None) if is_usual else Scope()
    return command_request("shell", command, scope, remarks)


def patch_request(changes: Sequence[codex.FileUpdateChange], directory: Path) -> ToolRequest:
    paths, diffs = [], []
    for change in changes:
        paths.append(change.path)
        name = shown_path(change.path, directory)
        # For a file that is added or deleted, `diff` is its content.
        match change.kind.root:
            case codex.UpdatePatchChangeKind(move_path=moved):
                paths += [moved] if moved else []
                diffs.append(f"--- {name}\n+++ {shown_path(moved or change.path, directory)}\n{change.diff.rstrip()}")
            case codex.AddPatchChangeKind():
                diffs.append(file_diff(name, None, change.diff))
            case _:
                diffs.append(file_diff(name, change.diff, None))
    return edit_request("apply_patch", paths, "\n".join(diffs) or "Codex did not say what it would change.", directory)


async def user_input(coding_turn: CodingTurn, request: dict[str, Any]) -> dict[str, Any]:
    """A secret is never asked for, since the conversation would keep it."""
    answers = {}
    for asked in request["questions"]:
        if not asked.get("isSecret"):
            options = [(option["label"], option.get("description")) for option in asked.get("options") or ()]
            if (answer := await coding_turn.choose(Choice(asked["question"], options))) is None:
                break
            answers[asked["id"]] = {"answers": [answer]}
    return {"answers": answers}
