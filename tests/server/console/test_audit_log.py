"""Whom a record names, when there is none, and who may read the log."""

import asyncio
import re

import pytest
from playwright.async_api import expect

from tests.support.api import direct_message
from tests.support.turns import HeldTurn
from wakeline.workspace.identity.links import setup_link
from wakeline.workspace.identity.workspaces import NO_WORKSPACE


async def records(admin, **narrowing):
    return (await admin.get("/api/v1/audit", limit=500, **narrowing))["records"]


def who(record):
    return tuple(record["actor"][name] for name in ("type", "id", "via"))


async def test_changes_that_share_a_transaction_keep_their_own_actors(admin):
    admins = [await admin.add_user(f"Admin {number}", "admin") for number in range(8)]
    await asyncio.gather(*(it.add_agent(f"of-{it.uuid}") for it in admins))
    found = {it["subject"]["name"]: it["actor"]["id"] for it in await records(admin, area="agent")}
    assert found == {f"of-{it.uuid}": it.uuid for it in admins}
    assert [it["action"] for it in await records(admin, actor=admins[0].uuid)] == ["key.issued", "agent.added"]


async def test_a_change_that_is_undone_or_changes_nothing_leaves_no_record(admin, agent):
    before = await records(admin)
    half_right = {"budget": {"turns_per_day": 3}, "may_delegate_to": ["nobody"]}
    assert (await admin.call("PATCH", "/api/v1/agents/agent", half_right)).status == 400
    assert (await admin.put("/api/v1/configuration", {"agents": {"new": {}}, "dry_run": True}))["changes"]
    await admin.put("/api/v1/configuration", (await admin.get("/api/v1/configuration"))["configuration"])
    assert await records(admin) == before


async def test_a_record_says_what_a_field_was_and_outlives_its_subject(admin, agent):
    binding = await admin.bind("webhook", "hook", config={"auth": "bearer", "secret": "a-made-up-secret-for-tests"})
    change = {"sender_policy": "anyone", "config": {"secret": "another-made-up-secret-for-tests"}}
    await admin.patch("/api/v1/agents/agent/signal-bindings/hook", change)
    await admin.delete("/api/v1/agents/agent")
    removed, changed, _ = await records(admin, subject=binding["uuid"])
    assert (removed["action"], removed["subject"]["name"]) == ("binding.removed", "agent/hook")
    assert changed["details"] == {"sender_policy": {"from": "trusted", "to": "anyone"}, "config": "changed"}


async def test_messages_and_turns_write_no_record(admin, worker):
    before = await records(admin)
    await admin.signal(direct_message())
    await worker.answer("Hello")
    await admin.outbox(1)
    assert await records(admin) == before


async def test_what_is_done_in_a_chat_names_its_sender_and_not_the_key_that_posted_it(admin, worker):
    code = (await admin.post("/api/v1/agents/agent/signal-bindings/chat/pairing-code"))["code"]
    await admin.signal(direct_message(code))
    await admin.signal(direct_message("/mode edits"))
    await admin.signal(direct_message("Push it"))
    turn = HeldTurn(worker, await worker.claim())
    await turn.post("questions", {"text": "Push?", "options": ["Allow", "Deny"], "kind": "approval"})
    await admin.outbox(3)
    await admin.signal(direct_message("Allow"))
    answered, changed, paired = await records(admin, actor="u1")
    assert {who(it) for it in (answered, changed, paired)} == {("sender", "u1", "chat")}
    assert (answered["action"], answered["details"]) == ("approval.answered", {"answer": "Allow", "turn": turn.uuid})
    assert (changed["details"], paired["action"]) == ({"mode": {"from": None, "to": "edits"}}, "sender.paired")


async def test_an_agent_s_schedule_names_the_agent_and_its_way_in(admin, agent, worker):
    await admin.signal(direct_message())
    turn = HeldTurn(worker, await worker.claim())
    uuid = (await turn.post("schedules", {"prompt": "Report", "in_s": 3600}))["schedule"]["uuid"]
    params = {"name": "cancel_schedule", "arguments": {"uuid": uuid}}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    await turn.call("POST", "/api/mcp", call, headers={"Accept": "application/json, text/event-stream"})
    found = [(it["action"], *who(it)) for it in await records(admin, area="schedule")]
    assert found == [("schedule.cancelled", "agent", agent.uuid, "mcp"), ("schedule.added", "agent", agent.uuid, "api")]


async def test_the_first_set_up_is_recorded(server, stranger):
    link = await server.services.store.write(NO_WORKSPACE, setup_link, server.url)
    await stranger.submit(link, workspace="Acme", name="Ada", email="ada@example.com", password="a made-up password")
    signed_in, *earlier = (await stranger.open("/api/v1/audit")).data["records"]
    assert (signed_in["actor"]["name"], signed_in["details"]) == ("Ada", {"method": "setup"})
    assert [it["action"] for it in earlier] == ["user.password_set", "user.changed", "user.added"]


@pytest.mark.sqlite_only
async def test_only_the_workspace_s_admins_read_it(admin, agent, new_workspace):
    for other in (agent, await admin.add_user()):
        assert (await other.call("GET", "/api/v1/audit")).status == 403
    assert await records(await new_workspace(), actor=admin.uuid) == []
    assert "must be one of agent" in (await admin.call("GET", "/api/v1/audit?area=agents")).error["message"]


@pytest.mark.sqlite_only
async def test_the_page_narrows_to_an_area_and_a_person(admin, browse_as):
    kim = await admin.add_user("Kim", "admin")
    await kim.add_agent("helper")
    page = await browse_as(admin)
    await page.get_by_role("link", name="Audit log").click()
    await page.get_by_label("Kind").select_option("agent")
    await expect(page.locator("tbody tr")).to_have_text([re.compile("Kim.*Added an agent.*helper", re.DOTALL)])
    await page.get_by_role("link", name="Kim").click()
    await expect(page.locator("tbody tr")).to_have_count(2)
