"""A workspace with two people, two agents and a project, used through the operations."""

import msgspec
import pytest
from sqlalchemy import select

from wakeline.store.paging import Paging
from wakeline.store.schema.event_log import events
from wakeline.store.schema.turns import turns
from wakeline.workspace.board import comments, items, projects, queries
from wakeline.workspace.board.inputs import INPUTS, NewComment, NewProject
from wakeline.workspace.identity.agents import add_agent
from wakeline.workspace.identity.callers import Caller, TurnScope
from wakeline.workspace.identity.users import add_user
from wakeline.workspace.identity.workspaces import create_workspace, new_workspace_id
from wakeline.workspace.notifications import inbox
from wakeline.workspace.sessions.queues import read_sessions
from wakeline.workspace.sessions.records import Place


def party(caller):
    return {"type": caller.type, "uuid": caller.id}


def mention(caller):
    return f"@[{caller.name}]({caller.type}:{caller.id})"


def in_turn(agent, entity, *, board_access=True):
    session_id = Place.subject(agent.id, entity.type, entity.uuid).id
    return msgspec.structs.replace(agent, turn=TurnScope("turn", "admission", session_id, board_access))


class Team:
    @classmethod
    async def create(cls, store):
        team = cls()
        team.store, team.workspace_id = store, new_workspace_id()
        await store.write(team.workspace_id, team._populate)
        return team

    def _populate(self, tx):
        def caller(type, id, name, admin=False):
            return Caller(workspace_id=tx.workspace_id, type=type, id=id, name=name, admin=admin)

        self.admin = caller("user", create_workspace(tx, "Team", "Ada").user_id, "Ada", admin=True)
        self.member = caller("user", add_user(tx, "Mei", "member").id, "Mei")
        self.bot = caller("agent", add_agent(tx, "bot")[0].id, "bot")
        self.other_bot = caller("agent", add_agent(tx, "other-bot")[0].id, "other-bot")
        self.project = projects.create_project(tx, self.admin, NewProject(name="Launch")).uuid

    def do(self, operation, caller, *arguments):
        return self.store.write(self.workspace_id, operation, caller, *arguments)

    def read(self, query, caller, *arguments):
        return self.store.read(query, caller, *arguments)

    def new(self, caller, kind="task", *, project=None, **fields):
        return self.do(
            items.create_item, caller, project or self.project, INPUTS[kind][0](**{"title": "Ship"} | fields)
        )

    def change(self, caller, entity, **fields):
        return self.do(items.change_item, caller, entity.uuid, INPUTS[entity.type][1](**fields))

    def get(self, entity):
        return self.read(queries.get_item, self.admin, entity.type, entity.uuid)

    def comment(self, caller, entity, content):
        new = NewComment(target_type=entity.type, target_uuid=entity.uuid, content=content)
        return self.do(comments.add_comment, caller, new)

    async def comments(self, entity):
        return (await self.read(comments.list_comments, self.admin, entity.type, entity.uuid, Paging())).items[::-1]

    def inbox(self, caller, **selection):
        return self.read(inbox.list_notifications, caller, inbox.Selection(**selection))

    async def told(self, caller):
        return [found.action for found in reversed((await self.inbox(caller)).notifications)]

    def turns(self, agent):
        query = select(turns).where(turns.c.agent_id == agent.id).order_by(turns.c.id)
        return self.store.read(lambda reader: reader.all(query))

    async def session(self, agent, entity):
        return (await self.store.read(read_sessions, [Place.subject(agent.id, entity.type, entity.uuid).id]))[0]

    async def frames(self, audience):
        query = select(events.c.data).where(events.c.workspace_id == self.workspace_id, events.c.audience == audience)
        rows = await self.store.read(lambda reader: reader.all(query.order_by(events.c.seq)))
        return [msgspec.json.decode(row.data) for row in rows]

    async def changes(self):
        return [(frame["entityType"], frame["action"]) for frame in await self.frames(f"project:{self.project}")]


@pytest.fixture
async def team(store):
    return await Team.create(store)
