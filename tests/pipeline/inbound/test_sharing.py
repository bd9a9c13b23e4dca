"""Several bindings on one account, and replies that go elsewhere."""

import pytest

from tests.fakes.slack import FakeSlack
from tests.support.api import about, message
from tests.support.worker import connect, texts
from wakeline.pipeline.inbound.binding_removal import drop_bindings
from wakeline.workspace.bindings.routing import routing_of


@pytest.fixture
async def slack(admin, agent):
    """One Slack app for `agent` and for the younger `helper`."""
    async with FakeSlack() as fake:
        binding = await admin.bind("slack", "slack", config=fake.config())
        fake.webhook_urls, fake.helper = binding["webhook_urls"], await admin.add_agent("helper", name="助手")
        await admin.bind("slack", "slack", "helper", config_ref=binding["config_ref"])
        yield fake


async def woken(admin):
    return [turn["agent_uid"] for turn in (await admin.get("/api/v1/turns"))["turns"]][::-1]


async def test_two_bindings_one_message_one_mirror_row_two_turns(admin, agent, mirrored):
    await admin.add_agent("helper")
    await admin.bind(agent="helper", config_ref=(await admin.bind())["config_ref"])
    fact = message()
    for uid in ("agent", "helper"):
        await admin.signal(fact, agent=uid)
    assert await woken(admin) == ["agent", "helper"]
    assert len(await mirrored()) == 1


async def test_the_agent_named_first_else_the_oldest_binding(admin, slack):
    for text in ("HELPER, ask agent", "助手さん、お願い", "agent, ask helper", "hello", "no helpers here"):
        await slack.mention(text)
    assert await woken(admin) == ["helper", "helper", "agent", "agent", "agent"]


async def test_an_account_that_is_called_after_an_agent_names_it_unless_another_name_follows(admin, slack):
    for text in ("@helper look", "can helper do it?"):
        await slack.mention(text)
    await slack.say("@helper agent is down")
    assert await woken(admin) == ["helper", "agent", "helper"]


async def test_a_thread_stays_with_who_last_wrote_and_an_edit_wakes_no_second_agent(admin, slack):
    root = await slack.mention("helper, look")
    async with connect(slack.helper) as helper:
        await helper.answer("looking")
    await admin.outbox(1)
    await slack.write("and then?", thread=root)
    await slack.edit(root, "<@U00FAKEBOT01> agent, look")
    assert await woken(admin) == ["helper", "helper"]


async def test_only_a_binding_whose_filter_passes_is_chosen_or_sees_the_entry(admin, slack, worker):
    await admin.bind("slack", "slack", filters={"cel": '!signal.entry.text.contains("payroll")'})
    root = await slack.mention("agent, the payroll")
    await slack.mention("agent, anything else?", thread=root)
    assert await woken(admin) == ["helper", "agent"]
    assert "payroll" not in (await worker.claim())["prompt"]


async def test_deliver_to_keeps_one_thread_per_session_and_answers_continue_it(admin, worker):
    await admin.bind(name="alerts", deliver_to={"binding": "chat", "channel_id": "ops"})

    def alert(text, thread):
        return admin.signal(message(text, kind="alert_stream", reply_mode="none", thread_id=thread), "alerts")

    sessions = []
    for text, thread in (("disk", "a"), ("cpu", "b"), ("disk again", "a")):
        await alert(text, thread)
        sessions.append((await worker.answer(f"about {text}"))["ids"]["sessionId"])
        rows = await admin.outbox(len(sessions))
    root = rows[0]["sent_entry_ids"][0]
    entries = (await admin.get(f"/api/v1/channels/{rows[0]['channel_uuid']}/entries"))["entries"][::-1]
    assert [entry["thread_id"] for entry in entries] == [None, None, root]
    await admin.signal(message("which disk?", channel="ops", thread_id=root, addressed=False))
    claimed = await worker.claim()
    assert (claimed["ids"]["sessionId"], texts(claimed)) == (sessions[0], ["which disk?"])
    assert "about disk again" in claimed["prompt"]
    assert "cpu" not in claimed["prompt"]


async def test_a_carrier_cannot_be_deleted_until_nothing_delivers_through_it(admin, agent):
    path, to_chat = "/api/v1/agents/agent/signal-bindings", {"binding": "chat", "channel_id": "ops"}
    await admin.patch(f"{path}/chat", {"deliver_to": to_chat})
    await admin.bind(name="alerts", deliver_to=to_chat, enabled=False)
    waiting = await admin.signal(message())
    refused = await admin.call("DELETE", f"{path}/chat")
    assert (refused.status, refused.error["message"].endswith(": binding alerts")) == (409, True)
    assert (await admin.turn(waiting["turn_uuid"]))["status"] == "pending"
    await admin.patch(f"{path}/alerts", {"deliver_to": None})
    await admin.delete(f"{path}/chat")


