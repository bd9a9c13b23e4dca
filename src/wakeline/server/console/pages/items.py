"""One task, idea, proposal or document, with its comments."""

from typing import Any

from wakeline.errors import BadRequest, Conflict, NotFound
from wakeline.server.console.draft_forms import Draft, draft_digest, retitled
from wakeline.server.console.pages.board import kind_of
from wakeline.server.console.rendering import View, url
from wakeline.server.console.sections import Fields, Redirect, Section, Visit
from wakeline.server.console.views.agent_work import read_work
from wakeline.server.console.views.namesakes import distinct_names
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.board import comments, items, proposals, queries
from wakeline.workspace.board.inputs import INPUTS, CommentChanges, NewComment, ProposalChanges, Review
from wakeline.workspace.board.mentions import Names
from wakeline.workspace.board.privacy import assignable
from wakeline.workspace.board.projects import get_project
from wakeline.workspace.board.records import Kind
from wakeline.workspace.board.rules import STATUSES, may_approve
from wakeline.workspace.board.views import Proposal
from wakeline.workspace.board.visible import visible_item

section = Section(admins_only=False)


@section.form("/projects/{uuid}/{shelf}")
def create(tx: Tx, visit: Visit, uuid: str, shelf: str) -> Redirect | None:
    new = INPUTS[kind_of(shelf)][0].model_validate(_given(visit.fields))
    item = items.create_item(tx, visit.caller, uuid, new)
    return Redirect(url(shelf, item.uuid)) if new.kind in ("proposal", "document") else None


def _add_routes(kind: Kind) -> None:
    @section.page(f"/{kind}s/{{uuid}}")
    def show(reader: Reader, visit: Visit, uuid: str) -> View:
        item = queries.get_item(reader, visit.caller, kind, uuid)
        parties = assignable(reader, visit.workspace_id, item.project_uuid)
        return View(
            "board/item",
            item=item,
            project=get_project(reader, visit.caller, item.project_uuid),
            comments=comments.list_comments(reader, visit.caller, kind, uuid, visit.paging),
            may_approve=isinstance(item, Proposal) and may_approve(visit.caller, item.author_uuids),
            statuses=STATUSES[kind],
            draft_digest=draft_digest,
            parties=parties,
            names=distinct_names(reader, visit.workspace_id),
            mentions=Names(reader, visit.workspace_id).spans,
            work=read_work(reader, [(item, party) for party in parties]),
        )

    @section.form(f"/{kind}s/{{uuid}}")
    def change(tx: Tx, visit: Visit, uuid: str) -> None:
        given = _given(visit.fields)
        if given.pop("task_drafts", None) is not None and visit.fields["tasks"] != visit.fields.get("was.tasks"):
            given["task_drafts"] = retitled(_drafts(tx, visit, uuid, "task"), visit.fields.lines("tasks"))
        items.change_item(tx, visit.caller, uuid, INPUTS[kind][1].model_validate(given), visit.base_version)

    @section.form(f"/{kind}s/{{uuid}}/delete")
    def delete(tx: Tx, visit: Visit, uuid: str) -> Redirect:
        project = url("projects", queries.get_item(tx, visit.caller, kind, uuid).project_uuid)
        items.delete_item(tx, visit.caller, kind, uuid)
        return Redirect(project if kind == "task" else f"{project}/{kind}s")

    @section.form(f"/{kind}s/{{uuid}}/comments")
    def comment(tx: Tx, visit: Visit, uuid: str) -> None:
        new = NewComment(target_type=kind, target_uuid=uuid, content=visit.fields["content"])
        comments.add_comment(tx, visit.caller, new)


for _kind in STATUSES:
    _add_routes(_kind)


@section.form("/proposals/{uuid}/drafts/{kind}/{number}")
def change_draft(tx: Tx, visit: Visit, uuid: str, kind: str, number: str) -> None:
    drafts = {str(position): draft for position, draft in enumerate(_drafts(tx, visit, uuid, kind))}
    if number not in drafts:
        raise NotFound("Someone has removed this draft")
    if draft_digest(drafts[number]) != visit.fields["digest"]:
        raise Conflict("Someone has changed these drafts since you opened this one. Copy your text, and open it again.")
    drafts[number] = drafts[number] | _given(visit.fields)
    items.change_item(tx, visit.caller, uuid, ProposalChanges.model_validate({f"{kind}_drafts": [*drafts.values()]}))


@section.form("/proposals/{uuid}/submit")
def submit(tx: Tx, visit: Visit, uuid: str) -> None:
    proposals.submit_proposal(tx, visit.caller, uuid)


@section.form("/proposals/{uuid}/review")
def review(tx: Tx, visit: Visit, uuid: str) -> None:
    decide = {"approve": proposals.approve_proposal, "reject": proposals.reject_proposal}.get(visit.fields["verdict"])
    if decide is None:
        raise BadRequest("Choose whether to approve the proposal or send it back")
    decide(tx, visit.caller, uuid, Review(note=visit.fields["note"]).note, visit.base_version)


@section.form("/comments/{uuid}")
def change_comment(tx: Tx, visit: Visit, uuid: str) -> None:
    comments.change_comment(tx, visit.caller, uuid, CommentChanges(content=visit.fields["content"]), visit.base_version)


@section.form("/comments/{uuid}/delete")
def delete_comment(tx: Tx, visit: Visit, uuid: str) -> None:
    comments.delete_comment(tx, visit.caller, uuid)


def _drafts(tx: Tx, visit: Visit, uuid: str, kind: str) -> list[Draft]:
    return list((visible_item(tx, visit.caller, "proposal", uuid).drafts or {}).get(kind, ()))


def _given(fields: Fields) -> dict[str, Any]:
    given = fields.only("title", "description", "content", "status")
    if "assignee" in fields:
        party_type, _, uuid = fields["assignee"].partition(":")
        given["assignee"] = {"type": party_type, "uuid": uuid} if uuid else None
    if "tasks" in fields:
        given["task_drafts"] = [{"title": title} for title in fields.lines("tasks")]
    return given
