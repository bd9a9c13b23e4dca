"""Data for the frame around every page: the sidebar, the unread count, and the page's position in the event log."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import select

from wakeline.store.paging import Page, Paging
from wakeline.store.schema.identity import agents, workspaces
from wakeline.store.transaction import Reader
from wakeline.workspace.board.projects import list_projects
from wakeline.workspace.board.views import Project
from wakeline.workspace.identity.agents import agents_of
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.notifications.inbox import unread_count
from wakeline.workspace.sessions.connections import Presence

_SIDEBAR_LIMIT = 8


@dataclass(frozen=True)
class Shell:
    me: Caller
    workspace: str
    cursor: int
    unread: int
    projects: Page[Project]
    agents: list[Any]
    more_agents: bool
    online: set[str]


def read_shell(reader: Reader, caller: Caller) -> Shell:
    workspace = reader.one(select(workspaces).where(workspaces.c.id == caller.workspace_id))
    found = reader.all(agents_of(caller.workspace_id).order_by(agents.c.uid).limit(_SIDEBAR_LIMIT + 1))
    presence = Presence(reader, [agent.id for agent in found])
    return Shell(
        me=caller,
        workspace=workspace.name,
        cursor=workspace.event_seq,
        unread=unread_count(reader, caller),
        projects=list_projects(reader, caller, Paging(_SIDEBAR_LIMIT)),
        agents=found[:_SIDEBAR_LIMIT],
        more_agents=len(found) > _SIDEBAR_LIMIT,
        online={agent.id for agent in found if presence.live(agent.id)},
    )
