"""Nothing that was acknowledged is lost, with the server and the daemon as real processes."""

import asyncio
import itertools
import json
import re

import aiohttp
import pytest

from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram
from tests.support.api import direct_message
from tests.support.replies import SlowWebhook, attach, said
from tests.support.waiting import until
from wakeline.pipeline.outbox.provider_calls import DUPLICATE_LABEL

# It answers with the words of its turn, once the file `hold` is gone.
AGENT = (
    "sh",
    "-c",
    'cat >> prompts; while [ -e hold ]; do sleep 0.05; done; grep -o "word[0-9]*" "$WAKELINE_TURN_FILE"',
)


@pytest.fixture
async def spine(installed, spawn):
    """The server, its admin, and a function that starts the agent's daemon."""
    server, admin = installed
    agent = await admin.add_agent()
    return server, admin, lambda: spawn("daemon", "--url", server.url, "--", *AGENT, api_key=agent.key)


def words(texts):
    """A turn's file has each word in its events and again in its prompt, after the words that went before."""
    return list(dict.fromkeys(re.findall(r"word\d+", " ".join(texts))))


async def test_facts_that_waited_through_a_crash_are_answered_in_order(spine):
    server, admin, start_daemon = spine
    async with FakeSlack() as slack:
        await attach(admin, slack, session_scope="channel")
        threads = [await slack.mention(f"word{number}") for number in range(2)]
        deliver_again = await slack.say("word9")
        await server.kill()
        await server.restart()
        await deliver_again()
        threads.append(await slack.mention("word2"))
        await start_daemon()
        await admin.outbox(4)
        assert [it.thread_id for it in slack.delivered if it.thread_id] == threads
        assert [words([it.text]) for it in slack.delivered if not it.thread_id] == [["word9"]]
    assert [turn["status"] for turn in (await admin.get("/api/v1/turns"))["turns"]] == ["ended"] * 4


async def test_a_server_killed_under_load_has_every_fact_that_it_acknowledged(spine):
    server, admin, _ = spine
    await admin.bind()
    numbers, acknowledged, in_doubt = itertools.count(), {}, []

    async def post():
        while True:
            fact = direct_message(channel=f"c{next(numbers) % 5}")
            try:
                acknowledged[json.dumps(fact)] = (await admin.signal(fact))["turn_uuid"]
            except aiohttp.ClientError:
                return in_doubt.append(fact)

    posting = asyncio.gather(*(post() for _ in range(16)))
    await until(lambda: len(acknowledged) >= 100)
    await server.kill()
    await posting
    await server.restart()

    again = await asyncio.gather(*(admin.signal(json.loads(fact)) for fact in acknowledged))
    assert {it["status"] for it in again} == {"duplicate"}
    assert {(await admin.signal(fact))["status"] for fact in in_doubt} <= {"accepted", "duplicate"}
    assert (await admin.get("/api/v1/agents"))["agents"][0]["pending_turns"] == len(acknowledged) + len(in_doubt)
    for turn_uuid in list(acknowledged.values())[-50:]:
        assert (await admin.turn(turn_uuid))["status"] == "pending"


@pytest.mark.settings(lease_s=3, turn_backoff_s=0.1)
async def test_a_turn_whose_daemon_was_killed_runs_again_before_the_next(spine, tmp_path):
    _, admin, start_daemon = spine
    await admin.bind(session_scope="channel")
    (tmp_path / "hold").touch()
    daemon = await start_daemon()
    first = await admin.signal(direct_message("word1", thread_id="a"))
    await until(lambda: (tmp_path / "prompts").exists() and "word1" in (tmp_path / "prompts").read_text(), 90)
    second = await admin.signal(direct_message("word2", thread_id="b"))
    await daemon.kill()
    (tmp_path / "hold").unlink()
    await start_daemon()
    assert [row["turn_uuid"] for row in await admin.outbox(2)] == [first["turn_uuid"], second["turn_uuid"]]
    attempts = (await admin.turn(first["turn_uuid"]))["attempts"]
    assert [it["outcome"] for it in attempts] == ["lease_lost", "ended"]
    assert "An earlier attempt was interrupted" in (tmp_path / "prompts").read_text()


async def test_a_turn_outlives_a_server_that_is_killed_while_it_runs(spine, tmp_path):
    server, admin, start_daemon = spine
    await admin.bind()
    (tmp_path / "hold").touch()
    await start_daemon()
    accepted = await admin.signal(direct_message("word1"))
    await until(lambda: (tmp_path / "prompts").exists(), 90)
    await server.kill()
    (tmp_path / "hold").unlink()
    await server.restart()
    assert words(row["text"] for row in await admin.outbox(1)) == ["word1"]
    assert [it["outcome"] for it in (await admin.turn(accepted["turn_uuid"]))["attempts"]] == ["ended"]


class SlowTelegram(FakeTelegram):
    """Takes the first message and never answers."""

    async def accept(self, message):
        await super().accept(message)
        if len(self.delivered) == 1:
            await asyncio.Event().wait()


@pytest.mark.settings(outbox_lease_s=8)
async def test_a_server_killed_in_mid_send_repeats_it_by_key_or_with_a_label(spine):
    server, admin, start_daemon = spine
    async with SlowWebhook() as hook, SlowTelegram("webhook") as telegram:
        hook.open.clear()
        for fake in (hook, telegram):
            await attach(admin, fake, fake.adapter_id, sender_policy="anyone")
            await fake.say("word1")
        await start_daemon()
        await asyncio.gather(hook.wait_for_delivered(1, 90), telegram.wait_for_delivered(1, 90))
        await server.kill()
        hook.open.set()
        await server.restart()
        await admin.outbox(2)
        assert (len(hook.delivered), len(set(hook.tries))) == (1, 1) and len(hook.tries) > 1
        assert [text.startswith(DUPLICATE_LABEL) for text in said(telegram)] == [False, True]


async def test_a_server_that_is_asked_to_stop_lets_a_send_end(spine):
    server, admin, start_daemon = spine
    async with SlowWebhook() as hook:
        hook.open.clear()
        await attach(admin, hook)
        await hook.say("word1")
        await start_daemon()
        await hook.wait_for_delivered(1, 90)
        stopping = asyncio.create_task(server.stop())

        async def closed():
            try:
                await admin.call("GET", "/healthz")
            except aiohttp.ClientError:
                return True

        await until(closed)
        hook.open.set()
        assert await stopping == 0
        await server.restart()
        assert ([row["tries"] for row in await admin.outbox(1)], len(hook.tries)) == ([1], 1)