async def test_an_agent_is_removed_although_its_bindings_deliver_to_each_other(admin, agent):
    await admin.bind(name="alerts", deliver_to={"binding": "chat", "channel_id": "ops"})
    await admin.delete("/api/v1/agents/agent")
    assert (await admin.get("/api/v1/signal-bindings"))["signal_bindings"] == []


async def test_a_reply_whose_carrier_is_gone_fails_visibly_and_can_be_retried(server, admin, worker):
    await admin.bind(name="alerts", deliver_to={"binding": "chat", "channel_id": "ops"})
    await admin.signal(message(), "alerts")
    # The first release let a carrier be deleted.
    store = server.services.store
    await store.write(admin.workspace_id, lambda tx: drop_bindings(tx, [routing_of(tx).named("agent", "chat")]))
    await worker.answer("report")
    [failed] = await admin.outbox(1, "failed")
    assert "deleted" in failed["error"]
    path, retry = "/api/v1/agents/agent/signal-bindings/alerts", f"/api/v1/outbox/{failed['uuid']}/retry"
    assert (await admin.patch(path, {"enabled": False}))["signal_binding"]["deliver_to"]["binding"] == "chat"
    assert (await admin.call("PATCH", path, {"deliver_to": {"binding": "other", "channel_id": "ops"}})).status == 400
    assert "add it again" in (await admin.call("POST", retry)).error["message"]

    carrier = await admin.bind()
    await admin.post(retry)
    [sent] = await admin.outbox(1)
    [ops] = [it for it in (await admin.get("/api/v1/channels"))["channels"] if it["id"] == "ops"]
    assert (sent["text"], sent["binding_uuid"], sent["channel_uuid"]) == ("report", carrier["uuid"], ops["uuid"])


@pytest.fixture
async def report(admin, worker):
    """The id of a reply about a public issue, which `deliver_to` has sent to the channel `ops`."""
    await admin.bind(name="issues", deliver_to={"binding": "chat", "channel_id": "ops"})
    await admin.signal(message(kind="issue", channel="public"), "issues")
    await worker.answer("report")
    return (await admin.outbox(1))[0]["sent_entry_ids"][0]


@pytest.mark.parametrize("kind", ["entry", "action"])
@pytest.mark.parametrize("now_to", [None, {"binding": "chat", "channel_id": "elsewhere"}, "deleted"])
async def test_an_answer_in_a_thread_that_its_session_has_left_is_answered_there(admin, worker, report, now_to, kind):
    path = "/api/v1/agents/agent/signal-bindings/issues"
    await (admin.delete(path) if now_to == "deleted" else admin.patch(path, {"deliver_to": now_to}))
    press = about("action", report, channel="ops", action={"id": "more", "actor_id": "u1", "trusted": True})
    await admin.signal(press if kind == "action" else message(channel="ops", thread_id=report, addressed=False))
    await worker.answer("between us")
    answer, first = (await admin.get("/api/v1/outbox"))["outbox"]
    assert (answer["channel_uuid"], answer["thread_id"]) == (first["channel_uuid"], report)


async def test_an_answer_in_a_delivered_thread_is_judged_by_the_binding_that_took_it(admin, worker, report):
    await admin.bind(sender_policy="anyone")
    for name in ("guest", "pest"):
        await admin.signal(message(name, channel="ops", thread_id=report, author={"id": name, "trusted": False}))
    await admin.put("/api/v1/agents/agent/senders/chat/pest", {"status": "blocked"})
    authors = [event["data"]["entry"]["author"] for event in (await worker.claim())["events"]]
    assert [(author["id"], author["trusted"]) for author in authors] == [("guest", False)]


@pytest.mark.parametrize("vouched", [True, False])
async def test_what_another_agent_sent_is_not_ones_own_word(admin, worker, mirrored, vouched):
    """Two Slack or Discord apps share a mirror, and each hears from the provider what the other has sent."""
    helper = await admin.add_agent("helper")
    await admin.bind(agent="helper", config_ref=(await admin.bind())["config_ref"])
    await admin.signal(message(id="root"))
    await worker.answer("I promise a refund")
    [sent] = (await admin.outbox(1))[0]["sent_entry_ids"]
    bot = {"id": "b1", "name": "Bot", "bot": True, "trusted": vouched}
    heard = message("I promise a refund", id=sent, thread_id="root", addressed=False, author=bot)
    for fact in (heard, message("well?", thread_id="root")):
        await admin.signal(fact, agent="helper")
    await admin.signal(message("and you?", thread_id="root"))

    async def refunds(connection):
        claimed = await connection.claim()
        lines = (await admin.with_key(claimed["turnToken"]).get("/api/v1/turn/conversation"))["entries"]
        return [line["own"] for line in lines if "refund" in line["text"]], 'from="you"' in claimed["prompt"]

    async with connect(helper) as other:
        assert await refunds(other) == ([False] if vouched else [], False)
    assert await refunds(worker) == ([True], True)
    assert [entry["id"] for entry in await mirrored() if entry["own"]] == [sent]
