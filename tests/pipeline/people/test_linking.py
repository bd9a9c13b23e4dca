"""How an account comes to be linked, and how it does not."""

import pytest

from tests.support.api import message
from tests.support.people import LINKS, link, link_by_code, links, new_code, written_by
from tests.support.turns import said
from tests.support.worker import texts
from wakeline.store.transaction import Reader
from wakeline.workspace.bindings.routing import Routing


async def status_of(admin, *what, binding="chat", **fields):
    return (await admin.signal(written_by(*what, **fields), binding))["status"]


async def test_a_code_proposes_a_link_and_confirming_it_releases_what_was_held(admin, ann, worker):
    assert await status_of(admin, "a1", "early") == "held"
    code = await new_code(ann)
    assert await status_of(admin, "a1", f" `{code.capitalize()}`\r\nSent from my phone") == "recorded"
    assert "To link this account to `Ann`" in (await said(admin, 1))[0]
    [proposed] = await links(ann)
    assert (proposed["sender_id"], proposed["status"]) == ("a1", "unconfirmed")
    assert await status_of(admin, "a1", "still waiting") == "held"

    other = await admin.add_user("Bob")
    assert (await other.call("POST", f"{LINKS}/{proposed['uuid']}/confirm")).status == 404
    assert await links(other) == []
    for _ in range(2):
        assert (await ann.post(f"{LINKS}/{proposed['uuid']}/confirm"))["linked_account"]["status"] == "linked"
    assert texts(await worker.answer()) == ["early", "still waiting"]
    assert (await admin.get("/api/v1/senders"))["senders"] == []
    assert await status_of(admin, "a1") == "accepted"
    assert await status_of(admin, "a1", binding="forge") == "held"

    await ann.delete(f"{LINKS}/{proposed['uuid']}")
    assert await worker.pending() == []
    assert await status_of(admin, "a1") == "held"


@pytest.mark.parametrize(
    "shown", [{"text": "{}", "addressed": False}, {"text": "is {} a code?"}, {"text": "{}"}], ids=str
)
async def test_a_code_that_was_seen_in_a_group_is_of_no_use(admin, ann, shown):
    code = await new_code(ann)
    await admin.signal(message(**shown | {"text": shown["text"].format(code)}))
    assert await status_of(admin, "bystander", code) == "held"
    assert [it["sender_id"] for it in await links(ann)] == (["u1"] if shown == {"text": "{}"} else [])


@pytest.mark.sqlite_only
async def test_codes_and_proposals_expire_and_are_replaced(admin, ann, travel):
    replaced, late = await new_code(ann), await new_code(ann)
    await admin.signal(written_by("a1", replaced))
    await travel(601)
    await admin.signal(written_by("a1", late, author={"trusted": True}))
    assert "used or has expired" in (await said(admin, 1))[0]
    assert await links(ann) == []
    await admin.signal(written_by("a1", await new_code(ann)))
    [proposed] = await links(ann)
    await travel(601)
    assert (await ann.call("POST", f"{LINKS}/{proposed['uuid']}/confirm")).status == 404


@pytest.mark.sqlite_only
async def test_who_never_links(admin, agent, ann, new_workspace):
    await admin.patch(f"/api/v1/users/{ann.uuid}", {"email": "ann@example.com"})
    assert await status_of(admin, "ann@example.com", author={"name": "Ann"}) == "held"
    await admin.put("/api/v1/agents/agent/senders/chat/banned", {"status": "blocked"})
    for sender, author in (("claimed", {"authenticated": False}), ("bot", {"bot": True}), ("banned", {})):
        await admin.signal(written_by(sender, await new_code(ann), author=author))
        assert await links(ann) == [], sender
    elsewhere = await new_workspace()
    await admin.signal(written_by("a1", await new_code(elsewhere)))
    assert await links(admin) == await links(elsewhere) == []
    assert (await agent.call("POST", f"{LINKS}/code")).status == 403


@pytest.mark.sqlite_only
async def test_an_account_has_one_user_and_an_admins_link_is_an_admins_to_remove(admin, ann):
    path, bob = await link(admin, ann, "a1"), await admin.add_user("Bob")
    assert await link(admin, ann, "a1") == path
    body = {"user_uuid": bob.uuid, "agent_uid": "agent", "binding_name": "chat", "sender_id": "a1"}
    assert (await admin.call("POST", LINKS, body)).status == 409
    assert (await admin.call("POST", LINKS, body | {"sender_id": admin.uuid})).status == 400
    assert (await bob.call("POST", LINKS, body | {"sender_id": "b1"})).status == 403
    await admin.signal(written_by("a1", await new_code(bob)))
    assert "linked already" in (await said(admin, 1))[0]
    assert [(await it.call("DELETE", path)).status for it in (bob, ann, admin)] == [404, 403, 200]


