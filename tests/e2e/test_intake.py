"""What providers do to their events on the way in: retry them, double them, hold them back and drop the line."""

import asyncio
import json

from aiohttp import web

from tests.fakes import slack, telegram
from tests.fakes.github import FakeGitHub
from tests.fakes.lark import FakeLark
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram, Refused
from tests.support.waiting import until
from tests.support.worker import texts
from wakeline.adapters.slack import connection


async def becomes(site, state):
    async def reached():
        health = await site.health()
        return health if health.get("state") == state else None

    return await until(reached)


async def test_telegrams_backlog_is_taken_after_a_stop_and_then_confirmed(site):
    fake = await site.connect(FakeTelegram("polling"), sender_policy="anyone")
    async with site.stopped():
        for text in ("one", "two", "three"):
            await fake.say(text)
    await until(lambda: not fake.pending)
    assert texts(await site.worker.claim()) == ["one", "two", "three"]


async def test_a_slack_retry_counts_even_as_the_only_copy_and_only_once(site):
    fake = await site.connect(FakeSlack())
    event = fake.record("hello", channel=slack.DM) | {"channel": slack.DM, "channel_type": "im"}
    body = json.dumps(slack.callback(event)).encode()
    for number in ("1", "2"):
        headers = slack.signed(body) | {"x-slack-retry-num": number, "content-type": "application/json"}
        async with fake.http.post(fake.webhook_urls["events"], data=body, headers=headers) as answer:
            assert answer.status == 200
    assert len(await site.listed("turns")) == 1


async def test_a_lark_redelivery_after_a_restart_and_six_hours_wakes_nobody(site):
    fake = await site.connect(FakeLark("webhook"))
    say_again = await fake.say("hello")
    await site.worker.answer()
    await site.restart(after_s=6 * 3600)
    await say_again()
    # Catching up after the restart may bring a copy of its own.
    *copies, first = [fact["status"] for fact in await site.listed("trace", "facts")]
    assert (set(copies), first) == ({"duplicate"}, "accepted")
    assert len(await site.listed("turns")) == 1


async def test_telegram_conflicts_show_on_the_binding_and_leave_one_poller(site):
    class Contested(FakeTelegram):
        contested, conflicts, polling, most_polling = True, 0, 0, 0

        async def _get_updates(self, fields):
            if self.contested:
                self.conflicts += 1
                raise Refused(409, "Conflict: terminated by other getUpdates request")
            self.polling += 1
            self.most_polling = max(self.most_polling, self.polling)
            try:
                return await super()._get_updates(fields)
            finally:
                self.polling -= 1

    fake = await site.connect(Contested("polling"), sender_policy="anyone")
    await until(lambda: fake.conflicts >= 2)
    detail = (await becomes(site, "degraded"))["detail"]
    assert "getUpdates" in detail and telegram.TOKEN not in detail
    fake.contested = False
    await fake.say("hello")
    assert texts(await site.worker.claim()) == ["hello"]
    await becomes(site, "connected")
    assert fake.most_polling == 1


async def test_a_slack_socket_that_stops_answering_pings_is_reported_and_replaced(site, monkeypatch):
    class Frozen(FakeSlack):
        frozen = True

        async def _socket(self, request):
            if not self.frozen:
                return await super()._socket(request)
            socket = web.WebSocketResponse(autoping=False)
            await socket.prepare(request)
            await socket.send_json({"type": "hello"})
            return await asyncio.Future()

    monkeypatch.setattr(connection, "_PING_INTERVAL_S", 0.2)
    fake = await site.connect(Frozen("socket"))
    await becomes(site, "degraded")
    monkeypatch.setattr(connection, "_PING_INTERVAL_S", 20)
    fake.frozen = False
    await fake.say("hello")
    assert texts(await site.worker.claim()) == ["hello"]
    await becomes(site, "connected")


async def test_github_is_asked_again_for_what_it_could_not_deliver(site):
    fake = await site.connect(FakeGitHub())
    await fake.say("first")
    await site.worker.answer()
    async with site.stopped():
        body = json.dumps({"repository": fake.repository} | fake.comment("@agent missed")).encode()
        assert await fake.attempt("issue_comment", body, "while-down") == 0
    assert texts(await site.worker.claim()) == ["@agent missed"]
