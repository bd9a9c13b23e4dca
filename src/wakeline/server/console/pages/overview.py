"""The state of the whole gateway at a glance."""

from wakeline.pipeline.tools.cards import list_open_cards
from wakeline.pipeline.turns.views import list_agents
from wakeline.server.console.rendering import View
from wakeline.server.console.sections import Section, Visit
from wakeline.server.console.views.figures import MAX_COUNT, SAMPLE, count_in_status, count_open_cards, read_figures
from wakeline.server.console.views.first_reply import best_reply
from wakeline.store.paging import Paging
from wakeline.store.schema.bindings import senders
from wakeline.store.schema.outbox import outbox
from wakeline.store.schema.turns import turns
from wakeline.store.transaction import Reader

section = Section(admins_only=True)


@section.page("/overview")
def overview(reader: Reader, visit: Visit) -> View:
    workspace_id, paging = visit.workspace_id, Paging()
    stuck = (turns, "dead"), (outbox, "failed"), (senders, "held")
    return View(
        "overview",
        figures=read_figures(reader, workspace_id),
        counts={status: count_in_status(reader, workspace_id, table, status) for table, status in stuck},
        questions=count_open_cards(reader, workspace_id),
        agents=list_agents(reader, workspace_id, paging),
        bindings=visit.bindings.page(reader, workspace_id, None, paging).items,
        reply=best_reply(reader, workspace_id),
        public_url=visit.app.public_url,
        sample=SAMPLE,
        most_counted=MAX_COUNT,
    )


@section.page("/questions")
def questions(reader: Reader, visit: Visit) -> View:
    return View("questions", page=list_open_cards(reader, visit.workspace_id, visit.paging))
