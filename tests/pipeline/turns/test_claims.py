import asyncio

import pytest

from tests.support.api import direct_message, message
from tests.support.waiting import until
from tests.support.worker import connect, texts


async def post(admin, *words, **fields):
    return [(await admin.signal(direct_message(text, **fields)))["turn_uuid"] for text in words]


async def test_of_racing_claims_one_wins_and_may_repeat_itself(admin, worker):
    await post(admin, "one")
    [offer] = await worker.pending()
    tries = [worker.ids(offer) for _ in range(6)]
    answers = await asyncio.gather(*(worker.advance(ids, "running") for ids in tries))
    assert sorted(answer.status for answer in answers) == [200] + [409] * 5
    [(ids, first)] = [(ids, it.data) for ids, it in zip(tries, answers, strict=True) if it.status == 200]
    await post(admin, "two")
    again = (await worker.advance(ids, "running")).data
    assert (again["events"], again["turnToken"]) == (first["events"], first["turnToken"])


async def test_a_session_runs_one_turn_at_a_time_in_order(admin, worker):
    await admin.bind(session_scope="channel")
    first, second = [(await admin.signal(message(text)))["turn_uuid"] for text in ("one", "two")]
    [offer] = await worker.pending()
    assert (offer["turnUuid"], await worker.pending(turnUuid=second)) == (first, [])
    out_of_order = worker.ids(offer | {"turnUuid": second})
    assert (await worker.advance(out_of_order, "running")).status == 409
    claimed = await worker.claim()
    assert (texts(claimed), await worker.pending()) == (["one"], [])
    assert (await worker.advance(out_of_order, "running")).status == 409
    await worker.finish(claimed)
    await worker.stream.data(command="deliver_turn", turnUuid=second)


async def test_a_claim_merges_only_the_turns_that_it_names(admin, worker):
    turns = await post(admin, "one", "two", "three")
    assert texts(await worker.claim(turnUuids=turns[:2])) == ["one", "two"]
    assert [(await admin.turn(it))["status"] for it in turns] == ["running", "merged", "pending"]


async def test_a_claim_merges_at_most_50_events_or_256_kib(admin, worker):
    await asyncio.gather(*(post(admin, str(number)) for number in range(53)))
    assert [len((await worker.answer())["events"]) for _ in range(2)] == [50, 3]
    await post(admin, *["é" * 50_000] * 3, "x" * 300_000)
    assert [len((await worker.answer())["events"]) for _ in range(3)] == [2, 1, 1]


async def test_a_message_settles_before_it_is_offered(admin, worker):
    await admin.bind(settle_ms=600_000)
    [slow] = await post(admin, "slow", channel="slow")
    ids = worker.ids({"turnUuid": slow, "sessionId": (await admin.turn(slow))["session_uuid"]})
    assert (await worker.advance(ids, "running")).status == 409
    await admin.bind(settle_ms=50)
    [quick] = await post(admin, "quick")
    assert (await worker.stream.data(command="deliver_turn"))["turnUuid"] == quick
    assert [offer["turnUuid"] for offer in await worker.pending()] == [quick]


async def test_a_repeated_finish_changes_nothing_and_an_invalid_one_commits_nothing(admin, worker):
    [turn] = await post(admin, "one")
    claimed = await worker.claim()
    assert (await worker.advance(claimed["ids"], "ended", reply={"text": 7})).status == 400
    assert (await worker.advance(claimed["ids"] | {"admissionUuid": "other"}, "ended")).status == 409
    assert (await admin.turn(turn))["status"] == "running"
    await asyncio.gather(*(worker.finish(claimed, "once") for _ in range(3)))
    assert (await worker.finish(claimed, status="interrupted"))["status"] == "ended"
    assert [row["text"] for row in (await admin.turn(turn))["outbox"]] == ["once"]


async def test_silence_sends_nothing(admin, worker):
    for text in ("", " \n", "NO_REPLY", "\ufeff`no_reply`.\r\n"):
        await post(admin, "one")
        await worker.answer(text)
    assert (await admin.get("/api/v1/outbox"))["outbox"] == []


@pytest.mark.sqlite_only
async def test_only_a_last_line_of_no_reply_silences_a_longer_reply(admin, worker):
    silent = ["This needs nothing from me.\n\nNO_REPLY", "Nothing to add.\r\n **NO_REPLY** \r\n\r\n"]
    sent = ["The word you want is NO_REPLY", "NO_REPLY\nis the word", "Answer:\n```\nNO_REPLY\n```"]
    for text in silent + sent:
        await post(admin, "one")
        await worker.answer(text)
    assert sorted(row["text"] for row in (await admin.get("/api/v1/outbox"))["outbox"]) == sorted(sent)


async def test_another_agent_finds_neither_turn_nor_connection(admin, worker):
    await post(admin, "one")
    [offer] = await worker.pending()
    async with connect(await admin.add_agent("other")) as other:
        assert await other.pending() == []
        assert (await other.advance(other.ids(offer), "running")).status == 404
        assert (await worker.advance(other.ids(offer), "running")).status == 404


async def test_a_session_stays_with_its_connection_while_that_lives(admin, agent, worker):
    async with connect(agent, "first") as first:
        await post(admin, "one")
        await first.finish(await first.claim(), backendSessionId="conversation")
        [turn] = await post(admin, "two")
        [offer] = await first.pending()
        assert await worker.pending() == []
        assert (await worker.advance(worker.ids(offer), "running")).status == 409
    await worker.stream.data(command="deliver_turn", turnUuid=turn)
    assert (await worker.claim())["turn"]["backendSessionId"] == "conversation"


@pytest.mark.settings(max_streams_per_caller=2)
async def test_an_old_stream_that_closes_leaves_the_new_one_alone(server, admin, agent):
    async with connect(agent) as old, connect(agent) as new:
        assert new.uuid == old.uuid
        await post(admin, "one")
        claimed = await new.claim()
        old.stream.response.close()

        async def its_place_is_free():
            async with agent.http.get(
                f"{agent.url}/api/events/notifications", headers={"Authorization": f"Bearer {agent.key}"}
            ) as response:
                return response.status == 200

        await until(its_place_is_free)
        assert (await new.finish(claimed))["status"] == "ended"
        assert (await admin.get("/api/v1/agents"))["agents"][0]["online"]
        [turn] = await post(admin, "two")
        await new.stream.data(command="deliver_turn", turnUuid=turn)
