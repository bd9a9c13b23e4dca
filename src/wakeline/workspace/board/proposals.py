"""Submits, approves and rejects proposals. Approval turns a proposal's drafts into tasks and documents."""

from copy import copy
from functools import partial
from typing import Any

from wakeline.errors import Conflict, Forbidden
from wakeline.i18n import msg
from wakeline.store.transaction import Tx
from wakeline.workspace.audit.recording import record
from wakeline.workspace.board import rules
from wakeline.workspace.board.inputs import INPUTS
from wakeline.workspace.board.item_rows import new_item, save
from wakeline.workspace.board.items import assign
from wakeline.workspace.board.records import Item, Kind
from wakeline.workspace.board.versions import UNCHECKED, BaseVersion, require_unchanged
from wakeline.workspace.board.views import Entity, show_item
from wakeline.workspace.board.visible import visible_item
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.notifications.parties import Party, canonical, find_parties
from wakeline.workspace.notifications.project_access import admitted

_DRAFTED: tuple[Kind, ...] = ("task", "document")


def submit_proposal(tx: Tx, caller: Caller, uuid: str, basis: BaseVersion = UNCHECKED) -> Entity:
    actor = rules.writer(caller)
    before = visible_item(tx, caller, "proposal", uuid)
    rules.check_own(actor, before, "submit")
    if before.status != "draft":
        raise Conflict(msg("The proposal is {status}; only a draft can be submitted", status=before.status))
    require_unchanged(before, basis, partial(show_item, tx))
    after = _moved(before, "pending", None)
    save(tx, actor, before, after)
    return show_item(tx, after)


def reject_proposal(
    tx: Tx, caller: Caller, uuid: str, note: str | None = None, basis: BaseVersion = UNCHECKED
) -> Entity:
    before = _under_review(tx, caller, uuid, "reject", basis)
    after = _moved(before, "draft", note)
    record(tx, "proposal.rejected", before.id, before.title)
    save(tx, Party.of(caller), before, after)
    return show_item(tx, after)


def approve_proposal(
    tx: Tx, caller: Caller, uuid: str, note: str | None = None, basis: BaseVersion = UNCHECKED
) -> Entity:
    before = _under_review(tx, caller, uuid, "approve", basis)
    if not rules.may_approve(caller, before.author_ids):
        raise Forbidden("You wrote or edited this proposal, so someone else must approve it")
    after = _moved(before, "approved", note)
    record(tx, "proposal.approved", before.id, before.title)
    after.drafts, created = {}, []
    for kind in _DRAFTED:
        for draft in (before.drafts or {}).get(kind, ()):
            created.append(_item_from_draft(tx, before, kind, draft))
            after.drafts.setdefault(kind, []).append(draft | {"uuid": created[-1].id})
    save(tx, Party.of(caller), before, after)
    for item in created:
        save(tx, Party.of(caller), None, item)
    return show_item(tx, after)


def _under_review(tx: Tx, caller: Caller, uuid: str, verb: str, basis: BaseVersion) -> Item:
    proposal = visible_item(tx, caller, "proposal", uuid)
    if caller.type != "user":
        raise Forbidden(msg("Only a person can {verb} a proposal; its creator is notified when one does", verb=verb))
    if proposal.status != "pending":
        raise Conflict(
            msg(
                "The proposal is {status}; only a pending one, which was submitted, can be reviewed",
                status=proposal.status,
            )
        )
    require_unchanged(proposal, basis, partial(show_item, tx))
    return proposal


def _moved(proposal: Item, status: str, note: str | None) -> Item:
    after = copy(proposal)
    after.status, after.review_note = status, note or None
    return after


def _item_from_draft(tx: Tx, proposal: Item, kind: Kind, draft: dict[str, Any]) -> Item:
    edit = INPUTS[kind][0].model_validate(draft).edit()
    item = new_item(tx, proposal.project_id, kind, proposal.creator_id)
    item.title, item.body, item.proposal_id = edit.title or "", edit.body or "", proposal.id
    # If the draft's assignee has since been removed, or may not see the project, the task is left open.
    assignees = admitted(tx, item.project_id, [canonical(edit.assignee.uuid)] if edit.assignee else [])
    for assignee_id in find_parties(tx, tx.workspace_id, assignees):
        assign(item, assignee_id)
    return item
