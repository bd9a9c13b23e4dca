"""The input types of the board's operations, shared by REST, MCP and the console."""

from typing import Annotated, Any, ClassVar, Literal

from msgspec import Struct
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from wakeline.i18n import msg
from wakeline.wire.json import storable
from wakeline.wire.text import BOM, without_bom
from wakeline.workspace.board.records import IdeaStatus, Kind, TaskStatus

MAX_TITLE = 500
MAX_TEXT = 500_000
MAX_DRAFTS = 200
MAX_MEMBERS = 500


def _line(value: Any) -> Any:
    return " ".join(storable(value).replace(BOM, "").split()) if isinstance(value, str) else value


def _lines(value: Any) -> Any:
    return without_bom(storable(value)).replace("\r\n", "\n") if isinstance(value, str) else value


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError(msg("it must not be blank"))
    return text


AnyCase = BeforeValidator(_word)
Title = Annotated[str, Field(min_length=1, max_length=MAX_TITLE), BeforeValidator(_line)]
Id = Annotated[str, Field(min_length=1, max_length=128), BeforeValidator(_line)]
Text = Annotated[str, Field(max_length=MAX_TEXT, description="Markdown"), BeforeValidator(_lines)]
Remark = Annotated[Text, AfterValidator(_not_blank)]
Note = Annotated[str, Field(max_length=4000), BeforeValidator(_lines)]


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid", alias_generator=to_camel, validate_by_name=True)


class Assignee(Input):
    type: Annotated[Literal["agent", "user"], AnyCase]
    uuid: Id


class Edit(Struct, frozen=True):
    """What to change in an item of any kind. None leaves a field alone."""

    title: str | None = None
    body: str | None = None
    status: str | None = None
    assignee: Assignee | None = None
    unassign: bool = False
    task_drafts: "list[NewTask] | None" = None
    document_drafts: "list[NewDocument] | None" = None


class ItemInput(Input):
    kind: ClassVar[Kind]

    def edit(self) -> Edit:
        given = dict(self)
        return Edit(
            title=given.get("title"),
            body=given.get("description", given.get("content")),
            status=given.get("status"),
            assignee=given.get("assignee"),
            unassign="assignee" in self.model_fields_set and given["assignee"] is None,
            task_drafts=given.get("task_drafts"),
            document_drafts=given.get("document_drafts"),
        )


_MEMBERS = "Only these people and agents, and admins, see the project. Null opens it to everyone"


class NewProject(Input):
    name: Title
    description: Text | None = None
    members: list[Assignee] | None = Field(None, max_length=MAX_MEMBERS, description=_MEMBERS)


class ProjectMembers(Input):
    members: list[Assignee] | None = Field(max_length=MAX_MEMBERS, description=_MEMBERS)


class ProjectChanges(Input):
    name: Title | None = None
    description: Text | None = None


class NewTask(ItemInput):
    kind = "task"
    title: Title
    description: Text | None = None
    assignee: Assignee | None = None


class TaskChanges(ItemInput):
    kind = "task"
    title: Title | None = None
    description: Text | None = None
    status: Annotated[TaskStatus, AnyCase] | None = None
    assignee: Assignee | None = Field(None, description="null takes the assignee off")


class NewIdea(ItemInput):
    kind = "idea"
    title: Title
    content: Text | None = None
    assignee: Assignee | None = None


class IdeaChanges(ItemInput):
    kind = "idea"
    title: Title | None = None
    content: Text | None = None
    status: Annotated[IdeaStatus, AnyCase] | None = None
    assignee: Assignee | None = Field(None, description="null takes the assignee off")


class NewDocument(ItemInput):
    kind = "document"
    title: Title
    content: Text | None = None


class DocumentChanges(ItemInput):
    kind = "document"
    title: Title | None = None
    content: Text | None = None


class _ProposalInput(ItemInput):
    kind = "proposal"
    description: Text | None = None
    task_drafts: list[NewTask] | None = Field(None, max_length=MAX_DRAFTS, description="Tasks that approval creates")
    document_drafts: list[NewDocument] | None = Field(
        None, max_length=MAX_DRAFTS, description="Documents that approval creates"
    )


class NewProposal(_ProposalInput):
    title: Title


class ProposalChanges(_ProposalInput):
    title: Title | None = None
    status: Annotated[Literal["closed"], AnyCase] | None = Field(None, description="`closed` gives the proposal up")


class Claim(Input):
    assignee: Assignee | None = Field(None, description="For whom to claim it; by default the caller")


class Review(Input):
    note: Note | None = Field(None, description="The reason, for the proposal's creator")


class NewComment(Input):
    target_type: Annotated[Kind, AnyCase]
    target_uuid: Id
    content: Remark


class CommentChanges(Input):
    content: Remark


INPUTS: dict[Kind, tuple[type[ItemInput], type[ItemInput]]] = {
    "task": (NewTask, TaskChanges),
    "idea": (NewIdea, IdeaChanges),
    "proposal": (NewProposal, ProposalChanges),
    "document": (NewDocument, DocumentChanges),
}
"""For each kind, the input types that create and change an item."""
