import re

import pytest
from playwright.async_api import expect

from tests.support.api import direct_message, message
from tests.support.worker import texts


async def verdict(visitor, path):
    return re.search(r'data-verdict="(\w+)"', await visitor.text(path))[1]


async def latest(admin):
    return "/trace/" + (await admin.get("/api/v1/trace", limit=1))["facts"][0]["uuid"]


@pytest.mark.sqlite_only
async def test_a_filtered_message_is_explained_and_its_filter_can_be_mended(admin, agent, page):
    await admin.signal(message("deploy now"))
    await admin.bind(filters={"cel": 'signal.entry.text.contains("deploy")'})
    await page.goto("/trace")
    assert (await admin.signal(message("a private remark")))["status"] == "filtered"

    await page.get_by_role("link", name="The binding's filter did not match").click()
    await expect(page.locator("#verdict")).to_contain_text("The binding's filter stopped it")
    await expect(page.locator("#step-filter")).to_contain_text('signal.entry.text.contains("deploy")')
    await expect(page.locator(".unreached")).to_have_text(["Policy", "Turn", "Delivery"])
    assert "private remark" not in await page.content()

    await page.get_by_role("link", name="Test the filter").click()
    await page.get_by_label("CEL expression").fill('signal.entry.text.contains("remark")')
    await page.get_by_label("Sample message").fill("another remark")
    await page.get_by_role("button", name="Test").click()
    await expect(page.locator(".trial .status")).to_have_text(["Passes", "Filtered"])
    await expect(page.locator(".trial summary")).to_have_text(["another remark", "deploy now"])
    assert (await admin.signal(message("a remark")))["status"] == "filtered"

    await page.locator("#filter").get_by_role("button", name="Save").click()
    await expect(page.get_by_text("Saved.")).to_be_visible()
    assert (await admin.signal(message("a remark")))["status"] == "accepted"


@pytest.mark.sqlite_only
@pytest.mark.settings(turn_attempts=1)
async def test_one_page_follows_a_message_from_hold_through_failure_to_reply(admin, worker, page):
    await admin.signal(direct_message("Let me in", author={"trusted": False}))
    await page.goto(await latest(admin))
    await page.get_by_role("button", name="Approve sender").click()
    claimed = await worker.claim()
    await expect(page.locator("#verdict")).to_contain_text("The agent is working on it")

    await worker.finish(claimed, status="interrupted", interruptedReason="error", detail="KeyError: 'cart'")
    await expect(page.locator("#step-attempt-1")).to_contain_text("KeyError: 'cart'")
    await page.get_by_role("button", name="Retry").click()
    assert texts(await worker.answer("Welcome")) == ["Let me in"]
    await expect(page.locator("#verdict")).to_contain_text("The agent replied")
    await expect(page.locator(".step").last).to_contain_text("Welcome")


@pytest.mark.sqlite_only
async def test_the_list_narrows_by_status_and_binding(admin, agent, page):
    await admin.bind(name="other")
    await admin.signal(message("First"))
    await admin.signal(message("Second"), "other")
    await admin.signal(message("Third", addressed=False), "other")
    await page.goto("/trace")
    await page.get_by_label("Binding", exact=True).select_option("agent/other")
    await expect(page.locator(".event a")).to_have_text(["Third", "Second"])
    await page.get_by_role("link", name="Accepted").click()
    await expect(page.locator(".event a")).to_have_text(["Second"])


async def test_each_event_of_the_scene_has_its_verdict(scene, visitor):
    assert {await verdict(visitor, path): path for path in scene.facts.values()} == scene.facts


async def test_a_turn_without_a_daemon_says_so_and_can_be_cancelled(admin, agent, visitor):
    fact = message()
    turn = "/turns/" + (await admin.signal(fact))["turn_uuid"]
    assert await verdict(visitor, turn) == "offline"
    await visitor.submit(f"{turn}/cancel")
    assert await verdict(visitor, turn) == "cancelled"
    await admin.signal(fact)
    assert await verdict(visitor, await latest(admin)) == "duplicate"


@pytest.mark.settings(turn_backoff_s=3600)
async def test_a_waiting_turn_says_what_it_waits_for(admin, worker, visitor):
    first, second = ["/turns/" + (await admin.signal(direct_message()))["turn_uuid"] for _ in range(2)]
    assert await verdict(visitor, first) == "queued"
    claimed = await worker.claim()
    assert {await verdict(visitor, turn) for turn in (first, second)} == {"running", "merged"}
    await worker.finish(claimed, status="interrupted", interruptedReason="error")
    assert await verdict(visitor, f"/turns/{claimed['turn']['uuid']}") == "backing_off"


async def test_a_paused_agent_is_shown_with_its_cause(admin, worker, visitor):
    turn = "/turns/" + (await admin.signal(direct_message()))["turn_uuid"]
    await worker.heartbeat(paused="The quota is <spent>")
    assert await verdict(visitor, turn) == "paused"
    page = await visitor.text("/agents/agent")
    assert 'data-status="paused"' in page and "The quota is &lt;spent&gt;" in page


async def test_a_blocked_sender_s_held_message_says_that_it_never_arrived(admin, agent, visitor):
    await admin.signal(direct_message(author={"trusted": False}))
    [sender] = (await admin.get("/api/v1/senders"))["senders"]
    await visitor.submit(f"/senders/{sender['uuid']}/block")
    assert await verdict(visitor, await latest(admin)) == "turned_away"
    assert "Sam" in await visitor.text("/senders?status=Blocked")


async def test_a_reply_that_has_nowhere_to_go_is_shown(admin, worker, visitor):
    await admin.signal(message(reply_mode="none"))
    await worker.answer("Into the void")
    assert await verdict(visitor, await latest(admin)) == "unsent"
    assert "Into the void" in await visitor.text(await latest(admin))


async def test_a_failed_delivery_says_why_and_can_be_retried(admin, worker, visitor):
    # The gateway itself refuses a post to this path, for good.
    config = {"auth": "bearer", "secret": "a-made-up-secret-for-tests", "reply_url": f"{admin.url}/nowhere"}
    await admin.bind("webhook", "hook", config=config)
    await admin.signal(message(), "hook")
    await worker.answer("Lost")
    [row] = await admin.outbox(1, "failed")
    assert await verdict(visitor, await latest(admin)) == "undelivered"
    assert "404" in await visitor.text("/deliveries?status=failed")

    await visitor.submit(f"/deliveries/{row['uuid']}/retry")
    assert (await admin.outbox(1, "failed"))[0]["tries"] > row["tries"]


async def test_the_overview_counts_what_happened(scene, visitor):
    shown = dict(re.findall(r">([^<>]+)</a>\s*<strong>(\d+)<", await visitor.text("/overview")))
    expected = {"Events": "9", "Failures": "1", "Open questions": "1", "Held senders": "1", "Dead turns": "0"}
    assert expected.items() <= shown.items()
    assert "18,204" in await visitor.text("/agents/agent")
