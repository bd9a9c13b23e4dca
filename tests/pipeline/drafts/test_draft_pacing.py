import asyncio
from types import SimpleNamespace

import pytest

from wakeline.adapters.api import MessageDrafter
from wakeline.pipeline.drafts import pacing


class Clock:
    """Time passes only when the pacer sleeps."""

    now = start = 1_000_000

    async def sleep(self, seconds):
        self.now += round(seconds * 1000)


@pytest.fixture
def paced(monkeypatch):
    """Makes calls such as `start a/1` (channel a, thread 1) in order, and returns the milliseconds of each."""
    clock = Clock()
    monkeypatch.setattr(pacing, "asyncio", SimpleNamespace(sleep=clock.sleep, Lock=asyncio.Lock))
    pacer = pacing.DraftPacer(lambda: clock.now)

    async def run(calls, **traits):
        drafter, times = MessageDrafter(None), []
        vars(drafter).update(traits)
        for action, place in map(str.split, calls):
            channel, _, thread = place.partition("/")
            if action == "limited":
                pacer.note_rate_limit(channel, "account", 5000)
                continue
            wait = pacer.wait_to_start if action == "start" else pacer.wait_to_update
            await wait(drafter, SimpleNamespace(channel_id=channel, thread_id=thread), "account")
            times.append(clock.now - clock.start)
        return times

    return run


@pytest.mark.parametrize(
    ("calls", "traits", "times"),
    [
        (["start a", "update a", "start a", "update a"], {}, [0, 1000, 1000, 2000]),
        (["update a/1", "update b/1", "update a/2"], {}, [0, 0, 1000]),
        (["update a/1", "update a/2", "update a/1"], {"paced_by_thread": True}, [0, 0, 1000]),
        (["update a", "update b", "start c", "update d"], {"account_interval_s": 0.6}, [0, 600, 600, 1200]),
        ([f"start {n}" for n in range(13)], {"start_interval_s": 3}, [0] * 11 + [3000, 6000]),
        (["limited a", "start b", "limited b", "update c"], {}, [5000, 10_000]),
    ],
)
async def test_calls_keep_to_the_rates(paced, calls, traits, times):
    assert await paced(calls, **traits) == times
