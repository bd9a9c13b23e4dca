"""An agent's queue, its pause, and repair in bulk."""

import pytest
from playwright.async_api import expect

from tests.faults.support import in_batches
from tests.support.api import alert, direct_message
from tests.support.worker import texts

pytestmark = pytest.mark.sqlite_only


async def test_an_admin_sees_a_backlog_pauses_cancels_what_was_counted_and_resumes(page, admin, worker):
    await admin.bind(name="alerts", pace="off")
    await in_batches(admin.signal(alert(group=str(number)), "alerts") for number in range(121))
    await worker.claim()
    await admin.signal(direct_message("Help"))
    await page.goto("/overview")
    await expect(page.locator("[id^=agent-] .status.warn")).to_have_text("No slot")

    await page.goto("/agents/agent")
    await expect(page.locator("#queue")).to_contain_text("121 waiting, the oldest for")
    await expect(page.locator("#queue")).to_contain_text("It waits for a free slot")
    await page.get_by_role("button", name="Pause").click()
    await expect(page.locator("#queue")).to_contain_text("The agent is paused")

    await page.get_by_role("link", name="Repair in bulk").click()
    await page.locator("#selection").get_by_label("Binding").select_option("alerts")
    await expect(page.locator("#count")).to_contain_text("Matching: 120.")
    await admin.signal(alert("Later", group="later"), "alerts")
    await page.get_by_role("button", name="Cancel all 120").click()
    await page.wait_for_url("**/turns*")

    await page.goto("/agents/agent")
    await expect(page.locator("#queue")).to_contain_text("2 waiting")
    await page.get_by_role("button", name="Resume").click()
    assert [texts(await worker.answer()) for _ in range(2)] == [["Help"], ["Later"]]
    await expect(page.locator("#queue")).to_have_count(0)
