"""WeCom through the real server."""

import pytest

from tests.fakes.wecom import FakeWeCom
from tests.support.drafts import write
from tests.support.waiting import until
from wakeline.store.schema.outbox import files

pytestmark = pytest.mark.settings(outbox_backoff_s=0.01)
sqlite_only = pytest.mark.sqlite_only
CHECK = "/api/v1/agents/agent/signal-bindings/wecom/check"


async def asked(site):
    fake = await site.connect(FakeWeCom())
    await fake.say("Hello")
    return fake, await site.worker.claim()


@sqlite_only
async def test_a_reply_outlives_a_forgotten_subscription_and_its_callback(site):
    fake, claimed = await asked(site)
    fake.forget_subscription()
    await site.worker.finish(claimed, "Not lost")
    await site.admin.outbox(1)
    assert [it.text for it in fake.delivered] == ["Not lost"] and fake.commands[-1] == "aibot_send_msg"


async def test_no_check_of_a_running_binding_evicts_it(site):
    fake, _ = await asked(site)
    for draft in (None, {"adapter": "wecom", "config": fake.config()}):
        assert (await site.admin.post(CHECK, draft))["check"]["error"] is None
    assert fake.subscriptions == 1


async def test_a_file_can_be_read_after_its_address_has_expired(site):
    fake = await site.connect(FakeWeCom())
    await fake.deliver(fake.message(msgtype="file", file=fake.encrypted(b"the plan")))
    await until(lambda: site.services.store.read(lambda reader: reader.all(files.select())))
    fake.files.clear()
    claimed = await site.worker.claim()
    [file] = claimed["events"][0]["data"]["entry"]["attachments"]
    assert (await site.agent.with_key(claimed["turnToken"]).call("GET", file["path"])).text == "the plan"


@sqlite_only
async def test_a_draft_becomes_the_reply(site):
    fake, claimed = await asked(site)
    await write(site.agent, claimed, "word " * 60)
    [draft] = await fake.wait_for_delivered(1)
    await site.worker.finish(claimed, "Done")
    await site.admin.outbox(1)
    assert fake.delivered == [draft] and draft.text == "Done" and not fake.streams[draft.id]["open"]


@sqlite_only
@pytest.mark.parametrize("answer", [FakeWeCom.press, FakeWeCom.say])
async def test_a_press_or_a_label_answers_a_question(site, answer):
    fake, claimed = await asked(site)
    turn = site.agent.with_key(claimed["turnToken"])
    question = await turn.post("/api/v1/turn/questions", {"text": "Ship it?", "options": ["Now", "Later"]})
    await site.admin.outbox(1)
    await answer(fake, "Later")
    assert (await turn.get(f"/api/v1/turn/questions/{question['uuid']}", wait=30))["answer"] == "Later"
