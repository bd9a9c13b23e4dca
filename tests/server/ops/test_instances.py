"""Two instances on one PostgreSQL."""

import asyncio
import base64
import signal

import pytest
from redis.asyncio import Redis

from tests.fakes.telegram import FakeTelegram
from tests.server.ops.support import METRICS_TOKEN, add_task, metric_reaches, next_event, set_up, status_reaches
from tests.support.api import direct_message, message
from tests.support.postgres import Postgres, free_port
from tests.support.waiting import until
from tests.support.worker import connect, texts

pytestmark = [pytest.mark.postgres_only, pytest.mark.settings(metrics_token=METRICS_TOKEN)]

NEVER_S = 3600


@pytest.fixture(params=["redis alone", "no redis", "redis down"])
async def pair(request, start_instance, http):
    """An admin at one instance, then the same admin and an agent at the other."""
    chosen = {}
    if request.param == "redis alone":
        chosen = {"redis_url": request.getfixturevalue("redis").url, "poll_s": NEVER_S}
    elif request.param == "redis down":
        chosen = {"redis_url": f"redis://127.0.0.1:{free_port()}"}
    first, second = await start_instance(**chosen), await start_instance(**chosen)
    here, agent = await set_up(first, http)
    there = here.at(second.url)
    if request.param == "redis alone":
        for client in (here, there):
            await metric_reaches(client, "redis_up", 1)
    return here, there, agent.at(second.url)


@pytest.fixture
async def telegram():
    """Asked for before the servers, so that it outlives their connections."""
    async with FakeTelegram() as fake:
        yield fake


async def test_a_change_reaches_the_other_instance_and_a_stream_can_move(pair):
    here, there, _ = pair
    async with there.stream("/api/events") as stream:
        seen = await add_task(here)
        frame = await next_event(stream)
        assert frame.data["entityUuid"] == seen["uuid"]
    missed = await add_task(there)
    async with here.stream("/api/events", lastEventId=frame.id) as stream:
        assert (await stream.data())["entityUuid"] == missed["uuid"]


async def test_a_wake_and_a_stop_reach_a_daemon_at_the_other_instance(pair):
    here, _, agent = pair
    async with connect(agent) as worker:
        turn = (await here.signal(direct_message("work")))["turn_uuid"]
        await worker.stream.data(command="deliver_turn", turnUuid=turn)
        claimed = await worker.claim()
        await here.signal(direct_message("/stop"))
        await worker.stream.data(command="interrupt", turnUuid=turn)
        worker.agent = agent.at(here.url)
        assert (await worker.finish(claimed, status="interrupted", interruptedReason="user"))["status"] == "interrupted"


async def test_a_revoked_key_ends_at_the_other_instance(pair):
    here, there, _ = pair
    member = await here.add_user()
    async with member.at(there.url).stream("/api/events") as stream:
        [key] = [key for key in (await here.get("/api/v1/keys"))["keys"] if key["owner_uuid"] == member.uuid]
        await here.delete(f"/api/v1/keys/{key['uuid']}")
        while await stream.frame():
            pass
    assert (await member.at(there.url).call("GET", "/api/projects")).status == 401


async def test_the_console_needs_no_sticky_session(start_instance, http):
    first, second = await start_instance(), await start_instance()
    admin, _ = await set_up(first, http)
    link = (await admin.post("/api/v1/sign-in-links", {}))["url"]
    entered = await admin.with_key(None).call("GET", link.replace(first.url, second.url))
    cookie = {"Cookie": entered.headers["Set-Cookie"].partition(";")[0]}
    for instance in (first, second):
        assert (await admin.with_key(None).at(instance.url).call("GET", "/api/projects", headers=cookie)).status == 200


async def test_an_edited_binding_counts_at_the_other_instance(pair):
    here, there, _ = pair
    assert (await there.signal(message()))["status"] == "accepted"
    await here.patch("/api/v1/agents/agent/signal-bindings/chat", {"filters": {"cel": "false"}})
    assert (await there.signal(message()))["status"] == "filtered"

    door = await here.bind("webhook", "door", config={"auth": "bearer", "secret": "the first secret"})
    path = door["webhook_urls"]["events"].removeprefix(here.url)

    async def admits(secret):
        return (await there.with_key(secret).call("POST", path, {})).status < 300

    assert await admits("the first secret")
    await here.patch(
        "/api/v1/agents/agent/signal-bindings/door", {"config": {"auth": "bearer", "secret": "the second secret"}}
    )
    await until(lambda: admits("the second secret"))
    assert not await admits("the first secret")


@pytest.mark.parametrize("fault", ["killed", "frozen"])
async def test_events_flow_while_redis_is_away_and_it_is_used_again_afterwards(redis, start_instance, http, fault):
    first, second = [await start_instance(redis_url=redis.url) for _ in range(2)]
    here, _ = await set_up(first, http)
    there = here.at(second.url)
    await metric_reaches(there, "redis_up", 1)
    async with there.stream("/api/events") as stream:
        redis.stop() if fault == "killed" else redis.process.send_signal(signal.SIGSTOP)
        made = [await add_task(here) for _ in range(3)]
        await metric_reaches(there, "redis_up", 0)
        assert [(await stream.data())["entityUuid"] for _ in made] == [task["uuid"] for task in made]
        assert (await there.call("GET", "/readyz")).status == 200
    redis.start() if fault == "killed" else redis.process.send_signal(signal.SIGCONT)
    await metric_reaches(there, "redis_up", 1)

    only_listening = here.at((await start_instance(redis_url=redis.url, poll_s=NEVER_S)).url)
    await metric_reaches(only_listening, "redis_up", 1)
    async with only_listening.stream("/api/events") as stream:
        await stream.data(entityUuid=(await add_task(here))["uuid"])


