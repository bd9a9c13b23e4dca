"""A batch is only a way to go faster."""

import json
import random

import pytest
from sqlalchemy import select

from tests.support.api import about, message
from wakeline.pipeline.inbound.facts import IncomingFact, read_fact
from wakeline.pipeline.inbound.ingress import ingest
from wakeline.store.schema.identity import agents
from wakeline.store.schema.mirror import entries
from wakeline.store.schema.turns import turns
from wakeline.store.transaction import Tx
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.bindings.rules import BindingChange
from wakeline.workspace.bindings.updates import put_binding
from wakeline.workspace.identity.agents import add_agent
from wakeline.workspace.identity.vault import Vault
from wakeline.workspace.identity.workspaces import create_workspace, new_workspace_id

VAULT = Vault("k" * 32)


def set_up(tx):
    create_workspace(tx, "Test")
    config_ref = None
    for uid, policy in (("ann", "may_intervene"), ("bob", "record_only")):
        add_agent(tx, uid)
        change = BindingChange(group_message_policy=policy, config_ref=config_ref)
        binding_id = put_binding(tx, VAULT, uid, "web", "chat", change)
        config_ref = routing_of(tx).by_id[binding_id].config_id
    return config_ref


def random_fact(chance):
    pick = chance.choice
    entry_id, where = f"m{chance.randrange(25)}", {"channel": pick("ab"), "event_id": f"e{chance.randrange(300)}"}
    roll = chance.random()
    if roll < 0.06:
        return about("entry_removed", entry_id, **where)
    if roll < 0.1:
        return about("reaction", entry_id, reaction={"key": "+1", "actor_id": "u", "op": "add"}, **where)
    return message(
        pick(["hello", "bob?", "ann and bob", "other"]),
        id=entry_id,
        thread_id=pick([None, None, "m0", "m1"]),
        reply_to_id=pick([None, None, "m2", "m3"]),
        addressed=chance.random() < 0.4,
        author=pick([{}, {}, {"id": "bot", "bot": True}, {"id": "x", "trusted": False}]),
        provider_time=pick([None, f"2027-01-02T10:0{chance.randrange(5)}:00Z"]),
        **where,
    )


def snapshot(tx):
    mirror = select(entries.c.native_id, entries.c.thread_id, entries.c.text, entries.c.provider_time)
    queued = (
        select(agents.c.uid, entries.c.native_id, turns.c.type, turns.c.seq, turns.c.status, turns.c.thread_id)
        .join(agents, agents.c.id == turns.c.agent_id)
        .outerjoin(entries, entries.c.id == turns.c.entry_id)
        .order_by(turns.c.id)
    )
    return (
        tx.all(mirror.where(entries.c.workspace_id == tx.workspace_id).order_by(entries.c.id)),
        tx.all(queued.where(turns.c.workspace_id == tx.workspace_id)),
    )


def take(tx, facts, size):
    config_id = set_up(tx)
    offers = [IncomingFact(read_fact(json.dumps(fact).encode()), config_id) for fact in facts]
    outcomes = [it for start in range(0, len(offers), size) for it in ingest(tx, offers[start : start + size])]
    return [(it.status, it.reason) for it in outcomes], snapshot(tx)


@pytest.mark.settings(max_bot_turns=2)
@pytest.mark.parametrize("seed", range(4))
async def test_a_batch_gives_the_same_result_as_its_facts_one_by_one(store, seed):
    chance = random.Random(seed)
    facts = [random_fact(chance) for _ in range(120)]
    singly = await store.write(new_workspace_id(), take, facts, 1)
    assert {"accepted", "recorded", "duplicate", "held"} <= {status for status, _ in singly[0]}
    assert await store.write(new_workspace_id(), take, facts, len(facts)) == singly


async def test_a_batch_costs_a_fixed_number_of_statements(store, monkeypatch):
    statements = []

    def counted(run):
        return lambda *args, **parameters: statements.append(args) or run(*args, **parameters)

    for name in ("all", "run", "send", "insert", "insert_new", "upsert", "update"):
        monkeypatch.setattr(Tx, name, counted(getattr(Tx, name)))

    async def cost(count):
        statements.clear()
        await store.write(new_workspace_id(), take, [message(channel=f"c{n % 7}") for n in range(count)], count)
        return len(statements)

    assert await cost(100) == await cost(2) > 0
