"""Approvals and notifications in the chat that a person has chosen."""

import pytest

from tests.fakes.slack import MEMBER, FakeSlack
from tests.support.api import about, message
from tests.support.people import link, link_by_code, links, written_by
from tests.support.replies import attach
from tests.support.turns import HeldTurn, said
from tests.support.waiting import until
from tests.support.worker import connect

APPROVAL = {"text": "Run it?", "options": ["Allow", "Deny"], "kind": "approval"}


def in_public():
    fact = message(channel="repository", kind="issue")
    fact["channel"]["public"] = True
    return fact


async def press(admin, card, actor, binding="chat", agent="agent"):
    action = {"id": card, "actor_id": actor, "value": "Allow", "trusted": True}
    return (await admin.signal(about("action", "m", channel=f"dm-{actor}", action=action), binding, agent))["status"]


async def cards_sent(admin, count):
    """Waits for `count` messages of any kind."""
    return [it for it in await admin.outbox(count) if it["operation"] == "card"]


async def test_the_right_to_approve_follows_to_another_provider(admin, ann, begin):
    await admin.bind(approvers=["a1"])
    card = (await (await begin(binding="forge")).post("questions", APPROVAL))["uuid"]
    await link(admin, ann, "ann", "forge")
    assert await press(admin, card, "ann", "forge") == "ignored"
    await link(admin, ann, "a1")
    assert await press(admin, card, "ann", "forge") == "accepted"


async def test_a_public_places_approval_goes_to_approvers_alone_through_any_agent(admin, ann, begin):
    await admin.add_agent("other")
    await admin.bind(agent="other", approvers=["b1"])
    await admin.bind("web", "forge", approvers=["ann"])
    await link(admin, ann, "ann", "forge")
    await link_by_code(admin, ann, "a1", notify=True, agent="other")
    await link_by_code(admin, await admin.add_user("Bob"), "b1", notify=True, agent="other")
    turn = await begin(in_public(), binding="forge")
    card = (await turn.post("questions", APPROVAL))["uuid"]
    [sent] = await cards_sent(admin, 3)
    assert sent["text"] == "**agent** asks (Sam, repository):\n\nRun it?"
    assert await press(admin, card, "b1", agent="other") == "stale_action"

    await admin.bind("web", "forge", approvers=[])
    assert await press(admin, card, "a1", agent="other") == "ignored"
    await admin.bind("web", "forge", approvers=["ann"])
    assert await press(admin, card, "a1", agent="other") == "accepted"
    assert (await turn.get(f"questions/{card}"))["answer"] == "Allow"
    assert (await said(admin, 4))[-1] == "Run it?\n\n**Allow** (a1)"


@pytest.mark.sqlite_only
async def test_a_long_request_comes_with_its_file_and_can_be_denied_in_words(admin, ann, begin):
    await admin.bind(approvers=["a1"])
    await link_by_code(admin, ann, "a1", notify=True)
    turn = await begin(written_by("guest", author={"trusted": True}), binding="forge")
    card = (await turn.post("tools/request_approval", {"text": "Run it?", "full_text": "All of it"}))["uuid"]
    assert [it["operation"] for it in await admin.outbox(5)].count("file") == 2
    await admin.signal(written_by("a1", "Deny with a reason"))
    assert "write it as your reply" in (await said(admin, 6))[-1]
    await admin.signal(written_by("a1", "Not on Friday"))
    assert (await turn.get(f"questions/{card}"))["reason"] == "Not on Friday"


@pytest.mark.sqlite_only
async def test_an_admin_approves_delegated_work_in_their_chat(admin, begin):
    specialist = await admin.add_agent("specialist")
    await admin.patch("/api/v1/agents/agent", {"may_delegate_to": ["specialist"]})
    await link_by_code(admin, admin, "boss", notify=True)
    await (await begin()).post("delegations", {"agent": "specialist", "text": "Do it"})
    async with connect(specialist) as worker:
        turn = HeldTurn(worker, await worker.claim())
        card = (await turn.post("questions", APPROVAL))["uuid"]
        await until(lambda: cards_sent(admin, 2))
        assert (await admin.signal(written_by("boss", "allow")))["status"] == "accepted"
        assert (await turn.get(f"questions/{card}"))["answer"] == "Allow"


async def test_notifications_go_to_the_one_chosen_chat_as_text(admin, ann):
    async def assign(title):
        task = {"title": title, "assignee": {"type": "user", "uuid": ann.uuid}}
        await admin.post(f"/api/projects/{project['uuid']}/tasks", task)

    project = await admin.post("/api/projects", {"name": "Launch"})
    first = await link_by_code(admin, ann, "a1")
    await assign("Not yet")
    await ann.patch(first, {"notify": True})
    second = await link(admin, ann, "ann", "forge")
    assert (await ann.call("PATCH", second, {"notify": True})).status == 409
    await admin.signal(written_by("ann"), "forge")
    await ann.patch(second, {"notify": True})
    assert {it["sender_id"]: it["notify"] for it in await links(ann)} == {"a1": False, "ann": True}
    await assign("[Ship](http://x) it")
    _, sent = await admin.outbox(2)
    assert sent["text"].startswith("**\\[Ship\\](http://x) it** (Launch)\n\n")
    assert sent["binding_uuid"] == (await admin.bind("web", "forge"))["uuid"]


@pytest.mark.sqlite_only
async def test_the_adapter_opens_a_chat_with_someone_who_has_not_written(admin, ann):
    async with FakeSlack("webhook") as slack:
        await attach(admin, slack)
        await ann.patch(await link(admin, ann, MEMBER, "provider"), {"notify": True})
        project = await admin.post("/api/projects", {"name": "Launch"})
        task = {"title": "Ship it", "assignee": {"type": "user", "uuid": ann.uuid}}
        await admin.post(f"/api/projects/{project['uuid']}/tasks", task)
        [sent] = await until(lambda: slack.delivered)
        assert "Ship it" in sent.text
