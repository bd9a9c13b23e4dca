"""A store whose clock the test moves."""

import pytest
from sqlalchemy import select

from wakeline.common import clock
from wakeline.pipeline.inbound.chat import ChatMessage, send_message
from wakeline.pipeline.turns.claim import AdvanceRequest, claim_turns
from wakeline.pipeline.turns.deadlines import turn_jobs
from wakeline.pipeline.turns.finish import finish_turns
from wakeline.pipeline.turns.leases import renew
from wakeline.pipeline.turns.pending import pending_turns
from wakeline.pipeline.turns.views import get_turn
from wakeline.store.store import Store
from wakeline.wire.daemon import Heartbeat, Reply, TurnAdvance
from wakeline.workspace.bindings.rules import BindingChange
from wakeline.workspace.bindings.updates import put_binding
from wakeline.workspace.identity.agents import add_agent
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.identity.vault import Vault
from wakeline.workspace.identity.workspaces import create_workspace, new_workspace_id
from wakeline.workspace.sessions.connections import Client, register

VAULT, CLIENT = Vault("k" * 32), Client("test", "here", "/", "then")


class World:
    """One person, one agent and one daemon connection."""

    def __init__(self, opened):
        self.now = clock.now()
        self.store = Store(opened.database, opened.settings, lambda: self.now)
        self.workspace_id = new_workspace_id()
        self.passes = turn_jobs(self.store)

    def set_up(self, tx):
        member, (agent, _) = create_workspace(tx, "Test"), add_agent(tx, "agent")
        put_binding(tx, VAULT, "agent", "web", "web", BindingChange(settle_ms=0))
        self.person = Caller(workspace_id=tx.workspace_id, type="user", id=member.user_id, name="Sam")
        self.agent = Caller(workspace_id=tx.workspace_id, type="agent", id=agent.id, name="agent")
        self.connection = CLIENT.connection_id(agent.id)
        register(tx, agent.id, CLIENT)

    def write(self, operation, *arguments):
        return self.store.write(self.workspace_id, operation, *arguments)

    async def wait(self, seconds):
        self.now += clock.millis(seconds)
        for work in self.passes:
            await work.run_once(self.now)

    async def say(self, text="hello"):
        return (await self.write(send_message, VAULT, self.person, "agent", ChatMessage(text))).turn_uuid

    def pending(self):
        return self.store.read(pending_turns, self.agent.id, self.connection, None)

    async def claim(self, admission):
        [self.offer] = await self.pending()
        return await self._advance(claim_turns, admission, status="running")

    async def finish(self, admission, text=None, reason=None, usage=None):
        result = {"status": "interrupted", "interrupted_reason": reason} if reason else {"status": "ended"}
        result |= {"reply": text and Reply(text=text), "usage": usage}
        return (await self._advance(finish_turns, admission, **result)).turn

    async def beat(self, *admissions):
        heartbeat = Heartbeat(
            connection_uuid=self.connection, connected_at="", admission_uuids=list(admissions) or None
        )
        return (await self.write(renew, self.agent.id, heartbeat)).stop

    def turn(self, turn_id):
        return self.store.read(get_turn, self.workspace_id, turn_id)

    async def column(self, column):
        return [row[0] for row in await self.store.read(lambda it: it.all(select(column).order_by(column.table.c.id)))]

    def _advance(self, operation, admission, **fields):
        ids = {"session_id": self.offer.session_id, "turn_uuid": self.offer.turn_uuid, "admission_uuid": admission}
        request = TurnAdvance(connection_uuid=self.connection, **ids, **fields)
        return self.store.write_batched(self.workspace_id, operation, AdvanceRequest(self.agent, request))


@pytest.fixture
async def world(store):
    made = World(store)
    await made.write(made.set_up)
    yield made
    await made.store.close()
