"""A coding agent's request to use a tool or to carry out a plan, in the same form for every runner."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec

from wakeline.agent.runners.grant_rules import Scope, edit_scope
from wakeline.agent.runners.previews import MASK, code_preview, masked, prose_preview, shown_path
from wakeline.common.inline_text import as_code
from wakeline.wire.approvals import EDITS, MAX_NEEDS, MAX_RULE_LENGTH, MAX_RULES, NewApproval
from wakeline.wire.json import encode

_MAX_NAMED_FILES = 3


@dataclass(frozen=True)
class ToolRequest:
    tool: str
    """The runner's name for it, as `--allow-tool` takes it."""
    heading: str
    body: str
    language: str = ""
    purpose: Literal["tool", "edit", "plan"] = "tool"
    scope: Scope = field(default_factory=Scope)
    kind: str = ""
    """Its ACP kind, which `--allow-tool` takes too."""

    def as_approval(self, timeout_s: float) -> NewApproval:
        if self.purpose == "plan":
            shown = prose_preview(self.heading, self.body, "plan.md")
        else:
            name = "changes.diff" if self.language == "diff" else "request.txt"
            shown = code_preview(self.heading, self.body, self.language, name)
        needs, rules = self.scope.needs, self.scope.rules
        can_offer = len(rules) <= MAX_RULES and all(map(_can_be_shown, rules))
        return NewApproval(
            **shown.model_dump(),
            purpose=self.purpose,
            needs=[masked(need) for need in needs] if len(needs) <= MAX_NEEDS else [],
            rules=rules if can_offer else [],
            timeout_s=timeout_s,
        )


def _can_be_shown(rule: str) -> bool:
    """A rule is stored and listed as it is, so one that holds a secret or would not fit is not offered."""
    is_plain = len(rule) <= MAX_RULE_LENGTH and rule.isprintable() and "`" not in rule
    return is_plain and MASK not in rule and masked(rule) == rule


def command_request(tool: str, command: str, scope: Scope, remarks: Sequence[tuple[str, object]] = ()) -> ToolRequest:
    """`remarks` are labelled facts that bear on the decision, such as a directory other than the usual one."""
    lines = [f"{label}: {as_code(masked(_as_text(it)), 300)}" for label, it in remarks if it]
    return ToolRequest(tool, "\n\n".join(["Allow this command?", *lines]), command, "sh", scope=scope)


def edit_request(tool: str, paths: Sequence[str], diff: str, directory: Path, *, grantable: bool = True) -> ToolRequest:
    names = ", ".join(as_code(shown_path(path, directory), 120) for path in paths[:_MAX_NAMED_FILES])
    more = f" and {len(paths) - _MAX_NAMED_FILES} more" if len(paths) > _MAX_NAMED_FILES else ""
    scope = edit_scope(paths, directory) if grantable else Scope()
    return ToolRequest(tool, f"Allow this change to {names or 'files'}{more}?", diff, "diff", "edit", scope)


def plan_request(plan: str) -> ToolRequest:
    return ToolRequest("", "**Carry out this plan?**", plan, purpose="plan", scope=Scope(rules=[EDITS]))


def other_request(tool: str, tool_input: object, rules: Sequence[str] = ()) -> ToolRequest:
    scope = Scope(list(rules), list(rules))
    return ToolRequest(tool, f"Allow {as_code(tool, 200)}?", _as_text(tool_input), scope=scope)


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.format(encode(value)).decode()
