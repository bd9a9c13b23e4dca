"""`include=drafts` on the event stream."""

import pytest

pytestmark = pytest.mark.sqlite_only


async def ask(person, worker):
    await person.post("/api/v1/agents/agent/messages", {"text": "Hello"})
    return await worker.claim()


async def next_draft(stream):
    while (frame := await stream.frame()).event != "draft":
        pass
    assert frame.id is None
    return frame.data


async def test_a_person_gets_the_drafts_of_their_own_chats_only(admin, worker):
    member = await admin.add_user()
    secret, own = await ask(admin, worker), await ask(member, worker)
    await worker.draft(secret, "For the admin")
    await worker.draft(own, "So *far")
    async with member.stream("/api/events", include="drafts") as stream:
        first = await next_draft(stream)
        assert (first["turnUuid"], first["text"], first["ended"]) == (own["turn"]["uuid"], "So *far*", False)
        await worker.draft(secret, "For the admin alone")
        await worker.finish(own, "So far")
        assert await next_draft(stream) == first | {"text": "", "ended": True}


async def test_a_stream_that_did_not_ask_gets_no_draft(admin, worker):
    claimed = await ask(admin, worker)
    async with admin.stream("/api/events") as plain, admin.stream("/api/events", include="drafts-html") as asking:
        await worker.draft(claimed, "<b>x</b> *y*")
        assert (await next_draft(asking))["html"] == "<p>&lt;b&gt;x&lt;/b&gt; <em>y</em></p>\n"
        change = {"projectUuid": "p", "entityType": "task", "entityUuid": "t", "action": "created"}
        await admin.post("/api/events", change)
        while (frame := await plain.frame()).data is None:
            pass
        assert frame.data["entityUuid"] == "t"
