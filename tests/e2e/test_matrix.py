"""An encrypted Matrix room through real Synapse and the real server."""

import pytest

from tests.fakes.matrix import Homeserver
from tests.support.drafts import write
from tests.support.waiting import until
from tests.support.worker import texts

pytestmark = pytest.mark.sqlite_only


async def test_the_keys_outlast_a_restart_and_a_draft_grows_into_the_reply(site):
    matrix = await site.connect(Homeserver("encrypted"), settle_ms=0)
    await matrix.say("Before")
    await site.worker.answer("First")
    await site.admin.outbox(1)
    async with site.stopped():
        await matrix.say("Meanwhile")
    claimed = await site.worker.claim()
    assert texts(claimed) == ["Meanwhile"]
    await write(site.agent, claimed, "Second, so far")
    draft = (await matrix.wait_for_delivered(2))[1]
    await site.worker.finish(claimed, "Second")
    await until(lambda: draft.text == "Second")
    assert [message.text for message in matrix.delivered] == ["First", "Second"]
    assert {kind for kind, _ in matrix.sent} == {"m.room.encrypted"}
