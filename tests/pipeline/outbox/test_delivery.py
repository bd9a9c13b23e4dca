"""From a finished turn to the provider, through every way in which a call can end."""

import asyncio
from datetime import datetime

import pytest

from tests.fakes.github import CHANNEL, FakeGitHub
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram
from tests.support.api import message
from tests.support.replies import SlowWebhook, alerts, attach, binding_when, reply, row_when, said
from tests.support.waiting import until
from wakeline.adapters.webhook import WebhookAdapter
from wakeline.pipeline.outbox.provider_calls import DUPLICATE_LABEL

pytestmark = pytest.mark.settings(outbox_backoff_s=0.02)

BINDING = "/api/v1/agents/agent/signal-bindings/provider"


def provider(make):
    @pytest.fixture
    async def attached(admin, agent):
        async with make() as fake:
            await attach(admin, fake, sender_policy="anyone")
            yield fake

    return attached


hook, slack, github = provider(SlowWebhook), provider(FakeSlack), provider(FakeGitHub)
telegram = provider(lambda: FakeTelegram("webhook"))


def wait_of(row):
    return (datetime.fromisoformat(row["next_try_at"]) - datetime.fromisoformat(row["created_at"])).total_seconds()


async def test_the_reply_mode_picks_a_post_a_reply_or_nothing(admin, worker, hook):
    for mode in ("none", "channel", "entry"):
        await reply(admin, worker, mode, channel=mode, reply_mode=mode, id="m", thread_id=None)
    rows = await admin.outbox(2)
    assert {it["data"]["text"]: it["data"] for it in hook.replies} == {
        "channel": {
            "operation": "post",
            "channel_id": "channel",
            "thread_id": None,
            "reply_to_entry_id": None,
            "text": "channel",
        },
        "entry": {
            "operation": "reply",
            "channel_id": "entry",
            "thread_id": "m",
            "reply_to_entry_id": "m",
            "text": "entry",
        },
    }
    assert len((await admin.get("/api/v1/outbox"))["outbox"]) == 2
    own = (await admin.get(f"/api/v1/channels/{rows[1]['channel_uuid']}/entries"))["entries"][0]
    assert (own["own"], own["text"], own["thread_id"], [own["id"]]) == (True, "entry", "m", rows[1]["sent_entry_ids"])


async def test_order_holds_in_a_conversation_and_a_slow_one_holds_up_no_other(admin, worker, hook):
    hook.open.clear()
    for text in "123":
        await reply(admin, worker, text)
    await hook.wait_for_delivered(1)
    await reply(admin, worker, "other thread", thread_id="other")
    await hook.wait_for_delivered(2)
    await reply(admin, worker, "other binding", "chat")
    await admin.outbox(1)
    assert said(hook) == ["1", "other thread"]
    hook.retry_after_s = 0
    hook.faults.extend(["rate_limit"] * 3)
    hook.open.set()
    assert [row["tries"] for row in await admin.outbox(5)] == [1, 4, 1, 1, 1]
    assert said(hook) == ["1", "other thread", "2", "3"]


@pytest.mark.sqlite_only
async def test_more_replies_than_a_lane_holds_all_go_out_once(admin, worker, hook, monkeypatch):
    monkeypatch.setattr("wakeline.pipeline.providers.delivery._LANE_WIDTH", 2)
    hook.open.clear()
    for text in "12345":
        await reply(admin, worker, text, thread_id=text)
    assert len(await hook.wait_for_delivered(2)) == 2
    hook.open.set()
    await admin.outbox(5)
    assert (sorted(said(hook)), len(hook.tries)) == (list("12345"), 5)


async def test_the_providers_wait_is_heeded_by_the_whole_channel(admin, worker, hook):
    hook.retry_after_s = 3500
    hook.faults.append("rate_limit")
    await reply(admin, worker, "first")
    assert wait_of(await row_when(admin, lambda row: row["error"])) >= 3500
    await reply(admin, worker, "same channel", thread_id="other")
    assert wait_of(await row_when(admin, lambda row: row["text"] == "same channel" and row["error"])) > 3000
    await reply(admin, worker, "other channel", channel="c2")
    await admin.outbox(1)
    assert (said(hook), len(hook.tries)) == (["other channel"], 2)


