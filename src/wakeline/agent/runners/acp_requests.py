"""Translates an ACP agent's permission requests and its forms."""

import shlex
from pathlib import Path
from typing import Any

from acp import schema

from wakeline.agent.runners.choices import Choice
from wakeline.agent.runners.coding_turn import CodingTurn
from wakeline.agent.runners.grant_rules import Scope, command_scope, is_ordinary, without_shell
from wakeline.agent.runners.previews import file_diff, shown_path
from wakeline.agent.runners.tool_requests import ToolRequest, command_request, edit_request, other_request, plan_request

_FILE_KINDS = ("edit", "delete", "move")
_DESCRIBING = {"command", "description", "timeout", "cwd"}


def tool_request(tool: str, call: dict[str, Any], directory: Path, *, repeatable: bool) -> ToolRequest:
    """`repeatable` says that the agent offers to allow such calls always. ACP does not say what that would cover."""
    kind, content = call.get("kind"), call.get("content", [])
    given = call["raw_input"] if isinstance(call.get("raw_input"), dict) else {}
    shown = {name: call[name] for name in ("title", "raw_input", "content") if call.get(name)}
    if kind == "switch_mode":
        texts = [it["content"].get("text", "") for it in content if it["type"] == "content"]
        return plan_request(str(given.get("plan") or "\n\n".join(texts) or call.get("title", "")))
    if kind == "execute" and (command := given.get("command")):
        command = without_shell(shlex.join(map(str, command)) if isinstance(command, list) else str(command))
        more = {name: value for name, value in given.items() if name not in _DESCRIBING and value}
        is_usual = not more and is_ordinary(str(given.get("cwd") or ""), directory)
        scope = command_scope(command, [] if repeatable else None) if is_usual else Scope()
        remarks = [("Purpose", given.get("description")), ("In", given.get("cwd")), ("With", more)]
        return command_request(tool, command, scope, remarks)
    if kind in _FILE_KINDS:
        diffs = [it for it in content if it["type"] == "diff"]
        paths = list(dict.fromkeys(it["path"] for it in (*diffs, *call.get("locations", ()))))
        parts = [file_diff(shown_path(it["path"], directory), it.get("old_text"), it["new_text"]) for it in diffs]
        diff = "\n".join(parts) or other_request(tool, shown).body
        # A move's `locations` may not name where the file goes.
        return edit_request(tool, paths, diff, directory, grantable=kind != "move")
    return other_request(
        tool, shown, [f"Tool({tool})"] if repeatable and call.get("name") and kind != "execute" else []
    )


async def fill_form(coding_turn: CodingTurn, message: str, form: schema.ElicitationSchema) -> dict[str, Any] | None:
    """Asks a card for each field that has choices. None if the form needs any other field, or nobody answers."""
    fields = {name: field for name, field in (form.properties or {}).items() if _choices(field)}
    if not fields or not fields.keys() >= set(form.required or ()):
        return None
    filled = {}
    for name, field in fields.items():
        choices = _choices(field)
        parts = (message, getattr(field, "title", None), getattr(field, "description", None))
        question = "\n\n".join(dict.fromkeys(filter(None, parts)))
        options = [(label, description) for label, (_, description) in choices.items()]
        if (answer := await coding_turn.choose(Choice(question, options, takes_text=False))) not in choices:
            return None
        filled[name] = choices[answer][0]
    return filled


def _choices(field: object) -> dict[str, tuple[str | bool, str | None]]:
    """The value and the description for each label."""
    match field:
        case schema.ElicitationStringPropertySchema(one_of=[_, *_] as options):
            return {it.title: (it.const, it.description) for it in options}
        case schema.ElicitationStringPropertySchema(enum=[_, *_] as values):
            return {it: (it, None) for it in values}
        case schema.ElicitationBooleanPropertySchema():
            return {"Yes": (True, None), "No": (False, None)}
    return {}
