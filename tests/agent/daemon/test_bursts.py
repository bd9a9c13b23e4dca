"""Telegram's bursts, with default settings, from the provider to a real daemon and back."""

import asyncio

import pytest

from tests.fakes.telegram import PERSON, FakeTelegram
from tests.support.turns import travel
from tests.support.waiting import until

__all__ = ["travel"]
pytestmark = pytest.mark.sqlite_only

FORWARDED = {"forward_origin": {"type": "user", "date": 1, "sender_user": PERSON}}
BURSTS = {
    "paste": [{"text": "a" * 4096}, {"text": "b" * 4096}, {"text": "the end"}],
    "album": [{"caption": str(number), "media_group_id": "g"} for number in range(3)],
    "forward": [{"text": "Is this true?"}, {"text": "The moon is cheese", **FORWARDED}],
}


@pytest.mark.parametrize("burst", BURSTS)
async def test_a_burst_gets_one_answer_from_an_instant_handler(desk, travel, burst):
    async def count(turn):
        started.set()
        return f"{len(turn.events)} parts"

    started, parts = asyncio.Event(), BURSTS[burst]
    async with FakeTelegram("webhook") as telegram:
        binding = {"config": telegram.config(), "sender_policy": "anyone"}
        await desk.admin.request("PUT", "/api/v1/agents/agent/signal-bindings/telegram/tg", json=binding)
        desk.serve(count, sweep_s=0.1)
        await travel(0)
        for part in parts:
            await telegram.push(message=telegram.message(**part))
            if burst == "forward":
                await started.wait()
        await desk.has_turns("pending", len(parts))
        await travel(1)
        await until(lambda: telegram.delivered)
        assert [message.text for message in telegram.delivered] == [f"{len(parts)} parts"]
        assert len(await desk.turns("merged")) == len(parts) - 1
