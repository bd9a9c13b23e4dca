"""Search over conversations, the board and the trace."""

from typing import get_args

from wakeline.server.console.rendering import View
from wakeline.server.console.sections import Section, Visit
from wakeline.server.console.views.search_results import Targets
from wakeline.store.paging import Page, Paging
from wakeline.store.transaction import Reader
from wakeline.workspace.search.finding import search
from wakeline.workspace.search.indexer import is_behind
from wakeline.workspace.search.sources import Area, shelves_for

section = Section(admins_only=False)

_PAGE = 20


@section.page("/search")
def results(reader: Reader, visit: Visit) -> View:
    areas: list[Area] = [it for it in get_args(Area) if shelves_for(visit.caller, it)]
    area = visit.fields.choice("in", areas)
    hits = search(reader, visit.caller, visit.fields["q"], area, Paging(_PAGE, visit.paging.cursor))
    targets = Targets(reader, visit.caller, traced=area == "trace")
    found = [(hit, target) for hit in hits.items if (target := targets.of(hit))]
    page = Page(found, hits.next_cursor)
    return View("search", page=page, areas=areas, area=area, behind=is_behind(reader, visit.workspace_id))
