"""Optimistic concurrency control, which keeps one edit from overwriting another.

A row has a version, and records the version at which each field last changed. An edit that names its base version
conflicts only if it would replace a field that has changed since.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from wakeline.errors import Conflict
from wakeline.i18n import msg
from wakeline.workspace.board.inputs import MAX_TEXT
from wakeline.workspace.board.records import CommentRow, Item, ProjectRow
from wakeline.workspace.board.text_merge import merge_texts

Row = Item | ProjectRow | CommentRow
RowT = TypeVar("RowT", Item, ProjectRow, CommentRow)


@dataclass(frozen=True)
class BaseVersion:
    """The version that an edit was based on. With no version, the edit is applied unconditionally."""

    versions: tuple[int, ...] = ()
    """There may be several, as `If-Match` allows a list."""
    texts: Mapping[str, str] = field(default_factory=dict)
    """The fields' values at that version. They reveal which fields a form left unchanged, and allow a text merge."""
    overwrites: Mapping[str, int] = field(default_factory=dict)
    """For each conflicting field that the editor chose to overwrite, the version that they were shown."""

    @classmethod
    def at(cls, version: int | None) -> "BaseVersion":
        return cls(() if version is None else (version,))


UNCHECKED = BaseVersion()


class Outdated(Conflict):
    def __init__(self, message: str, fields: list[str], current: object) -> None:
        super().__init__(message)
        self.details = {"fields": fields, "current": current}


class EditConflict(Outdated):
    """Someone else has changed a field that this edit also changes."""


def advance(before: RowT, after: RowT) -> None:
    """Gives a changed row its next version."""
    after.version = before.version + 1
    changed = [name for name, held in _fields(before).items() if getattr(before, held) != getattr(after, held)]
    after.field_versions = (before.field_versions or {}) | dict.fromkeys(changed, after.version)


def reconcile(stored: RowT, edited: RowT, basis: BaseVersion, show: Callable[[RowT], object]) -> None:
    """Merges into `edited` what others have changed since `basis`, or refuses the edit."""
    conflicts = []
    for name in _changed_since(stored, basis):
        if basis.overwrites.get(name, 0) >= _last_change(stored, name):
            continue
        held = _fields(stored)[name]
        mine, theirs, original = getattr(edited, held), getattr(stored, held), basis.texts.get(name)
        if mine == original:
            setattr(edited, held, theirs)
        elif theirs in (mine, original):
            continue
        elif original and (merged := merge_texts(original, mine, theirs)) and len(merged) <= MAX_TEXT:
            setattr(edited, held, merged)
        else:
            conflicts.append(name)
    if conflicts:
        named = ", ".join(f"`{name}`" for name in conflicts)
        raise EditConflict(
            msg(
                "Someone else has changed {named} since you read it, so nothing was saved; make your change "
                "again on version {version}",
                named=named,
                version=stored.version,
            ),
            conflicts,
            show(stored),
        )


def require_unchanged(stored: RowT, basis: BaseVersion, show: Callable[[RowT], object]) -> None:
    """Raises `Outdated` if the row has changed at all. For operations on a whole row, such as deletion or approval."""
    if basis.versions and stored.version not in basis.versions:
        raise Outdated(
            "It has changed since you read it, so nothing was done; read it again first",
            _changed_since(stored, basis),
            show(stored),
        )


def _changed_since(stored: Row, basis: BaseVersion) -> list[str]:
    if not basis.versions:
        return []
    # A version newer than the row's (as after a restore) is ignored, so every field may count as changed.
    read = max((version for version in basis.versions if version <= stored.version), default=0)
    return [name for name in _fields(stored) if _last_change(stored, name) > read]


def _last_change(stored: Row, name: str) -> int:
    return (stored.field_versions or {}).get(name, 1)


def _fields(row: Row) -> dict[str, str]:
    """The public name of each field that can be edited, and the attribute that holds it."""
    if isinstance(row, ProjectRow):
        return {"name": "name", "description": "description"}
    if isinstance(row, CommentRow):
        return {"content": "content"}
    return _ITEM_FIELDS[row.kind]


_PROGRESS = {"status": "status", "assignee": "assignee_id"}
_DRAFTS = {"taskDrafts": "task_drafts", "documentDrafts": "document_drafts"}
_ITEM_FIELDS = {
    "task": {"title": "title", "description": "body", **_PROGRESS},
    "idea": {"title": "title", "content": "body", **_PROGRESS},
    "document": {"title": "title", "content": "body"},
    "proposal": {"title": "title", "description": "body", "status": "status", **_DRAFTS},
}
