import asyncio
import json

import pytest

from tests.support.waiting import until
from tests.support.worker import connect

pytestmark = pytest.mark.sqlite_only


async def test_it_says_that_no_daemon_is_online_and_follows_a_merged_turn(wakeline, agent, spawn):
    await wakeline.out("send", "agent", "first", "--no-wait")
    second = await spawn("send", "agent", "second", data=wakeline.data)
    await second.wait_for("No daemon is online for agent")
    await wakeline.out("send", "agent", "third", "--no-wait")
    async with connect(agent) as worker:
        assert len((await worker.answer("all \x1b[2Jthree"))["events"]) == 3
    assert await second.process.wait() == 0
    assert second.log.endswith("all \\u001b[2Jthree\n")


@pytest.mark.settings(turn_attempts=1)
async def test_a_dead_turn_is_a_failure_that_can_be_retried(wakeline, worker):
    sending = asyncio.create_task(wakeline.refusal("send", "agent", "hello"))
    claimed = await worker.claim()
    await worker.finish(claimed, status="interrupted", interruptedReason="crash")
    assert "The turn is dead: crash" in await sending
    [dead] = await wakeline.json("turns", "list", "--status", "DEAD")
    assert await wakeline.out("turns", "retry", dead["uuid"]) == "It is now pending.\n"
    assert await wakeline.out("turns", "cancel", dead["uuid"].upper()) == "It is now cancelled.\n"


async def test_silence_prints_nothing_and_json_has_the_reply(wakeline, worker):
    silent, _ = await asyncio.gather(wakeline.run("send", "agent", "one"), worker.answer())
    assert (silent.status, silent.out, silent.err) == (0, "", "The agent finished without a reply.\n")
    result, _ = await asyncio.gather(wakeline.json("send", "agent", "two"), worker.answer("a\x9bb"))
    assert (result["reply"], result["turn"]["status"]) == ("a\x9bb", "ended")


async def test_what_cannot_be_answered_says_why(wakeline, agent):
    assert "Agent not found" in await wakeline.refusal("send", "nobody?", "hello")
    assert "slash" in await wakeline.refusal("send", "agent/web", "hello")
    assert "empty" in await wakeline.refusal("send", "agent", "-", stdin=" \n")
    assert "The message is kept" in await wakeline.refusal("send", "agent", "hello", "--timeout-s", "0.1")


async def test_the_gateways_answer_to_a_chat_command_is_printed(wakeline, admin, agent):
    printed = await wakeline.out("send", "agent", "!status")
    assert [printed] == [row["text"] + "\n" for row in await admin.outbox(1)]


async def test_tail_prints_new_events_and_their_turns(wakeline, admin, worker, spawn):
    await admin.post("/api/v1/agents/agent/messages", {"text": "earlier", "id": "old"})
    await worker.answer()
    tail = await spawn("tail", "--json", "--last", "0", data=wakeline.data)
    await tail.wait_for("Following")

    def printed():
        return [json.loads(line) for line in tail.log.splitlines(keepends=True) if line.endswith("}\n")]

    burst = [f"m{number}" for number in range(130)]
    await asyncio.gather(*(admin.post("/api/v1/agents/agent/messages", {"text": it, "id": it}) for it in burst))
    await until(lambda: len(printed()) >= len(burst))
    assert sorted(fact["entry_id"] for fact in printed()) == sorted(burst)
    await admin.post(f"/api/v1/turns/{printed()[-1]['turn_uuid']}/cancel")
    await until(lambda: printed()[-1]["turn_status"] == "cancelled")
