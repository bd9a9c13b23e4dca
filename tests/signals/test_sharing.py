"""Several bindings on one account, and replies that go elsewhere."""

import pytest

from tests.fakes.slack import FakeSlack
from tests.support.api import message
from tests.support.worker import connect, texts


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


async def test_a_reply_whose_carrier_was_deleted_fails_visibly(admin, worker):
    await admin.bind(name="alerts", deliver_to={"binding": "chat", "channel_id": "ops"})
    await admin.signal(message(), "alerts")
    await admin.delete("/api/v1/agents/agent/signal-bindings/chat")
    await worker.answer("report")
    assert "deleted" in (await admin.outbox(1, "failed"))[0]["error"]
