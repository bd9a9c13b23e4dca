"""Repair in bulk: the page counts a selection, and its button acts on what was counted."""

from typing import Any, get_args

from wakeline.errors import Refusal
from wakeline.pipeline.turns.bulk_repair import Action, Selection, Target, begin_repair, count_selected, statuses_for
from wakeline.server.console.rendering import View, url
from wakeline.server.console.sections import Fields, Redirect, Section, Visit
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.bindings.routing import Routing
from wakeline.workspace.identity.agents import agents_of

section = Section(admins_only=True)

_NARROWING = ("agent", "binding", "since", "until")


@section.page("/repair")
def count(reader: Reader, visit: Visit) -> View:
    fields, target = visit.fields, _target(visit.fields)
    action: Action = fields.choice("action", get_args(Action)) or "retry"
    statuses = statuses_for(target, action)
    selection = Selection(action=action, status=fields.choice("status", statuses), **fields.filled(*_NARROWING))
    outcome: dict[str, Any] = {"counted": None, "problem": None}
    try:
        outcome["counted"] = count_selected(reader, visit.workspace_id, target, selection)
    except Refusal as refusal:
        outcome["problem"] = refusal.message
    return View(
        "trace/repair",
        target=target,
        selection=selection,
        statuses=statuses,
        agents={agent.uid: agent.uid for agent in reader.all(agents_of(visit.workspace_id))},
        bindings={it.name: it.name for it in Routing(reader, visit.workspace_id).by_id.values()},
        **outcome,
    )


@section.form("/repair")
def confirm(tx: Tx, visit: Visit) -> Redirect:
    target = _target(visit.fields)
    selection = Selection.model_validate(visit.fields.filled("action", "status", "through", *_NARROWING))
    begin_repair(tx, target, selection)
    return Redirect(url("turns", agent=selection.agent) if target == "turns" else url("deliveries"))


def _target(fields: Fields) -> Target:
    return fields.choice("target", get_args(Target)) or "turns"
