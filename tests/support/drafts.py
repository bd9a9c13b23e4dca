"""A daemon's drafts, sent by hand, and a provider whose edits can be made to fail."""

import asyncio
import itertools
from collections import deque

from tests.fakes.discord import FakeDiscord, Refused
from tests.support.waiting import until

_sequence = itertools.count(1)


async def write(agent, claimed, text, sequence=None):
    """Returns whether the gateway wants more."""
    ids = {name: claimed["ids"][name] for name in ("turnUuid", "admissionUuid")}
    update = {**ids, "sequence": sequence or next(_sequence), "text": text}
    return not (await agent.post("/api/daemon/drafts", {"drafts": [update]}))["unwanted"]


async def shows(fake, *texts):
    """Waits until the chat has exactly these messages from the agent, and returns their ids."""
    try:
        await until(lambda: tuple(it.text for it in fake.delivered) == texts)
    except (AssertionError, TimeoutError):
        raise AssertionError(f"The chat shows {[it.text for it in fake.delivered]}, not {texts}") from None
    return [it.id for it in fake.delivered]


class ShakyDiscord(FakeDiscord):
    def __init__(self):
        super().__init__()
        self.edit_faults = deque()
        """Each edit takes one: `rate_limit`, `reset_after_accept`, or an event to wait for before it lands."""
        self.edits = 0
        self.after_post = None
        """An event for which the answer to a post waits."""
        self.limited_until = 0
        self.calls_while_limited = 0

    async def _create(self, request):
        self._note_call()
        message = await super()._create(request)
        if waiting := self.after_post:
            self.after_post = None
            await waiting.wait()
        return message

    async def _edit(self, request):
        self._note_call()
        self.edits += 1
        fault = self.edit_faults.popleft() if self.edit_faults else None
        if fault == "rate_limit":
            self.limited_until = asyncio.get_running_loop().time() + self.retry_after_s
            raise Refused(429, 0, "You are being rate limited.", retry_after=self.retry_after_s)
        if isinstance(fault, asyncio.Event):
            await fault.wait()
        message = await super()._edit(request)
        return self.reset(request) if fault == "reset_after_accept" else message

    def _note_call(self):
        self.calls_while_limited += asyncio.get_running_loop().time() < self.limited_until - 0.01