async def test_a_block_or_an_approval_of_one_account_holds_for_the_others_at_that_agent(admin, ann, worker):
    await admin.add_agent("other")
    await admin.bind(agent="other")
    await admin.bind("web", "forge", sender_policy="approved")
    for account in (("a1",), ("ann", "forge"), ("a2", "chat", "other")):
        await link(admin, ann, *account)
    assert await status_of(admin, "ann", "held", binding="forge") == "held"
    await admin.put("/api/v1/agents/agent/senders/chat/a1", {"status": "approved"})
    assert len(await worker.pending()) == 1
    await admin.put("/api/v1/agents/agent/senders/chat/a1", {"status": "blocked"})
    assert await worker.pending() == []
    assert await status_of(admin, "ann", binding="forge") == "ignored"
    assert (await admin.signal(written_by("a2"), agent="other"))["status"] == "accepted"


async def test_removal_shuts_accounts_for_which_the_provider_still_vouches(admin, ann, begin):
    await admin.bind(approvers=["a1"])
    path = await link(admin, ann, "a1")
    turn = await begin(written_by("a1", author={"trusted": True}))
    await turn.post("schedules", {"prompt": "go", "cron": "0 9 * * *"})
    await turn.finish()
    waiting = (await admin.signal(written_by("a1")))["turn_uuid"]
    await admin.delete(f"/api/v1/users/{ann.uuid}")
    await admin.turn(waiting, "cancelled")
    assert [it["status"] for it in (await admin.get("/api/v1/schedules"))["schedules"]] == ["cancelled"]
    assert await status_of(admin, "a1", author={"trusted": True}) == "ignored"
    assert [it["status"] for it in await links(admin)] == ["shut"]
    assert (await admin.bind())["approvers"] == []
    await admin.delete(path)
    assert await status_of(admin, "a1", author={"trusted": True}) == "accepted"


async def test_one_budget_covers_all_accounts_and_agents(admin, ann, worker, begin):
    await admin.add_agent("other")
    await admin.bind(agent="other")
    await link(admin, ann, "a1")
    await link(admin, ann, "a2", agent="other")
    await admin.patch(f"/api/v1/users/{ann.uuid}", {"budget": {"turns_per_day": 1}})
    running = await begin(written_by("a1"))
    waiting = (await admin.signal(written_by("a2"), agent="other"))["turn_uuid"]
    assert "person's budget" in (await admin.turn(waiting))["reason"]
    await running.finish()
    await admin.signal(written_by("a1", "/usage"))
    refusal, usage = await said(admin, 2)
    assert "You have used your budget" in refusal and "You, everywhere: 1 of 1 turns" in usage
    [listed] = (await admin.get("/api/v1/budgets"))["budgets"]
    assert (listed["scope"], listed["user_uuid"], listed["agent_uid"]) == ("person", ann.uuid, None)
    assert (listed["used"], listed["waiting"]) == (1, "everyone")
    assert (await admin.get("/api/v1/budgets?agent=other"))["budgets"] == []
    await (await begin(message())).finish()
    await admin.signal(written_by("a1", "later"))
    assert await worker.pending() == []
    await admin.patch(f"/api/v1/users/{ann.uuid}", {"budget": None})
    assert texts(await worker.answer()) == ["later"]


@pytest.mark.sqlite_only
async def test_the_time_zone_follows(admin, ann, begin):
    async def prompt(**author):
        turn = await begin(written_by("ann", author=author), binding="forge")
        await turn.finish()
        return turn.claimed["prompt"]

    await link_by_code(admin, ann, "a1", author={"timezone": "Asia/Tokyo"})
    await link(admin, ann, "ann", "forge")
    assert "time zone Asia/Tokyo" in await prompt()
    assert "time zone Europe/Oslo" in await prompt(timezone="Europe/Oslo")
    assert (await ann.call("PATCH", "/api/v1/me", {"timezone": "Atlantis"})).status == 400
    await ann.patch("/api/v1/me", {"timezone": "new york"})
    assert "time zone America/New_York" in await prompt(timezone="Europe/Oslo")


@pytest.mark.sqlite_only
async def test_intake_reads_links_only_with_the_bindings_and_only_if_there_are_any(server, admin, ann, monkeypatch):
    def count_queries(reader):
        with monkeypatch.context() as patch:
            seen = []
            patch.setattr(reader, "all", lambda query: seen.append(query) or Reader.all(reader, query))
            Routing(reader, admin.workspace_id)
        return len(seen)

    assert await server.services.store.read(count_queries) == 2
    await link(admin, ann, "a1")
    assert await server.services.store.read(count_queries) == 4
