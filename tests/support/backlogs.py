"""Fills a workspace with as much unfinished work as a test or a benchmark asks for, without a server."""

from sqlalchemy import func, select

from wakeline.server.ops.secret_key import open_vault
from wakeline.store.schema import metadata
from wakeline.store.slices import BulkWrites
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.bindings.rules import BindingChange
from wakeline.workspace.bindings.updates import put_binding
from wakeline.workspace.board import projects
from wakeline.workspace.board.inputs import NewProject
from wakeline.workspace.board.item_rows import new_item
from wakeline.workspace.identity.agents import add_agent
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.identity.workspaces import create_workspace, new_workspace_id
from wakeline.workspace.sessions.queues import Queues
from wakeline.workspace.sessions.records import Place, Wake

_AT_ONCE = 2000


class Backlogs:
    def __init__(self, store, caller):
        self.store, self.caller = store, caller

    @classmethod
    async def start(cls, store):
        admin = await store.write(new_workspace_id(), create_workspace, "Busy")
        return cls(store, Caller(workspace_id=admin.workspace_id, type="user", id=admin.user_id, name="A", admin=True))

    def write(self, operation, *arguments):
        return self.store.write(self.caller.workspace_id, operation, *arguments)

    async def count(self, table, **values):
        table = metadata.tables[table]
        query = select(func.count()).select_from(table).filter_by(**values)
        return await self.store.read(lambda reader: reader.scalar(query))

    async def finish(self):
        while await BulkWrites(self.store).run_once(self.store.now()):
            pass

    async def add_agent(self, uid, size):
        """With a binding `chat` that has `size` each of turns, unsent replies and schedules, and some held senders."""
        await self.write(add_agent, uid)
        await self.write(put_binding, await open_vault(self.store), uid, "web", "chat", BindingChange())
        binding = await self.write(lambda tx: routing_of(tx).named(uid, "chat"))
        for start in range(0, size, _AT_ONCE):
            await self.write(_queue_turns, binding, range(start, min(start + _AT_ONCE, size)))
        owner = {"binding_id": binding.id}
        await self.add_rows("outbox", size, status="pending", sent_ids=[], **owner)
        place = {"deliver_to": None, "channel_id": None}
        await self.add_rows("schedules", size, agent_id=binding.agent_id, status="paused", place=place, **owner)
        await self.add_rows("senders", min(size, 500), status="approved", **owner)
        return binding

    async def add_project(self, size):
        """With `size` tasks, of which the last has `size` comments. Returns both ids."""
        project = await self.write(projects.create_project, self.caller, NewProject(name="Big"))
        for start in range(0, size, _AT_ONCE):
            task_id = await self.write(self._add_tasks, project.uuid, min(_AT_ONCE, size - start))
        await self.add_rows("comments", size, target_type="task", target_id=task_id, content="A comment")
        return project.uuid, task_id

    async def add_unread(self, size):
        await self.add_rows("notifications", size, recipient_id=self.caller.id)
        inbox = {"recipient_id": self.caller.id, "workspace_id": self.caller.workspace_id, "unread": size, "muted": []}
        await self.write(lambda tx: tx.upsert(metadata.tables["inboxes"], [inbox]))

    async def add_rows(self, table, size, **values):
        """Other columns that need a value get an empty one."""
        table = metadata.tables[table]
        needed = [column for column in table.c if not column.nullable and column.server_default is None]
        empty = {column.name: {"BIGINT": 0, "BOOLEAN": False}.get(str(column.type), "") for column in needed}
        row = empty | {"workspace_id": self.caller.workspace_id} | values
        for start in range(0, size, _AT_ONCE):
            count = min(_AT_ONCE, size - start)
            await self.write(
                lambda tx, count: tx.insert(table, [row | {"id": tx.new_id()} for _ in range(count)]), count
            )

    def _add_tasks(self, tx, project_id, count):
        tasks = [new_item(tx, project_id, "task", self.caller.id) for _ in range(count)]
        for task in tasks:
            task.assignee_id = task.owed_by = self.caller.id
        tx.insert(metadata.tables["items"], tasks)
        return tasks[-1].id


def _queue_turns(tx, binding, numbers):
    queues = Queues(tx)
    for number in numbers:
        place = Place.subject(binding.agent_id, "schedule", str(number))
        place.binding_id = binding.id
        queues.append(place, Wake(type="cron.fire", data={"prompt": "Report"}))
    queues.save()
