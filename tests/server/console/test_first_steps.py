"""Follows docs/how-to/start-in-the-console.md."""

import shlex

import pytest
from playwright.async_api import expect

from tests.support.api import direct_message
from tests.support.search import indexed

pytestmark = pytest.mark.sqlite_only


async def test_the_overview_leads_to_a_first_reply_in_three_steps(server, page, spawn):
    current = page.locator("[aria-current=step] h3")
    await expect(current).to_have_text("1. Add your first agent")
    await page.get_by_role("button", name="Create").click()
    key, program, *arguments = shlex.split(await page.locator("#secret .copyable code").last.inner_text())
    await page.get_by_role("button", name="Close").click()
    await expect(current).to_have_text("2. Start its daemon")

    assert (program, arguments[-2:]) == ("wakeline", ["--runner", "claude"])
    await spawn(*arguments[:-2], "--", "echo", "Good morning", api_key=key.removeprefix("WAKELINE_API_KEY="))
    await expect(current).to_have_text("3. Send it a message")
    await page.get_by_role("button", name="Say hello").click()
    await expect(page.locator(".message:has(.avatar.agent) .prose")).to_have_text("Good morning")
    await page.goto("/overview")
    await expect(page.locator("#first-steps")).to_have_count(0)

    await indexed(server)
    await page.keyboard.press("/")
    await page.get_by_role("searchbox").fill("morning")
    await page.keyboard.press("Enter")
    await page.locator("#hits a").click()
    await page.wait_for_url("/chat/agent#entry-*")
    await expect(page.locator(".message:target")).to_contain_text("Good morning")


async def test_an_echo_is_not_a_real_reply(admin, worker, visitor):
    await admin.signal(direct_message("Hello!"))
    await worker.answer("Hello!")
    assert 'id="only-echo"' in await visitor.text("/overview")
