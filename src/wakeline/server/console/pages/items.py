"""One task, idea, proposal or document, with its comments."""

from typing import Any

from wakeline.server.console.pages.board import kind_of
from wakeline.server.console.rendering import View, url
from wakeline.server.console.sections import Fields, Redirect, Section, Visit
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.board import comments, items, proposals, queries
from wakeline.workspace.board.inputs import INPUTS, CommentChanges, NewComment, Review
from wakeline.workspace.board.projects import get_project
from wakeline.workspace.board.records import Kind
from wakeline.workspace.board.rules import STATUSES, may_approve
from wakeline.workspace.board.views import Proposal
from wakeline.workspace.notifications.parties import everyone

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
        return View(
            "board/item",
            item=item,
            project=get_project(reader, visit.caller, item.project_uuid),
            comments=comments.list_comments(reader, visit.caller, kind, uuid, visit.paging),
            may_approve=isinstance(item, Proposal) and may_approve(visit.caller, item.author_uuids),
            statuses=STATUSES[kind],
            parties=everyone(reader, visit.workspace_id),
        )

    @section.form(f"/{kind}s/{{uuid}}")
    def change(tx: Tx, visit: Visit, uuid: str) -> None:
        items.change_item(
            tx, visit.caller, uuid, INPUTS[kind][1].model_validate(_given(visit.fields)), visit.base_version
        )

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


@section.form("/proposals/{uuid}/submit")
def submit(tx: Tx, visit: Visit, uuid: str) -> None:
    proposals.submit_proposal(tx, visit.caller, uuid)


@section.form("/proposals/{uuid}/review")
def review(tx: Tx, visit: Visit, uuid: str) -> None:
    decide = proposals.approve_proposal if visit.fields["verdict"] == "approve" else proposals.reject_proposal
    decide(tx, visit.caller, uuid, Review(note=visit.fields["note"]).note, visit.base_version)


@section.form("/comments/{uuid}")
def change_comment(tx: Tx, visit: Visit, uuid: str) -> None:
    comments.change_comment(tx, visit.caller, uuid, CommentChanges(content=visit.fields["content"]), visit.base_version)


@section.form("/comments/{uuid}/delete")
def delete_comment(tx: Tx, visit: Visit, uuid: str) -> None:
    comments.delete_comment(tx, visit.caller, uuid)


def _given(fields: Fields) -> dict[str, Any]:
    given = fields.only("title", "description", "content", "status")
    if "assignee" in fields:
        party_type, _, uuid = fields["assignee"].partition(":")
        given["assignee"] = {"type": party_type, "uuid": uuid} if uuid else None
    if "tasks" in fields:
        given["task_drafts"] = [{"title": title} for title in fields.lines("tasks")]
    return given
