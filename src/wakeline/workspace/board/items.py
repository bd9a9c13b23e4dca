"""Creating, changing, claiming and deleting tasks, ideas, proposals and documents."""

from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import Any

from wakeline.errors import BadRequest, Conflict, Forbidden
from wakeline.i18n import msg
from wakeline.store.transaction import Tx
from wakeline.workspace.board import rules
from wakeline.workspace.board.deletion import erase
from wakeline.workspace.board.events import Change
from wakeline.workspace.board.inputs import Assignee, Edit, ItemInput
from wakeline.workspace.board.item_rows import count, new_item, save
from wakeline.workspace.board.records import Item, Kind
from wakeline.workspace.board.versions import UNCHECKED, BaseVersion, reconcile, require_unchanged
from wakeline.workspace.board.views import Entity, show_item
from wakeline.workspace.board.visible import visible_item, visible_project
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.notifications.parties import Party, get_party
from wakeline.workspace.notifications.project_access import is_closed_to


def create_item(tx: Tx, caller: Caller, project_uuid: str, new: ItemInput) -> Entity:
    actor = rules.writer(caller)
    item = new_item(tx, visible_project(tx, caller, project_uuid).id, new.kind, caller.id)
    _apply(tx, actor, item, new.edit())
    save(tx, actor, None, item)
    return show_item(tx, item)


def change_item(tx: Tx, caller: Caller, uuid: str, changes: ItemInput, basis: BaseVersion = UNCHECKED) -> Entity:
    actor = rules.writer(caller)
    return _edit(tx, actor, visible_item(tx, caller, changes.kind, uuid), changes.edit(), basis)


def claim_item(tx: Tx, caller: Caller, kind: Kind, uuid: str, assignee: Assignee | None = None) -> Entity:
    """Assigns a free item. Of concurrent claims one wins, and repeating one's own claim changes nothing."""
    actor = rules.writer(caller)
    item = visible_item(tx, caller, kind, uuid)
    assignee = assignee or Assignee(type=caller.type, uuid=caller.id)
    _require_unfinished(item, "claimed")
    if item.assignee_id not in (None, _resolve(tx, assignee)):
        raise Conflict(msg("Someone else has this {kind}; choose another, or ask them to release it", kind=kind))
    return _edit(tx, actor, item, Edit(assignee=assignee))


def release_item(tx: Tx, caller: Caller, kind: Kind, uuid: str) -> Entity:
    actor = rules.writer(caller)
    item = visible_item(tx, caller, kind, uuid)
    _require_unfinished(item, "released")
    return _edit(tx, actor, item, Edit(unassign=True))


def delete_item(tx: Tx, caller: Caller, kind: Kind, uuid: str, basis: BaseVersion = UNCHECKED) -> None:
    actor = rules.writer(caller)
    item = visible_item(tx, caller, kind, uuid)
    rules.check_own(actor, item, "delete")
    if actor.type == "agent" and (item.proposal_id or item.status == "approved"):
        raise Forbidden(msg("A person approved this {kind}, so only a person can delete it", kind=kind))
    require_unchanged(item, basis, partial(show_item, tx))
    count(tx, item, -1)
    erase(tx, [Change(item.project_id, item.kind, item.id, "deleted")])


def assign(item: Item, assignee_id: str | None) -> None:
    item.assignee_id = assignee_id
    if item.status in rules.UNFINISHED:
        item.status = rules.TAKEN[item.kind] if assignee_id else "open"


def _edit(tx: Tx, actor: Party, before: Item, edit: Edit, basis: BaseVersion = UNCHECKED) -> Entity:
    after = copy(before)
    _apply(tx, actor, after, edit)
    reconcile(before, after, basis, partial(show_item, tx))
    if before.kind == "proposal" and after != before:
        _check_proposal_edit(actor, before, after)
        if _reworded(before, after) and actor.uuid and actor.uuid not in before.author_ids:
            after.editor_ids = [*(before.editor_ids or ()), actor.uuid]
    save(tx, actor, before, after)
    return show_item(tx, after)


def _apply(tx: Tx, actor: Party, item: Item, edit: Edit) -> None:
    # A form resubmits the current status. That is no change, so it must not undo the status that a new assignee sets.
    status = edit.status if edit.status != item.status else None
    if edit.title is not None:
        item.title = edit.title
    if edit.body is not None:
        item.body = edit.body
    for kind, drafts in (("task", edit.task_drafts), ("document", edit.document_drafts)):
        if drafts is not None:
            item.drafts = (item.drafts or {}) | {kind: _drafted(tx, drafts)}
    if edit.assignee or edit.unassign:
        assignee_id = _resolve(tx, edit.assignee) if edit.assignee else None
        if assignee_id != item.assignee_id:
            rules.check_assignment(actor, item)
            if assignee_id and is_closed_to(tx, item.project_id, assignee_id):
                raise BadRequest("The `assignee` is not a member of this private project")
            assign(item, assignee_id)
    if status and status != item.status:
        _move(actor, item, status)


def _move(actor: Party, item: Item, status: str) -> None:
    if item.kind != "proposal":
        rules.check_move(actor, item, status)
    if status == "open" and item.status in rules.UNFINISHED:
        item.assignee_id = None
    elif status == "assigned" and not item.assignee_id:
        raise BadRequest("The `status` assigned needs an `assignee`")
    elif status in ("in_progress", "elaborating"):
        item.assignee_id = item.assignee_id or actor.uuid
    item.status = status


def _check_proposal_edit(actor: Party, before: Item, after: Item) -> None:
    rules.check_own(actor, before, "change")
    # Only a draft can be reworded, so that a person approves exactly what they reviewed.
    if before.status == "approved" or (_reworded(before, after) and before.status != "draft"):
        raise Conflict(msg("The proposal is {status}; only a draft can be changed", status=before.status))


def _reworded(before: Item, after: Item) -> bool:
    return (before.title, before.body, before.drafts) != (after.title, after.body, after.drafts)


def _require_unfinished(item: Item, verb: str) -> None:
    if item.status not in rules.UNFINISHED:
        raise Conflict(
            msg("The {kind} is {status}, so it cannot be {verb}", kind=item.kind, status=item.status, verb=verb)
        )


def _resolve(tx: Tx, assignee: Assignee) -> str | None:
    return get_party(tx, tx.workspace_id, assignee.type, assignee.uuid).uuid


def _drafted(tx: Tx, drafts: Sequence[ItemInput]) -> list[dict[str, Any]]:
    for draft in drafts:
        if assignee := draft.edit().assignee:
            _resolve(tx, assignee)
    return [draft.model_dump(exclude_none=True) for draft in drafts]
