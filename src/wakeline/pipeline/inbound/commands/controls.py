"""The commands for a coding agent's session: `/mode`, `/model`, `/allowed` and `/diff`."""

import re

from msgspec.structs import replace

from wakeline.i18n import join_messages, msg
from wakeline.pipeline.inbound.approvers import unpinged
from wakeline.pipeline.inbound.commands.invocation import CommandResult, Invocation
from wakeline.pipeline.turns.control import signal_runner
from wakeline.store.actors import Actor
from wakeline.wire.approvals import DEFAULT_MODEL, DIFF_REQUESTED, Mode
from wakeline.workspace.audit.recording import changes, record
from wakeline.workspace.identity.names import fold
from wakeline.workspace.sessions.controls import Controls, Grant

_MODES: dict[Mode, str] = {
    "ask": msg("The mode is `ask`: I ask before I edit a file or run a command."),
    "edits": msg("The mode is `edits`: I edit files in my directory unasked, and ask before I run a command."),
    "plan": msg("The mode is `plan`: I edit nothing until an approver allows my plan."),
}
_MODEL = re.compile(r"[A-Za-z0-9][\w.:/@\[\]-]{0,199}", re.ASCII)
_NOT_IN_PUBLIC = msg("Not here, since this conversation is public.")


def mode(call: Invocation) -> CommandResult:
    controls = Controls.of(call.session)
    typed, request = _first_word(call)
    chosen = next((it for it in _MODES if it == fold(typed)), None)
    if chosen is None:
        usage = msg("An approver can change it with `{mark}mode ask|edits|plan`.", mark=call.mark)
        return _not_run([_MODES[controls.mode or "ask"], usage], request)
    if not call.by_approver():
        return _not_run([msg("Only an approver can change the mode.")], request)
    controls.mode, controls.mode_by = chosen, call.sender_name
    return _changed(call, controls, _MODES[chosen], request)


def model(call: Invocation) -> CommandResult:
    controls = Controls.of(call.session)
    typed, request = _first_word(call)
    if not _MODEL.fullmatch(typed):
        usage = msg("An approver can change it with `{mark}model NAME` or `{mark}model default`.", mark=call.mark)
        return _not_run([_model_in_words(controls), usage], request)
    if not call.by_approver():
        return _not_run([msg("Only an approver can change the model.")], request)
    controls.model = (controls.model and DEFAULT_MODEL) if fold(typed) == DEFAULT_MODEL else typed
    return _changed(call, controls, _model_in_words(controls), request)


def allowed(call: Invocation) -> CommandResult:
    controls = Controls.of(call.session)
    if call.is_public():
        return CommandResult(_NOT_IN_PUBLIC)
    verb, which = _first_word(call)
    if fold(verb) != "revoke" or not controls.grants:
        return CommandResult(_listing(call, controls))
    if not call.by_approver():
        return CommandResult(msg("Only an approver can revoke a grant."))
    revoked = _named(controls.grants, which)
    if not revoked:
        return CommandResult(join_messages("\n\n", [msg("I have revoked nothing."), _listing(call, controls)]))
    controls.grants = [it for it in controls.grants if it not in revoked]
    return _changed(call, controls, msg("Revoked: {rules}.", rules=", ".join(f"`{it.rule}`" for it in revoked)))


def diff(call: Invocation) -> CommandResult:
    """Queues a turn that a coding runner answers without its model. A running turn answers in its place."""
    if call.is_public():
        return CommandResult(_NOT_IN_PUBLIC)
    data = {"message": "Show the changes that you have made so far, as a diff."}
    wake = replace(call.wake, type=DIFF_REQUESTED, data=data, first=True, entry_id=None, sender_id=None)
    wake.settle_ms = wake.burst_ms = wake.hold_ms = 0
    turn = call.queues.append(call.session.place(), wake)
    if running := call.running():
        signal_runner(call.queues.tx, running, "diff")
    return CommandResult(None, turn.id)


def _first_word(call: Invocation) -> tuple[str, str]:
    word, *rest = call.command.argument.split(maxsplit=1) or [""]
    return word.strip("`").rstrip(".,:"), "".join(rest)


def _not_run(lines: list[str], request: str) -> CommandResult:
    return CommandResult(join_messages(" ", [*lines, msg("I have not run your message.")] if request else lines))


def _changed(call: Invocation, controls: Controls, change: str, request: str = "") -> CommandResult:
    details = changes(_audited(Controls.of(call.session)), _audited(controls))
    by = Actor("sender", call.sender.id, call.sender_name, "chat")
    record(call.queues.tx, "conversation.changed", call.session.id, call.binding.full_name, by=by, **details)
    controls.store(call.queues, call.session)
    turn_id = call.carry(request).turn_id if request else None
    return CommandResult(change, turn_id, carries_message=bool(request), traced=True)


def _audited(controls: Controls) -> dict[str, object]:
    return {"mode": controls.mode, "model": controls.model, "grants": len(controls.grants)}


def _model_in_words(controls: Controls) -> str:
    if controls.model not in (None, DEFAULT_MODEL):
        return msg("New turns here use the model `{name}`.", name=controls.model)
    return msg("New turns here use my default model.")


def _listing(call: Invocation, controls: Controls) -> str:
    lines = [_MODES[controls.mode or "ask"], ""]
    if not controls.grants:
        return join_messages("\n", [*lines, msg("Nothing has been allowed for this thread.")])
    lines += [msg("Allowed for this thread:"), ""]
    lines += [f"{number}. `{it.rule}` ({unpinged(it.by)})" for number, it in enumerate(controls.grants, 1)]
    usage = msg("An approver can send `{mark}allowed revoke NUMBER` or `{mark}allowed revoke all`.", mark=call.mark)
    return join_messages("\n", [*lines, "", usage])


def _named(grants: list[Grant], typed: str) -> list[Grant]:
    """The grants that `typed` names: `all`, a rule, or numbers of the list. If one number is wrong, none."""
    if fold(typed).rstrip(".") == "all":
        return grants
    by_number = {str(number): it for number, it in enumerate(grants, 1)}
    numbers = dict.fromkeys(fold(typed).replace(",", " ").rstrip(".").split())
    if numbers.keys() <= by_number.keys():
        return [by_number[number] for number in numbers]
    return [it for it in grants if it.rule == typed.strip("` ")]
