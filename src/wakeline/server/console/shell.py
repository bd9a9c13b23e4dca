"""What surrounds every page: the sidebar, the bell, and the place in the event log that the page shows."""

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

_IN_SIDEBAR = 8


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
    found = reader.all(agents_of(caller.workspace_id).order_by(agents.c.uid).limit(_IN_SIDEBAR + 1))
    presence = Presence(reader, [agent.id for agent in found])
    return Shell(
        me=caller,
        workspace=workspace.name,
        cursor=workspace.event_seq,
        unread=unread_count(reader, caller),
        projects=list_projects(reader, caller, Paging(_IN_SIDEBAR)),
        agents=found[:_IN_SIDEBAR],
        more_agents=len(found) > _IN_SIDEBAR,
        online={agent.id for agent in found if presence.live(agent.id)},
    )