@pytest.mark.settings(outbox_backoff_s=400)
async def test_backoff_has_jitter_and_an_admin_can_cut_it_short_or_cancel(admin, worker, hook):
    hook.retry_after_s = 0
    hook.faults.extend(["rate_limit"] * 4)
    rows = []
    for text in "abcd":
        await reply(admin, worker, text, thread_id=text)
        rows.append(await row_when(admin, lambda row, text=text: row["text"] == text and row["error"]))
    waits = [wait_of(row) for row in rows]
    assert min(waits) >= 200 and max(waits) - min(waits) > 1
    await reply(admin, worker, "behind b", thread_id="b")
    await admin.post(f"/api/v1/outbox/{rows[0]['uuid']}/retry")
    assert (await admin.post(f"/api/v1/outbox/{rows[1]['uuid']}/cancel"))["outbox"]["status"] == "failed"
    await admin.outbox(2)
    assert sorted(said(hook)) == ["a", "behind b"]
    for action in ("retry", "cancel"):
        assert (await admin.call("POST", f"/api/v1/outbox/{rows[0]['uuid']}/{action}")).status == 409


@pytest.mark.settings(outbox_retry_s=0.2)
async def test_a_reply_that_never_gets_through_fails_visibly(admin, worker, hook):
    hook.retry_after_s = 0
    hook.faults.extend(["rate_limit"] * 100)
    await reply(admin, worker, "doomed")
    [row] = await admin.outbox(1, "failed")
    assert row["error"].startswith("Gave up") and row["tries"] == len(hook.tries) > 1
    assert await alerts(admin) == ["delivery_failed"]


async def test_a_permanent_error_fails_at_once_blocks_nothing_and_can_be_retried(admin, worker, hook):
    hook.faults.append("permanent")
    for text in ("refused", "next"):
        await reply(admin, worker, text)
    await admin.outbox(1)
    [row] = await admin.outbox(1, "failed")
    assert (row["text"], row["tries"], "400" in row["error"]) == ("refused", 1, True)
    assert await alerts(admin) == ["delivery_failed"]
    await admin.post(f"/api/v1/outbox/{row['uuid']}/retry")
    assert [it["error"] for it in await admin.outbox(2)] == [None, None]
    assert said(hook) == ["next", "refused"]


@pytest.mark.parametrize("mend", ["save", "retry"])
async def test_refused_credentials_pause_replies_but_not_facts(admin, worker, hook, mend):
    hook.faults.append("bad_credentials")
    await reply(admin, worker, "first")
    assert "401" in (await binding_when(admin, lambda it: it["unavailable_reason"]))["unavailable_reason"]
    await hook.say("still there?")
    await worker.answer("second")
    await reply(admin, worker, "elsewhere", "chat")
    await admin.outbox(1)
    waiting = await admin.outbox(2, "pending")
    assert (len(hook.tries), await alerts(admin)) == (1, ["binding_unavailable"])
    if mend == "save":
        await admin.patch(BINDING, {"config": hook.config()})
    else:
        await admin.post(f"/api/v1/outbox/{waiting[0]['uuid']}/retry")
    await admin.outbox(3)
    assert sorted(said(hook)) == ["first", "second"]
    await binding_when(admin, lambda it: it["unavailable_reason"] is None)


@pytest.mark.settings(outbox_backoff_s=400)
async def test_a_send_of_unknown_outcome_is_marked_and_repeated_with_its_key(admin, worker, hook):
    hook.faults.append("reset_after_accept")
    await reply(admin, worker, "once")
    [row] = await admin.outbox(1, "unknown")
    await admin.post(f"/api/v1/outbox/{row['uuid']}/retry")
    await admin.outbox(1)
    assert (said(hook), hook.tries) == (["once"], hook.tries[:1] * 2)


async def test_without_a_key_it_is_read_back(admin, worker, slack):
    slack.faults.append("reset_after_accept")
    await slack.mention("hello")
    await worker.answer("once")
    [row] = await admin.outbox(1)
    assert (said(slack), row["tries"], row["sent_entry_ids"]) == (["once"], 2, [slack.delivered[0].id])


