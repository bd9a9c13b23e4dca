"""A state that is shown is the true one, and what is shown as wrong can be mended there."""

import json
import re
from datetime import UTC, datetime

import pytest
from playwright.async_api import expect

from tests.fakes.slack import CHANNEL
from tests.server.console.test_gateway import binding_named
from tests.support.api import message
from tests.support.processes import cli

pytestmark = pytest.mark.sqlite_only

HOOK = {"auth": "bearer", "secret": "a-made-up-secret-for-tests"}
DAILY = {"agent_uid": "agent", "prompt": "Report", "cron": "0 9 * * *"}


def toned(tone):
    return re.compile(rf"\b{tone}\b")


async def fail_a_delivery(admin, worker):
    binding = await admin.bind(name="alerts", deliver_to={"binding": "provider", "channel_id": "CMISSPELT"})
    await admin.signal(message("Disk full"), "alerts")
    await worker.answer("I have cleared it.")
    await admin.outbox(1, "failed")
    return binding


async def test_a_failed_reply_is_not_green_until_a_retry_reaches_the_corrected_channel(admin, worker, slack, page):
    binding = await fail_a_delivery(admin, worker)
    await page.goto("/turns")
    await expect(page.locator("tbody .status")).to_have_class(toned("bad"))

    await page.locator("tbody a").click()
    await page.get_by_role("link", name="Open the binding").click()
    await page.wait_for_url(f"/bindings/{binding['uuid']}")
    await page.get_by_label("To channel ID").fill(CHANNEL)
    await page.locator("#rules").get_by_role("button", name="Save").click()
    await expect(page.get_by_text("Saved.")).to_be_visible()
    await page.goto("/deliveries?status=failed")
    await page.get_by_role("button", name="Retry").click()
    [delivered] = await slack.wait_for_delivered(1)
    assert (delivered.channel_id, "I have cleared it." in delivered.text) == (CHANNEL, True)
    await page.goto("/turns")
    await expect(page.locator("tbody .status")).to_have_class(toned("good"))


async def test_a_failed_delivery_is_dismissed_and_no_longer_needs_attention(admin, worker, slack, page):
    await fail_a_delivery(admin, worker)
    await page.goto("/overview")
    await page.locator(".alarm").get_by_role("link", name="Failed deliveries").click()
    await page.wait_for_url("/deliveries?status=failed")
    await page.get_by_role("button", name="Dismiss").click()
    await expect(page.get_by_text("Nothing matches")).to_be_visible()
    await page.goto("/overview")
    await expect(page.locator(".alarm")).to_have_count(0)
    await page.goto("/turns")
    await expect(page.locator("tbody .status")).not_to_have_class(toned("good"))


async def test_refused_credentials_read_alike_everywhere_and_lead_to_their_mend(admin, worker, slack, page):
    paused = "Paused: credentials refused"
    slack.faults.append("bad_credentials")
    await slack.say("Hello")
    turn = (await worker.answer("Hi"))["turn"]["uuid"]
    await page.goto(f"/turns/{turn}")
    await expect(page.locator("#verdict h2")).to_have_text(paused)
    assert paused in (await cli("doctor", "--url", admin.url, api_key=admin.key)).out

    await page.get_by_role("link", name="Mend the credentials").click()
    await page.wait_for_url("/bindings/*")
    await expect(page.locator("#bar .status")).to_have_text(paused)
    await page.get_by_role("button", name="Check the account").click()
    await expect(page.locator("#checked .notice.bad")).to_contain_text("refused the credentials")
    await page.get_by_role("button", name="Resume").click()
    await slack.wait_for_delivered(1)
    await expect(page.locator("#trouble")).to_have_count(0)


