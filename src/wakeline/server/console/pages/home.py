"""Redirects `/` to the console's start page."""

from sqlalchemy import select

from wakeline.pipeline.inbound.chat import WEB
from wakeline.server.console.rendering import url
from wakeline.server.console.sections import Redirect, Section, Visit
from wakeline.store.paging import Paging
from wakeline.store.schema.bindings import configs
from wakeline.store.transaction import Reader
from wakeline.workspace.board.projects import list_projects
from wakeline.workspace.identity.agents import agents_of

section = Section(admins_only=False)


@section.page("/")
def home(reader: Reader, visit: Visit) -> Redirect:
    """The console opens in the chat if the workspace has one agent, no project and no provider."""
    agents = reader.all(agents_of(visit.workspace_id).limit(2))
    providers = select(configs.c.id).where(configs.c.workspace_id == visit.workspace_id, configs.c.adapter != WEB)
    if len(agents) == 1 and not (list_projects(reader, visit.caller, Paging(1)).items or reader.one(providers)):
        return Redirect(url("chat", agents[0].uid))
    return Redirect("/overview" if visit.caller.admin else "/projects")