async def test_redis_sees_nothing_readable_and_junk_on_it_does_no_harm(redis, start_instance, http):
    here, _ = await set_up(await start_instance(redis_url=redis.url), http)
    there = here.at((await start_instance(redis_url=redis.url, poll_s=NEVER_S)).url)
    await metric_reaches(there, "redis_up", 1)
    async with Redis.from_url(redis.url) as client, client.pubsub() as heard, there.stream("/api/events") as stream:
        [channel] = await client.pubsub_channels()
        for junk in (b"", b"\xff\x00", b"not sealed"):
            await client.publish(channel, junk)
        await heard.subscribe(channel)
        await heard.get_message(timeout=30)
        task = await add_task(here)
        workspace = (await stream.data(entityUuid=task["uuid"]))["companyUuid"]
        sealed = (await heard.get_message(timeout=30))["data"]
    assert workspace.encode() not in sealed + base64.urlsafe_b64decode(sealed)


@pytest.fixture
def own_postgres(postgres):
    with Postgres() as server:
        yield server


async def test_without_the_database_nothing_is_acknowledged_and_it_recovers(own_postgres, start_instance, http):
    admin, agent = await set_up(await start_instance(database_url=own_postgres.url()), http)
    door = await admin.bind("webhook", "door", config={"auth": "bearer", "secret": "a made-up secret"})
    fact = message("during the outage")
    async with connect(agent) as worker:
        await asyncio.to_thread(own_postgres.stop)
        answers = [
            await admin.call("POST", "/api/v1/agents/agent/signals/chat", fact),
            await admin.with_key("a made-up secret").call("POST", door["webhook_urls"]["events"], {}),
            await admin.call("POST", "/api/projects", {"name": "Lost"}),
            await admin.call("GET", "/api/v1/turns"),
            await admin.with_key("cho_not-cached").call("GET", "/api/projects"),
            await admin.call("GET", "/readyz"),
        ]
        assert [(answer.status, answer.headers.get("Retry-After")) for answer in answers] == [(503, "1")] * len(answers)
        assert (await admin.call("GET", "/healthz")).status == 200
        await metric_reaches(admin, "database_up", 0)

        await asyncio.to_thread(own_postgres.start)
        await status_reaches(admin, "/readyz", 200)
        assert (await admin.get("/api/v1/trace"))["facts"] == []
        await worker.stream.data(command="deliver_turn", turnUuid=(await admin.signal(fact))["turn_uuid"])
        assert texts(await worker.answer("back")) == ["during the outage"]
    assert [row["text"] for row in await admin.outbox(1)] == ["back"]


async def test_each_schedule_fires_once(start_instance, http):
    first, second = await start_instance(), await start_instance()
    here, _ = await set_up(first, http)
    wanted = {"agent_uid": "agent", "prompt": "Look", "in_s": 1}
    await asyncio.gather(*(client.post("/api/v1/schedules", wanted) for client in [here, here.at(second.url)] * 15))

    async def all_done():
        return len((await here.get("/api/v1/schedules", status="done"))["schedules"]) == 30

    await until(all_done)
    assert {it["fires"] for it in (await here.get("/api/v1/schedules"))["schedules"]} == {1}
    assert len((await here.get("/api/v1/turns"))["turns"]) == 30


async def test_each_reply_has_one_sender(telegram, start_instance, http):
    """Telegram has no idempotency key, so a second sender would show."""
    first, second = await start_instance(), await start_instance()
    admin, agent = await set_up(first, http)
    await admin.bind("telegram", "bot", config=telegram.config(), sender_policy="anyone")
    async with connect(agent) as worker:
        await telegram.say("Count")
        turn = admin.with_key((await worker.claim())["turnToken"])
        for number, client in enumerate([turn, turn.at(second.url)] * 4):
            await client.post("/api/v1/turn/messages", {"text": str(number)})
    assert {row["tries"] for row in await admin.outbox(8)} == {1}
    assert [sent.text for sent in telegram.delivered] == list("01234567")


@pytest.mark.settings(link_lease_s=4)
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "stopped"])
async def test_a_long_connection_has_one_holder_and_is_taken_over(telegram, installed, start_instance, ending):
    holder, admin = installed
    await admin.add_agent()
    await admin.bind("telegram", "bot", config=telegram.config(), sender_policy="anyone")
    await telegram.say("one")
    await metric_reaches(admin, "facts_total accepted", 1)

    other = admin.at((await start_instance()).url)
    await telegram.say("two")
    await metric_reaches(admin, "facts_total accepted", 2)
    await holder.stop(ending)
    assert "connection failed" not in holder.log
    await telegram.say("three")
    await metric_reaches(other, "facts_total accepted", 1)
    assert len((await other.get("/api/v1/turns"))["turns"]) == 3
