"""The board's tools. They call the operations that REST calls."""

from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Struct
from pydantic import Field, create_model

from wakeline.pipeline.tools.declaration import Effect
from wakeline.server.api.services import Services
from wakeline.server.mcp.tool import Tool
from wakeline.store.paging import Page, Paging
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.board import comments, items, projects, proposals, queries
from wakeline.workspace.board.inputs import INPUTS, AnyCase, Id, Input, NewComment, NewProject
from wakeline.workspace.board.records import Kind
from wakeline.workspace.board.rules import STATUSES, TAKEN
from wakeline.workspace.board.versions import BaseVersion
from wakeline.workspace.board.views import Entity
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.notifications.parties import Party

_CREATE_DESCRIPTIONS: dict[Kind, str] = {
    "task": "Creates a task. An `assignee` is notified, and woken if it is an agent; `list_members` has the uuids.",
    "idea": "Records an idea: something worth thinking through that is not yet a plan.",
    "proposal": "Drafts a proposal: tasks and documents that are created when a person approves it."
    " Nobody is asked to review it until you call `submit_proposal`.",
    "document": "Creates a Markdown document.",
}
_UPDATE_DESCRIPTIONS: dict[Kind, str] = {
    "task": "Set `status` to in_progress when you start a task of yours, and to to_verify when you have finished."
    " You cannot set your own task to done. To review another's, set it to done, or back to in_progress.",
    "idea": "Set `status` to elaborated when you have thought through an idea that you claimed.",
    "proposal": "Only a draft of your own can be changed. A list of drafts replaces the old one whole.",
    "document": "`content` replaces the whole text, so read the document first and give its `version`.",
}


class Summary(Struct, rename="camel", omit_defaults=True):
    """An entity without its text, so that a list fits in a model's context."""

    uuid: str
    type: str
    project_uuid: str
    title: str
    status: str | None = None
    assignee: Party | None = None


class Paged(Input):
    limit: int = Field(50, ge=1, le=500)
    cursor: str | None = Field(None, description="The `nextCursor` of the page before")

    @property
    def paging(self) -> Paging:
        return Paging(self.limit, self.cursor)


class OfProject(Input):
    project_uuid: Id = Field(description="From `list_projects`")


class ListDocuments(Paged, OfProject):
    pass


class ListItems(ListDocuments):
    status: str | None = None


class ListComments(Paged):
    target_type: Annotated[Kind, AnyCase]
    target_uuid: Id


class ListMembers(Input):
    search: str = Field("", description="Part of a name")


class Versioned(Input):
    version: int | None = Field(
        None, ge=0, description="The `version` that you read. Give it, so that you erase nobody's later change"
    )

    @property
    def basis(self) -> BaseVersion:
        return BaseVersion.at(self.version)


def summarise(entity: Entity) -> Summary:
    state = getattr(entity, "status", None), getattr(entity, "assignee", None)
    return Summary(entity.uuid, entity.type, entity.project_uuid, entity.title, *state)


def _listed(name: str, page: Page[Any]) -> dict[str, Any]:
    return {name: page.items, "nextCursor": page.next_cursor}


def _summaries(name: str, page: Page[Entity]) -> object:
    return _listed(name, page.shown(summarise))


def _read_tool(name: str, text: str, arguments: type[Input], query: Callable[[Reader, Caller, Any], object]) -> Tool:
    return Tool(name, text, arguments, lambda app, caller, given: app.store.read(query, caller, given), "reads")


def _write_tool(
    name: str, text: str, arguments: type[Input], write: Callable[[Tx, Caller, Any], object], effect: Effect = "writes"
) -> Tool:
    async def run(app: Services, caller: Caller, given: Input) -> object:
        return await app.store.write(caller.workspace_id, write, caller, given)

    return Tool(name, text, arguments, run, effect)


def _with_uuid(kind: Kind, base: type[Input] = Input) -> type[Input]:
    """Extends `base` with a `uuid` field whose public name depends on the kind, such as `taskUuid`."""
    return create_model(base.__name__, __base__=base, uuid=(Id, Field(alias=f"{kind}Uuid")))


