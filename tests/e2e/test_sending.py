"""Replies through the real outbox and adapters, to providers that throttle, refuse and hang up."""

import re

import pytest

from tests.fakes import teams, telegram
from tests.fakes.github import FakeGitHub
from tests.fakes.providers import FAKES
from tests.fakes.teams import FakeTeams
from tests.fakes.telegram import FakeTelegram, Refused
from tests.support.waiting import until
from wakeline.pipeline.outbox.provider_calls import DUPLICATE_LABEL
from wakeline.workspace.bindings.plugins import adapter_class

pytestmark = pytest.mark.settings(outbox_backoff_s=0.01)
every_provider = pytest.mark.parametrize("kind", FAKES, ids=lambda kind: kind.adapter_id)


async def asked(site, fake):
    await site.connect(fake, sender_policy="anyone")
    await fake.say("hello")
    return fake


async def test_a_providers_wait_outlasts_a_restart(site):
    fake = await asked(site, FakeTelegram())
    fake.faults.append("rate_limit")
    fake.retry_after_s = 3500
    await site.worker.answer("patient")

    async def refused():
        return (await site.listed("outbox"))[0]["error"]

    await until(refused)
    await site.restart(after_s=3000)
    await fake.say_in_group("@wake_bot hello")
    await site.worker.answer("elsewhere")
    assert [row["text"] for row in await site.admin.outbox(1)] == ["elsewhere"]
    await site.restart(after_s=500)
    assert [message.text for message in await fake.wait_for_delivered(2)] == ["elsewhere", "patient"]


@pytest.mark.sqlite_only
@every_provider
async def test_a_send_in_doubt_arrives_once_or_says_that_it_may_be_a_duplicate(site, kind):
    fake = await asked(site, kind())
    fake.faults.append("reset_after_accept")
    await site.worker.answer("Once")
    await site.admin.outbox(1)
    labelled = adapter_class(kind.adapter_id).capabilities.recovery == "label"
    assert [message.text.split() for message in fake.delivered] == [
        ["Once"],
        *([[*DUPLICATE_LABEL.split(), "Once"]] if labelled else []),
    ]


@pytest.mark.sqlite_only
@every_provider
async def test_a_refused_reply_is_listed_blocks_nothing_and_can_be_retried(site, kind):
    fake = await asked(site, kind())
    fake.faults.append("permanent")
    await site.worker.answer("first")
    [failed] = await site.admin.outbox(1, "failed")
    await fake.say("again")
    await site.worker.answer("second")
    await site.admin.outbox(1)
    await site.admin.post(f"/api/v1/outbox/{failed['uuid']}/retry")
    assert [message.text for message in await fake.wait_for_delivered(2)] == ["second", "first"]
    told = (await site.admin.get("/api/notifications"))["notifications"]
    assert [notification["action"] for notification in told] == ["delivery_failed"]


@pytest.mark.sqlite_only
@every_provider
async def test_a_long_reply_arrives_whole_and_in_order(site, kind):
    fake = await asked(site, kind())
    count = adapter_class(kind.adapter_id).capabilities.text_limit // 100 + 2
    await site.worker.answer("\n\n".join(f"n{number}n {'x' * 100} 😀" for number in range(count)))
    await site.admin.outbox(1)
    assert len(fake.delivered) > 1
    shown = " ".join(message.text for message in fake.delivered)
    assert re.findall(r"n(\d+)n", shown) == [str(number) for number in range(count)]


async def test_teams_is_answered_from_what_was_stored_long_after_its_request(site):
    fake = await site.connect(FakeTeams())
    question = fake.mention("hello")
    await fake.deliver(question)
    await site.restart(after_s=600)
    await site.worker.answer("late")
    [*_, reply] = await until(lambda: [message for message in fake.delivered if message.text == "late"])
    assert (reply.channel_id, reply.thread_id) == (teams.CHANNEL, question["id"])


async def test_a_file_for_teams_waits_for_consent_or_falls_back_to_text(site):
    async def send_file():
        claimed = await site.worker.claim()
        turn = site.agent.with_key(claimed["turnToken"])
        assert (await turn.call("POST", "/api/v1/turn/files?name=notes.txt", data=b"the notes")).status == 200
        await site.worker.finish(claimed)

    fake = await asked(site, FakeTeams())
    await send_file()
    [offer] = await fake.wait_for_delivered(1)
    await site.restart()
    await fake.deliver(fake.consent(offer.id))
    assert fake.uploads == {offer.id: b"the notes"}
    await fake.deliver(fake.mention("here too"))
    await send_file()
    assert (await fake.wait_for_delivered(2))[-1].text.split() == ["notes.txt", "the", "notes"]


@pytest.mark.sqlite_only
async def test_without_buttons_a_question_is_numbered_text_that_a_reply_answers(site):
    fake = await asked(site, FakeGitHub())
    turn = site.agent.with_key((await site.worker.claim())["turnToken"])
    question = await turn.post("/api/v1/turn/questions", {"text": "Ship it?", "options": ["Now", "Later"]})
    assert "1. Now\n2. Later" in (await fake.wait_for_delivered(1))[0].text
    await site.admin.outbox(1)
    await fake.say("2")
    assert (await turn.get(f"/api/v1/turn/questions/{question['uuid']}", wait=30))["answer"] == "Later"


@pytest.mark.sqlite_only
async def test_a_token_in_a_failure_reaches_no_log_and_no_page(site, capfd):
    fake = await asked(site, FakeTelegram())

    async def refuse(method, fields):
        raise Refused(400, f"Bad Request: /bot{telegram.TOKEN}/{method} is not welcome")

    fake._create = refuse
    await site.worker.answer("hi")
    await site.admin.outbox(1, "failed")
    await fake.__aexit__()

    async def degraded():
        return (await site.health()).get("state") == "degraded"

    await until(degraded)
    shown, logged = await site.shown(), capfd.readouterr().err
    assert "is not welcome" in shown and "connection failed" in logged
    assert telegram.TOKEN.partition(":")[2] not in shown + logged
