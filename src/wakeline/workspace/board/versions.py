"""Versions keep one edit from erasing another.

A row has a version, and notes the version at which each field last changed. An edit that says which version it was
made from conflicts only where it would replace a field that has changed since.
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
class Basis:
    """What an edit was made from. With no version, the edit applies whatever has changed."""

    versions: tuple[int, ...] = ()
    """`If-Match` may name several."""
    texts: Mapping[str, str] = field(default_factory=dict)
    """Fields as they were at that version. They let a form send back what it did not change, and lines be merged."""
    overwrites: Mapping[str, int] = field(default_factory=dict)
    """For each field whose conflict the editor has been shown, the version that they saw and chose to replace."""

    @classmethod
    def at(cls, version: int | None) -> "Basis":
        return cls(() if version is None else (version,))


UNCHECKED = Basis()


class Outdated(Conflict):
    def __init__(self, message: str, fields: list[str], current: object) -> None:
        super().__init__(message)
        self.details = {"fields": fields, "current": current}


class EditConflict(Outdated):
    """Two edits of the same field."""


def advance(before: RowT, after: RowT) -> None:
    """Gives a changed row its next version."""
    after.version = before.version + 1
    changed = [name for name, held in _fields(before).items() if getattr(before, held) != getattr(after, held)]
    after.field_versions = (before.field_versions or {}) | dict.fromkeys(changed, after.version)


def reconcile(stored: RowT, edited: RowT, basis: Basis, show: Callable[[RowT], object]) -> None:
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


def require_unchanged(stored: RowT, basis: Basis, show: Callable[[RowT], object]) -> None:
    """For an act on the whole row, such as deleting or approving it."""
    if basis.versions and stored.version not in basis.versions:
        raise Outdated(
            "It has changed since you read it, so nothing was done; read it again first",
            _changed_since(stored, basis),
            show(stored),
        )


def _changed_since(stored: Row, basis: Basis) -> list[str]:
    if not basis.versions:
        return []
    # Nothing is known of a version that the row has not reached, as after a restore, so every field counts as changed.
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