async def test_the_filter_tester_sees_a_webhook_s_data_as_the_door_does(admin, agent, page):
    hook = await admin.bind("webhook", "hook", config=HOOK)
    await admin.with_key(HOOK["secret"]).call("POST", hook["webhook_urls"]["events"], {"level": "high"})
    await page.goto(f"/bindings/{hook['uuid']}")
    await page.locator("#filter").get_by_label("CEL expression").fill('signal.entry.data.level == "high"')
    for level, outcome in (("high", "Passes"), ("low", "Filtered")):
        await page.get_by_label("Sample message").fill(json.dumps({"level": level}))
        await page.get_by_role("button", name="Test").click()
        await expect(page.locator(".trial .status")).to_have_text([outcome, "Passes"])


async def test_two_webhooks_have_channels_that_can_be_told_apart(admin, agent, page):
    for name in ("billing", "deploys"):
        hook = await admin.bind("webhook", name, config=HOOK)
        await admin.with_key(HOOK["secret"]).call("POST", hook["webhook_urls"]["events"], {})
    await page.goto("/channels")
    assert sorted(await page.locator(".rows a").all_inner_texts()) == ["agent/billing", "agent/deploys"]


async def test_a_standing_order_holds_for_what_is_delivered_to_its_channel(admin, worker, slack, visitor):
    target = {"binding": "provider", "channel_id": CHANNEL}
    carrier = await binding_named(admin, "provider")
    await visitor.submit(f"/bindings/{carrier['uuid']}/orders", channel=CHANNEL, text="Answer in haiku.")
    await admin.bind(name="alerts", deliver_to=target)
    await admin.signal(message(), "alerts")
    assert "Answer in haiku." in (await worker.answer())["prompt"]
    await admin.post("/api/v1/schedules", {"agent_uid": "agent", "prompt": "Now", "in_s": 1, "deliver_to": target})
    assert "Answer in haiku." in (await worker.answer())["prompt"]


async def test_a_schedule_shows_that_it_cannot_deliver_and_is_edited(admin, slack, page):
    await admin.post("/api/v1/schedules", DAILY | {"deliver_to": {"binding": "provider", "channel_id": CHANNEL}})
    await page.goto("/schedules")
    await expect(page.locator(".event .status")).to_have_text("Active")
    await admin.patch("/api/v1/agents/agent/signal-bindings/provider", {"enabled": False})
    await expect(page.locator(".event .status")).to_have_text("Cannot deliver")
    await expect(page.locator(".event")).to_contain_text("The binding provider is disabled")

    await page.get_by_role("button", name="Edit").click()
    dialog, year = page.locator("dialog[open]"), datetime.now(UTC).year + 2
    await dialog.get_by_label("Prompt").fill("A shorter report")
    await dialog.get_by_label("When").select_option("once")
    await dialog.get_by_label("Time", exact=True).fill(f"{year}-03-04T09:30")
    await dialog.get_by_label("Time zone").fill("Asia/Tokyo")
    await dialog.get_by_label("Deliver through binding").fill("chat")
    await dialog.get_by_role("button", name="Save").click()
    await expect(page.locator(".event .status")).to_have_text("Active")
    await expect(page.locator(".event")).to_contain_text("A shorter report")
    await expect(page.locator(".event time")).to_have_text(f"Mar 4, {year}, 09:30 GMT+9")


@pytest.mark.settings(turn_attempts=1)
async def test_dead_turns_are_retried_in_bulk_and_an_agent_is_paused_and_resumed(admin, worker, page):
    for channel in ("one", "two"):
        await admin.signal(message(channel=channel))
        await worker.finish(await worker.claim(), status="interrupted", interruptedReason="error", detail=channel)
    await page.goto("/agents/agent")
    await page.get_by_role("button", name="Pause").click()
    await expect(page.locator("#bar .status")).to_have_text("Paused")

    await page.goto("/turns?status=dead")
    await page.get_by_role("link", name="Repair in bulk").click()
    await page.wait_for_url("/repair?*")
    await page.get_by_role("button", name="Retry all 2").click()
    await expect(page.locator("tbody .status")).to_have_text(["Paused", "Paused"])
    await page.goto("/agents/agent")
    await page.get_by_role("button", name="Resume").click()
    await expect(page.locator("#bar .status")).to_have_text("Online")
    assert len(await worker.pending()) == 2
