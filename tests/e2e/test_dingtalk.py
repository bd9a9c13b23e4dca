"""DingTalk through the real server."""

import secrets

import pytest

from tests.fakes.dingtalk import MEMBER, FakeDingTalk
from tests.support.drafts import write
from tests.support.waiting import until


async def test_a_file_can_be_read_after_its_download_code_has_expired(site):
    fake = await site.connect(FakeDingTalk())
    fake.files[code := secrets.token_hex(500)] = b"the plan"
    await fake.deliver(fake.message(msgtype="file", content={"fileName": "plan.txt", "downloadCode": code}))
    await until(lambda: fake.fetched)
    fake.files.clear()
    claimed = await site.worker.claim()
    [file] = claimed["events"][0]["data"]["entry"]["attachments"]

    async def read():
        return (await site.agent.with_key(claimed["turnToken"]).call("GET", file["path"])).text == "the plan"

    await until(read)


@pytest.mark.sqlite_only
async def test_a_draft_becomes_the_reply(site):
    fake = await site.connect(FakeDingTalk())
    await fake.say("Hello", group=True)
    claimed = await site.worker.claim()
    await write(site.agent, claimed, "word " * 60)
    [draft] = await fake.wait_for_delivered(1)
    await site.worker.finish(claimed, "Done")
    await site.admin.outbox(1)
    assert fake.delivered == [draft] and draft.text == "Done"


@pytest.mark.sqlite_only
async def test_replies_can_be_delivered_to_a_member_who_never_wrote(site):
    fake = await site.connect(FakeDingTalk(), deliver_to={"binding": "dingtalk", "channel_id": f"user:{MEMBER}"})
    await fake.say("Hello", group=True)
    await site.worker.answer("In private")
    assert [(it.channel_id, it.text) for it in await fake.wait_for_delivered(1)] == [(MEMBER, "In private")]
