"""Teams through the whole gateway: streams, stored events and read-back."""

import pytest
from sqlalchemy import select

from tests.fakes import teams
from tests.fakes.teams import FakeTeams
from tests.support.drafts import shows, write
from tests.support.waiting import until
from tests.support.worker import texts
from wakeline.adapters.teams import drafts
from wakeline.pipeline.drafts import adoption
from wakeline.pipeline.providers import deferred
from wakeline.store.schema.bindings import configs, deferred_events
from wakeline.store.schema.drafts import drafts as draft_rows

BINDING = "/api/v1/agents/agent/signal-bindings/teams"
MENTION = {"mentioned": {"application": {"id": teams.APP_ID}}}
sqlite_only = pytest.mark.sqlite_only


@pytest.fixture
async def fake(site, monkeypatch):
    for name in ("EDIT_INTERVAL_S", "_STREAM_INTERVAL_S", "_CHECK_FOR_STOP_S"):
        monkeypatch.setattr(drafts, name, 0.02)
    return await site.connect(FakeTeams())


def stored(site, table, *where):
    return site.services.store.read(lambda reader: reader.all(select(table).where(*where)))


async def drafting(site, fake, activity=None):
    await fake.deliver(activity or fake.activity("hello"))
    claimed = await site.worker.claim()
    await write(site.agent, claimed, "It is")
    await shows(fake, "It is")
    await write(site.agent, claimed, "It is nearly")
    [draft_id] = await shows(fake, "It is nearly")
    return claimed, draft_id


@sqlite_only
@pytest.mark.parametrize("reply", ["It is nearly noon", "Noon"])
async def test_a_personal_chat_streams_and_the_reply_ends_the_stream(site, fake, reply):
    claimed, draft_id = await drafting(site, fake)
    await site.worker.finish(claimed, reply)
    assert await shows(fake, reply) == [draft_id]
    assert fake.streams[draft_id].state == "finished"


@sqlite_only
@pytest.mark.parametrize("where", [teams.CHANNEL, teams.GROUP, teams.DIRECT])
async def test_without_a_stream_the_draft_is_an_edited_message(site, fake, where):
    fake.allows_streams = where != teams.DIRECT
    question = fake.mention("hello", where=where)
    claimed, draft_id = await drafting(site, fake, question)
    await site.worker.finish(claimed, "Noon")
    assert (await shows(fake, "Noon"), fake.streams) == ([draft_id], {})
    assert fake.delivered[0].thread_id == (question["id"] if where == teams.CHANNEL else None)


@sqlite_only
async def test_an_expired_stream_goes_on_as_edits(site, fake):
    claimed, draft_id = await drafting(site, fake)
    fake.open_stream().state = "expired"
    await write(site.agent, claimed, "It is nearly time")
    await shows(fake, "It is nearly time")
    await site.worker.finish(claimed, "It is nearly time to go")
    assert await shows(fake, "It is nearly time to go") == [draft_id]


@sqlite_only
async def test_stop_is_noticed_while_the_agent_writes_nothing(site, fake):
    claimed, _ = await drafting(site, fake)
    fake.open_stream().state = "stopped"
    await site.worker.stream.data(command="interrupt")
    assert (await site.worker.finish(claimed, "It is nearly noon"))["status"] == "interrupted"
    await until(lambda: "It is nearly" not in [it.text for it in fake.delivered])


@sqlite_only
async def test_after_a_long_stream_the_answer_is_a_new_message(site, fake, monkeypatch):
    monkeypatch.setattr(adoption, "LONG_DRAFT", -1)
    claimed, draft_id = await drafting(site, fake)
    await site.worker.finish(claimed, "It is nearly noon")
    assert await shows(fake, "It is nearly noon") != [draft_id]

    async def is_cleared():
        return not await stored(site, draft_rows)

    await until(is_cleared)
    assert fake.open_stream() is None


async def test_messages_wait_for_a_new_secret_and_then_wake_the_agent_in_order(site, fake):
    fake.secret = "renewed~secret"
    fake.tokens.clear()
    for text in ("one", "two", "three"):
        await fake.say(text)
    await until(lambda: stored(site, configs, configs.c.refused.is_not(None)))
    assert "AADSTS7000215" in str(await site.listed("signal-bindings"))
    assert not await site.listed("turns")

    await site.admin.patch(BINDING, {"config": {"app_secret": fake.secret}})

    async def all_resolved():
        return not await stored(site, deferred_events)

    await until(all_resolved)
    assert texts(await site.worker.answer("hi")) == ["one", "two", "three"]
    await shows(fake, "hi")


async def test_a_notification_outlasts_graphs_outage_and_an_unreadable_one_is_traced(site, fake, monkeypatch):
    monkeypatch.setattr(deferred, "backoff", lambda *_, **__: 10)
    fake.outages["graph_message"] = 500
    changes = [fake.graph_change("1", "odd", body=[]), fake.graph_change("2", "hello", mentions=[MENTION])]
    assert await fake.notify(*changes) == 202

    async def both_were_tried():
        """The second is tried only once the first has failed often enough to leave the queue."""
        return len(await stored(site, deferred_events, deferred_events.c.tries > 0)) == 2

    await until(both_were_tried)
    fake.outages.clear()
    assert texts(await site.worker.answer("hi")) == ["hello"]

    async def is_traced():
        return "A stored event could not be read" in str(await site.listed("trace", "facts"))

    await until(is_traced)


@sqlite_only
async def test_a_mention_in_an_old_thread_gets_its_start(site, fake):
    fake.graph_change("1", "shall we move the release?")
    fake.graph_change("2", "only if the fix is merged", root_id="1")
    await fake.deliver(fake.mention("what do you think?", root_id="1"))
    prompt = str(await site.worker.claim())
    assert "shall we move the release?" in prompt and "only if the fix is merged" in prompt
