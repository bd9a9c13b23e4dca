"""Reading the board. Lists are newest first, and a page costs the same however much a project holds."""

from dataclasses import dataclass

from msgspec import Struct
from sqlalchemy import ColumnElement, select

from wakeline.errors import BadRequest
from wakeline.i18n import msg
from wakeline.store.paging import Page, Paging, read_page
from wakeline.store.schema.board import item_counts, items
from wakeline.store.statements import select_as
from wakeline.store.transaction import Reader
from wakeline.workspace.board.mentions import mention_of
from wakeline.workspace.board.records import IN_A_PROJECT, Item, Kind
from wakeline.workspace.board.rules import STATUSES
from wakeline.workspace.board.views import Entity, show_item, show_items
from wakeline.workspace.board.visible import visible_item, visible_project
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.identity.names import fold
from wakeline.workspace.notifications.parties import everyone
from wakeline.workspace.notifications.project_access import hidden_projects


@dataclass(frozen=True)
class ItemFilter:
    """Selects a project's items of one kind, and optionally of one status."""

    project_uuid: str
    kind: Kind
    status: str | None = None


class Tally(Struct, rename="camel"):
    total: int
    by_status: dict[str, int]


@dataclass(frozen=True)
class Column:
    status: str
    total: int
    page: Page[Entity]


class Member(Struct):
    type: str
    uuid: str | None
    name: str
    mention: str
    """The text that mentions this member in a comment."""


def get_item(reader: Reader, caller: Caller, kind: Kind, uuid: str) -> Entity:
    return show_item(reader, visible_item(reader, caller, kind, uuid))


def list_items(reader: Reader, caller: Caller, wanted_items: ItemFilter, paging: Paging) -> Page[Entity]:
    project = visible_project(reader, caller, wanted_items.project_uuid)
    conditions = [items.c.project_id == project.id, items.c.kind == wanted_items.kind]
    if wanted_items.status:
        if fold(wanted_items.status) not in STATUSES[wanted_items.kind]:
            known = ", ".join(STATUSES[wanted_items.kind])
            raise BadRequest(
                msg("`status` must be one of {known}", known=known) if known else msg("A document has no `status`")
            )
        conditions.append(items.c.status == fold(wanted_items.status))
    return _page(reader, paging, *conditions)


def list_assignments(reader: Reader, caller: Caller, paging: Paging) -> Page[Entity]:
    """The tasks and ideas, in any project, that wait for the caller's work."""
    shown = [items.c.project_id.not_in(hidden)] if (hidden := hidden_projects(reader, caller)) else []
    return _page(reader, paging, items.c.owed_by == caller.id, IN_A_PROJECT, *shown)


def count_items(reader: Reader, caller: Caller, project_uuid: str) -> dict[Kind, Tally]:
    project = visible_project(reader, caller, project_uuid)
    tallies = {kind: Tally(0, dict.fromkeys(filter(None, statuses), 0)) for kind, statuses in STATUSES.items()}
    for row in reader.all(select(item_counts).where(item_counts.c.project_id == project.id)):
        tallies[row.kind].total += row.total
        if row.status:
            tallies[row.kind].by_status[row.status] = row.total
    return tallies


def columns(reader: Reader, caller: Caller, project_uuid: str, kind: Kind, limit: int = 50) -> list[Column]:
    """Returns the first page of items in each status. `list_items` reads further pages."""
    return [
        Column(status, total, list_items(reader, caller, ItemFilter(project_uuid, kind, status), Paging(limit)))
        for status, total in count_items(reader, caller, project_uuid)[kind].by_status.items()
    ]


def list_members(reader: Reader, caller: Caller, search: str = "", limit: int = 50) -> list[Member]:
    """The users and agents whose name contains `search`; those whose name starts with it come first."""
    wanted = fold(search).removeprefix("@")
    found = [party for party in everyone(reader, caller.workspace_id) if wanted in fold(party.name)]
    found.sort(key=lambda party: (not fold(party.name).startswith(wanted), fold(party.name), party.uuid))
    return [Member(party.type, party.uuid, party.name, mention_of(party)) for party in found[:limit]]


def _page(reader: Reader, paging: Paging, *conditions: ColumnElement[bool]) -> Page[Entity]:
    page = read_page(reader, select_as(Item, items).where(*conditions), items.c.id, paging)
    return Page(show_items(reader, [Item(*row) for row in page.items]), page.next_cursor)