def _tools_for(kind: Kind) -> list[Tool]:
    new, changes = INPUTS[kind]
    statuses = ", ".join(STATUSES[kind])

    def list_(reader: Reader, caller: Caller, given: ListDocuments) -> object:
        wanted = queries.ItemFilter(given.project_uuid, kind, getattr(given, "status", None))
        return _summaries(f"{kind}s", queries.list_items(reader, caller, wanted, given.paging))

    def delete(tx: Tx, caller: Caller, given: Any) -> object:
        items.delete_item(tx, caller, kind, given.uuid, given.basis)
        return {"deleted": True}

    return [
        _read_tool(
            f"list_{kind}s",
            f"Lists a project's {kind}s, newest first and without their text."
            + (f" `status` narrows them to one of {statuses}." if statuses else ""),
            ListItems if statuses else ListDocuments,
            list_,
        ),
        _read_tool(
            f"get_{kind}",
            f"Reads one {kind} in full. `list_comments` has its discussion.",
            _with_uuid(kind),
            lambda reader, caller, given: queries.get_item(reader, caller, kind, given.uuid),
        ),
        _write_tool(
            f"create_{kind}",
            _CREATE_DESCRIPTIONS[kind],
            create_model(new.__name__, __base__=(new, OfProject)),
            lambda tx, caller, given: items.create_item(tx, caller, given.project_uuid, given),
        ),
        _write_tool(
            f"update_{kind}",
            f"Changes only the fields that you give. {_UPDATE_DESCRIPTIONS[kind]}",
            _with_uuid(kind, create_model(changes.__name__, __base__=(changes, Versioned))),
            lambda tx, caller, given: items.change_item(tx, caller, given.uuid, given, given.basis),
        ),
        _write_tool(
            f"delete_{kind}",
            f"Deletes one {kind} that you created, with its comments.",
            _with_uuid(kind, Versioned),
            delete,
            "deletes",
        ),
    ]


def _claim_tools(kind: Kind) -> list[Tool]:
    return [
        _write_tool(
            f"claim_{kind}",
            f"Takes an open {kind} for yourself. If someone else got it first, this fails and you should pick another.",
            _with_uuid(kind),
            lambda tx, caller, given: items.claim_item(tx, caller, kind, given.uuid),
        ),
        _write_tool(
            f"release_{kind}",
            f"Gives back the {kind} that you cannot finish, so that it is open again. Say why with `add_comment`.",
            _with_uuid(kind),
            lambda tx, caller, given: items.release_item(tx, caller, kind, given.uuid),
        ),
    ]


TOOLS = [
    _read_tool(
        "list_projects",
        "Lists the projects, newest first. Every task, idea, proposal and document is in one.",
        Paged,
        lambda reader, caller, given: _listed("projects", projects.list_projects(reader, caller, given.paging)),
    ),
    _read_tool(
        "get_project",
        "Reads a project, and how many tasks, ideas, proposals and documents it has in each status.",
        OfProject,
        lambda reader, caller, given: {
            "project": projects.get_project(reader, caller, given.project_uuid),
            "counts": queries.count_items(reader, caller, given.project_uuid),
        },
    ),
    _write_tool(
        "create_project", "Creates a project. Look in `list_projects` first.", NewProject, projects.create_project
    ),
    _read_tool(
        "list_members",
        "Finds users and agents: `type` and `uuid` make an `assignee`, and `mention` goes into a comment as it is.",
        ListMembers,
        lambda reader, caller, given: {"members": queries.list_members(reader, caller, given.search)},
    ),
    _read_tool(
        "list_assignments",
        "Lists the unfinished tasks and ideas that are assigned to you, in all projects.",
        Paged,
        lambda reader, caller, given: _summaries("assignments", queries.list_assignments(reader, caller, given.paging)),
    ),
    *(tool for kind in INPUTS for tool in _tools_for(kind)),
    *(tool for kind in INPUTS if kind in TAKEN for tool in _claim_tools(kind)),
    _write_tool(
        "submit_proposal",
        "Asks for a person's review of your draft. You cannot approve it yourself, and are notified of the decision.",
        _with_uuid("proposal", Versioned),
        lambda tx, caller, given: proposals.submit_proposal(tx, caller, given.uuid, given.basis),
    ),
    _read_tool(
        "list_comments",
        "Lists the comments on a task, an idea, a proposal or a document, newest first.",
        ListComments,
        lambda reader, caller, given: _listed(
            "comments", comments.list_comments(reader, caller, given.target_type, given.target_uuid, given.paging)
        ),
    ),
    _write_tool(
        "add_comment",
        "Comments on an entity. `@[Name](user:UUID)` notifies a person and `@[Name](agent:UUID)` wakes an agent."
        " If this entity woke you, your final reply becomes a comment by itself: do not post it here too.",
        NewComment,
        comments.add_comment,
    ),
]
