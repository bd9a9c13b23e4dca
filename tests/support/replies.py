"""A receiver of replies that a test can hold up, and shorthands for getting replies into the outbox."""

import asyncio

from tests.fakes.webhook import FakeWebhook
from tests.support.api import message
from tests.support.waiting import until


class SlowWebhook(FakeWebhook):
    """While `open` is clear, it takes each reply and does not answer."""

    def __init__(self):
        super().__init__()
        self.open = asyncio.Event()
        self.open.set()
        self.tries = []
        """The `webhook-id` of each call."""

    async def _receive(self, request):
        self.tries.append(request.headers["webhook-id"])
        answer = await super()._receive(request)
        await self.open.wait()
        return answer


async def attach(admin, fake, name="provider", **rules):
    binding = await admin.bind(fake.adapter_id, name, config=fake.config(), **rules)
    fake.webhook_urls = binding["webhook_urls"]
    return binding


async def reply(admin, worker, text, binding="provider", **where):
    """Has the agent say `text` in answer to a posted fact, by default in the thread `t`."""
    await admin.signal(message(**{"thread_id": "t"} | where), binding)
    await worker.answer(text)


async def binding_when(admin, condition, name="provider"):
    async def reached():
        listed = (await admin.get("/api/v1/signal-bindings"))["signal_bindings"]
        return next((it for it in listed if it["name"] == name and condition(it)), None)

    return await until(reached, timeout_s=60)


async def row_when(admin, condition):
    async def reached():
        return next(filter(condition, (await admin.get("/api/v1/outbox"))["outbox"]), None)

    return await until(reached, timeout_s=60)


async def alerts(admin):
    return [it["action"] for it in (await admin.get("/api/notifications"))["notifications"]]


def said(fake):
    return [it.text for it in fake.delivered]
