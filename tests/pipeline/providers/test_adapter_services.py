"""What the gateway does for adapters that need it: secrets, kept files, late failures, windows and subjects."""

import asyncio
from dataclasses import replace

import pytest
from sqlalchemy import select

from tests.fakes.slack import FakeSlack
from tests.support.api import about, direct_message, message
from tests.support.replies import alerts, attach, reply, row_when
from tests.support.turns import HeldTurn
from tests.support.waiting import until
from tests.support.worker import connect
from wakeline.adapters.api import EntryRef, Permanent, Sent, UnknownOutcome, WindowClosed
from wakeline.adapters.slack.adapter import SlackAdapter
from wakeline.common.settings import Settings
from wakeline.server.lifecycle import run_server
from wakeline.store.schema.bindings import adapter_secrets, deferred_events
from wakeline.store.schema.outbox import files

pytestmark = pytest.mark.settings(outbox_backoff_s=0.02)


class Provider:
    """Stands in for an adapter's calls, and gives that adapter every capability that is tested here."""

    def __init__(self, monkeypatch, **capabilities):
        self.sent, self.senders, self.errors, self.files = [], [], [], {}
        self.answering = asyncio.Event()
        self.answering.set()
        more = {"short_lived_files": True, "reply_window": True, "subjects": True, "recovery": "idempotency_key"}
        monkeypatch.setattr(SlackAdapter, "capabilities", replace(SlackAdapter.capabilities, **more, **capabilities))
        monkeypatch.setattr(SlackAdapter, "send", lambda adapter, send: self._send(adapter, send))
        monkeypatch.setattr(SlackAdapter, "download", self._download)

    async def _send(self, adapter, send):
        if send.operation == "react":
            return Sent()
        if self.errors:
            raise self.errors.pop(0)
        self.sent.append(send)
        self.senders.append(adapter.context)
        await self.answering.wait()
        return Sent(f"sent-{len(self.sent)}")

    async def _download(self, attachment):
        if attachment.ref not in self.files:
            raise Permanent("The link has expired")
        yield self.files.pop(attachment.ref)


@pytest.fixture
async def provider(server, admin, agent, monkeypatch):
    provider = Provider(monkeypatch)
    async with FakeSlack() as fake:
        provider.context = await server.services.adapters.find((await attach(admin, fake))["config_ref"])
        yield provider


def rows(server, table):
    return server.services.store.read(lambda reader: reader.all(select(table)))


async def none_left(server, table):
    async def is_empty():
        return not await rows(server, table)

    await until(is_empty)


async def test_secrets_are_encrypted_and_go_with_their_entry_or_account(server, admin, provider):
    context, entry = provider.context, EntryRef("c1", "m")
    await context.save_secret("token", {"refresh": "of the account"})
    await context.save_secret("token", "of the entry", of=entry)
    await admin.signal(message(id="m"), "provider")
    assert await context.load_secret("token", of=entry) == "of the entry"
    assert "of the" not in str(await rows(server, adapter_secrets))

    await admin.signal(about("entry_removed", "m"), "provider")
    assert await context.load_secret("token", of=entry) is None
    assert await context.load_secret("token") == {"refresh": "of the account"}
    await admin.delete("/api/v1/agents/agent/signal-bindings/provider")
    await none_left(server, adapter_secrets)


async def test_a_short_lived_file_is_kept_until_its_message_is_removed(server, admin, worker, provider):
    provider.files = {"mine": b"figures", "a stranger's": b"junk"}
    stranger = {"id": "u2", "trusted": False}
    await admin.signal(message(author=stranger, attachments=[{"name": "x", "ref": "a stranger's"}]), "provider")
    await admin.signal(message(id="m", attachments=[{"name": "q3.csv", "ref": "mine"}]), "provider")
    await none_left(server, deferred_events)
    assert list(provider.files) == ["a stranger's"]

    turn = HeldTurn(worker, await worker.claim())
    path = f"/api/v1/turn/attachments/{turn.claimed['events'][0]['data']['entry']['uuid']}/0"
    async with turn.http.get(turn.url + path, headers={"Authorization": f"Bearer {turn.key}"}) as response:
        assert await response.read() == b"figures"
    await admin.signal(about("entry_removed", "m"), "provider")
    assert await rows(server, files) == []


async def test_a_failure_that_overtakes_the_result_fails_the_reply_once(server, admin, worker, provider):
    provider.answering.clear()
    await reply(admin, worker, "The answer")
    await until(lambda: provider.sent)
    for _ in range(2):
        await provider.context.report_failure(EntryRef("c1", "sent-1"), Permanent("No such mailbox"))
    provider.answering.set()
    failed = await row_when(admin, lambda row: row["status"] == "failed")
    await none_left(server, deferred_events)
    assert (failed["error"], await alerts(admin)) == ("No such mailbox", ["delivery_failed"])

    await admin.post(f"/api/v1/outbox/{failed['uuid']}/retry")
    await row_when(admin, lambda row: row["status"] == "sent")
    assert [send.text for send in provider.sent] == ["The answer"] * 2


@pytest.mark.parametrize("late", [False, True])
async def test_a_reply_outside_the_window_goes_first_when_the_person_writes(admin, worker, provider, late):
    provider.errors = [] if late else [WindowClosed("Over 24 hours have passed")]
    await admin.signal(direct_message(), "provider")
    await worker.answer("The reminder")
    if late:
        await provider.context.report_failure(EntryRef("c1", "sent-1"), WindowClosed("Over 24 hours have passed"))
    assert "writes again" in (await row_when(admin, lambda row: row["status"] == "failed"))["error"]
    provider.sent.clear()

    await admin.signal(direct_message(channel="another"), "provider")
    await worker.answer("Elsewhere")
    await until(lambda: provider.sent)
    await admin.signal(direct_message(), "provider")
    await worker.answer("Hello")
    await until(lambda: len(provider.sent) == 3)
    assert [send.text for send in provider.sent] == ["Elsewhere", "The reminder", "Hello"]


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("content", "expected"), [([{"type": "subject", "text": "Q3\r\n figures"}], "Q3 figures"), ([], "First line")]
)
async def test_a_reply_has_its_conversations_subject(admin, worker, provider, content, expected):
    await admin.signal(message("First line\nSecond line", content=content), "provider")
    await worker.answer("The answer")
    assert (await until(lambda: provider.sent))[0].subject == expected


@pytest.mark.sqlite_only
async def test_a_send_is_told_that_an_earlier_try_is_in_doubt(admin, worker, provider):
    provider.errors = [UnknownOutcome("Reset")]
    await reply(admin, worker, "One")
    await reply(admin, worker, "Two")
    await until(lambda: len(provider.sent) == 2)
    assert [send.in_doubt for send in provider.sent] == [True, False]


@pytest.mark.postgres_only
@pytest.mark.settings(link_lease_s=600)
async def test_only_the_instance_with_the_connection_sends(server, admin, agent, options, tmp_path, monkeypatch):
    provider = Provider(monkeypatch, sends_on_connection=True)
    async with FakeSlack("socket") as fake:
        holder = await server.services.adapters.find((await attach(admin, fake))["config_ref"])
        await fake.connected()
        async with run_server(Settings(**options)) as second, connect(agent.at(second.url)) as worker:
            for number in range(3):
                await reply(admin.at(second.url), worker, str(number))
            await until(lambda: len(provider.sent) == 3)
    assert provider.senders == [holder] * 3
