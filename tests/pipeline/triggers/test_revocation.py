"""What a person set going ends when they are removed, demoted or blocked, and nobody else's does."""

import asyncio

import pytest
from sqlalchemy import update

from tests.support.api import message
from tests.support.turns import HeldTurn
from wakeline.store.schema.triggers import callbacks, schedules

SENDER = "/api/v1/agents/agent/senders/chat"


async def arrange(turn):
    await turn.post("callbacks", {"label": "CI", "mode": "standing"})
    await turn.post("schedules", {"prompt": "report", "every_s": 60})


async def statuses(admin):
    """Of the schedules and of the callbacks, oldest first."""
    found = [(await admin.get(f"/api/v1/{it.replace('_', '-')}"))[it] for it in ("schedules", "webhook_endpoints")]
    return [[it["status"] for it in sorted(rows, key=lambda it: it["uuid"])] for rows in found]


async def chat(user, text="hello"):
    return (await user.post("/api/v1/agents/agent/messages", {"text": text}))["turn_uuid"]


@pytest.mark.parametrize("recorded", [True, False], ids=["new", "from the first release"])
async def test_a_removed_members_triggers_and_turns_end(server, admin, worker, recorded):
    member = await admin.add_user()
    await admin.bind("web", "web", approvers=[member.uuid, "other"])
    for user in (admin, member):
        await chat(user)
        turn = HeldTurn(worker, await worker.claim())
        await arrange(turn)
    waiting = await chat(member, "and then")
    for table in () if recorded else (schedules, callbacks):
        await server.services.store.write(
            admin.workspace_id, lambda tx, it: tx.run(update(it).values(requested_by=None)), table
        )

    await admin.delete(f"/api/v1/users/{member.uuid}")
    assert await statuses(admin) == [["active", "cancelled"]] * 2
    assert (await admin.turn(waiting))["status"] == "cancelled"
    assert (await worker.heartbeat())["stop"] == [turn.uuid]
    assert (await admin.patch("/api/v1/agents/agent/signal-bindings/web", {}))["signal_binding"]["approvers"] == [
        "other"
    ]


async def test_a_long_backlog_of_a_removed_member_is_cancelled_in_slices(admin, agent):
    member, kept = await admin.add_user(), await chat(admin)
    backlog = await asyncio.gather(*(chat(member) for _ in range(60)))
    await admin.delete(f"/api/v1/users/{member.uuid}")
    await admin.turn(max(backlog), "cancelled")
    assert [it["uuid"] for it in (await admin.get("/api/v1/turns", status="pending"))["turns"]] == [kept]


async def test_a_schedule_asked_for_on_the_board_ends_with_its_member(admin, agent, worker):
    member, project = await admin.add_user(), await admin.post("/api/projects", {"name": "P"})
    task = {"title": "Watch it", "assignee": {"type": "agent", "uuid": agent.uuid}}
    await member.post(f"/api/projects/{project['uuid']}/tasks", task)
    await arrange(HeldTurn(worker, await worker.claim()))
    await admin.delete(f"/api/v1/users/{member.uuid}")
    assert await statuses(admin) == [["cancelled"]] * 2


@pytest.mark.parametrize("demoted", [True, False])
async def test_a_former_admins_schedule_is_paused_and_their_links_stop_working(admin, worker, demoted):
    leaving = await admin.add_user("Leaving", "admin")
    made = (await leaving.post("/api/v1/schedules", {"agent_uid": "agent", "prompt": "go", "every_s": 60}))["schedule"]
    await leaving.post("/api/v1/schedules", {"agent_uid": "agent", "prompt": "once", "in_s": 0})
    running = HeldTurn(worker, await worker.claim())
    await running.post("callbacks", {"label": "left behind"})
    links = [(await by.post("/api/v1/sign-in-links", {"user_uuid": admin.uuid}))["url"] for by in (leaving, admin)]
    code = (await leaving.post("/api/v1/agents/agent/signal-bindings/chat/pairing-code"))["code"]

    path = f"/api/v1/users/{leaving.uuid}"
    await (admin.patch(path, {"role": "member"}) if demoted else admin.delete(path))
    assert await statuses(admin) == [["paused", "done"], ["cancelled"]]
    assert (await worker.heartbeat())["stop"] == [running.uuid]
    assert [(await admin.with_key(None).call("GET", link)).status == 401 for link in links] == [True, False]
    assert (await admin.signal(message(code, author={"id": "x", "trusted": False})))["status"] == "held"
    assert (await admin.post(f"/api/v1/schedules/{made['uuid']}/resume"))["schedule"]["status"] == "active"


@pytest.mark.parametrize(
    ("blocked", "vouched", "outcome"), [(True, True, "cancelled"), (False, False, "cancelled"), (False, True, "active")]
)
async def test_a_senders_triggers_end_with_their_trust(admin, worker, begin, blocked, vouched, outcome):
    author = {"id": "u2", "trusted": vouched}
    await admin.put(f"{SENDER}/u2", {"status": "approved"})
    await admin.bind(approvers=["u1", "u2"])
    await arrange(await begin(message(id="root")))
    await arrange(await begin(message(id="other", author=author)))
    waiting = [await admin.signal(message(thread_id="root", author=by)) for by in (None, author)]

    [sender] = (await admin.get("/api/v1/senders"))["senders"]
    path = f"/api/v1/senders/{sender['uuid']}"
    await (admin.post(f"{path}/block") if blocked else admin.delete(path))
    assert await statuses(admin) == [["active", outcome]] * 2
    left = [(await admin.turn(it["turn_uuid"]))["status"] for it in waiting]
    assert left == ["pending", "pending" if outcome == "active" else "cancelled"]
    assert (await admin.bind())["approvers"] == ["u1"]