@pytest.mark.sqlite_only
async def test_where_reading_back_is_refused_the_resend_is_labelled(admin, worker, slack):
    slack.faults.append("reset_after_accept")
    slack.errors["conversations.replies"] = ["thread_not_found"]
    await slack.mention("hello")
    await worker.answer("twice")
    await admin.outbox(1)
    assert said(slack) == ["twice", f"{DUPLICATE_LABEL}\n\ntwice"]


async def test_without_either_only_the_part_in_doubt_is_resent_and_labelled(admin, worker, telegram):
    parts = [letter * 3000 for letter in "abc"]
    telegram.faults.extend([None, "reset_after_accept"])
    await telegram.say("hello")
    await worker.answer("\n\n".join(parts))
    await admin.outbox(1)
    assert said(telegram) == [parts[0], parts[1], f"{DUPLICATE_LABEL}\n\n{parts[1]}", parts[2]]


async def test_a_long_reply_goes_on_from_the_part_that_failed(admin, worker, telegram):
    parts = [letter * 3000 for letter in "ab"]
    telegram.faults.extend([None, "permanent"])
    await telegram.say("hello")
    await worker.answer("\n\n".join(parts))
    [row] = await admin.outbox(1, "failed")
    assert len(row["sent_entry_ids"]) == 1
    await admin.post(f"/api/v1/outbox/{row['uuid']}/retry")
    [row] = await admin.outbox(1)
    assert (said(telegram), row["sent_entry_ids"]) == (parts, [it.id for it in telegram.delivered])


@pytest.mark.settings(outbox_lease_s=1)
async def test_a_call_that_hangs_is_of_unknown_outcome(admin, worker, hook):
    hook.open.clear()
    await reply(admin, worker, "once")
    await until(lambda: len(hook.tries) > 1)
    hook.open.set()
    await admin.outbox(1)
    assert said(hook) == ["once"]


@pytest.mark.sqlite_only
@pytest.mark.settings(outbox_backoff_s=400)
async def test_an_adapter_that_crashes_leaves_the_reply_in_doubt_and_no_secret(admin, worker, hook, monkeypatch):
    async def crash(adapter, send):
        raise RuntimeError(f"cannot use {adapter.config.secret.get_secret_value()}")

    monkeypatch.setattr(WebhookAdapter, "send", crash)
    await reply(admin, worker, "hello")
    [row] = await admin.outbox(1, "unknown")
    assert row["error"] == "The adapter failed: RuntimeError: cannot use [secret]"


async def test_a_turn_that_finishes_twice_at_once_sends_one_reply(admin, worker, hook):
    await admin.signal(message(), "provider")
    claimed = await worker.claim()
    await asyncio.gather(*(worker.finish(claimed, "once") for _ in range(8)))
    await admin.outbox(1)
    assert (len((await admin.get("/api/v1/outbox"))["outbox"]), said(hook)) == (1, ["once"])


async def test_no_tool_request_goes_to_a_repository_that_may_be_public(admin, worker, github):
    await admin.bind(name="alerts", deliver_to={"binding": "provider", "channel_id": CHANNEL})
    await admin.signal(message(), "alerts")
    claimed = await worker.claim()
    request = {"kind": "approval", "text": "Run `cat .env`?", "options": ["Allow", "Deny"]}
    await admin.with_key(claimed["turnToken"]).post("/api/v1/turn/questions", request)
    await worker.finish(claimed, "report")
    await admin.outbox(1)
    assert (said(github), await alerts(admin)) == (["report"], ["answer_needed"])


@pytest.mark.settings(outbox_lease_s=0.5)
async def test_a_send_whose_result_cannot_be_stored_is_not_repeated_for_ever(admin, worker, hook, monkeypatch):
    send = WebhookAdapter.send

    async def forgetful(adapter, message):
        await send(adapter, message)

    monkeypatch.setattr(WebhookAdapter, "send", forgetful)
    await reply(admin, worker, "hello")
    row = await row_when(admin, lambda row: row["status"] == "failed" or row["tries"] > 3)
    assert (row["status"], "may have arrived" in (row["error"] or "")) == ("failed", True)
    assert await alerts(admin) == ["delivery_failed"]
