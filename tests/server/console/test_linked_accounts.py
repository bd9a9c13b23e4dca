import pytest
from playwright.async_api import expect

from tests.support.people import links, written_by

pytestmark = pytest.mark.sqlite_only


async def test_a_member_links_an_account_on_a_phone_in_japanese(admin, agent, browse_as):
    ann = await admin.add_user("Ann")
    page = await browse_as(ann, viewport={"width": 390, "height": 800}, locale="ja-JP")
    await page.goto("/settings")
    await page.get_by_role("button", name="アカウントを連携").click()
    code = await page.locator("dialog[open] code").inner_text()
    await page.keyboard.press("Escape")
    await admin.signal(written_by("U0123456789", code, author={"name": "Ann <b>Lee</b>"}))
    row = page.locator("#linked-accounts li")
    await expect(row).to_contain_text("Ann <b>Lee</b>")
    await row.get_by_role("button", name="連携を確定").click()
    await row.get_by_role("button", name="ここで受け取る").click()
    await expect(row).to_contain_text("通知と承認依頼はここに届きます")
    assert await page.evaluate("document.documentElement.scrollWidth") <= 390
    await row.get_by_role("button", name="連携を解除").click()
    await expect(row).to_have_count(0)


async def test_an_admin_links_budgets_and_removes_a_person(admin, agent, visitor, visit_as):
    ann = await admin.add_user("Ann")
    member, wanted = await visit_as(ann), {"user_uuid": ann.uuid, "binding": "agent/chat", "sender_id": " <a1> "}
    assert (await member.submit("/linked-accounts", **wanted)).status == 403
    await visitor.submit("/linked-accounts", **wanted)
    await visitor.submit(f"/people/{ann.uuid}/budget", turns_per_day="1,000")
    await member.submit("/settings/timezone", own_timezone="tokyo")
    [user] = [it for it in (await admin.get("/api/v1/users"))["users"] if it["uuid"] == ann.uuid]
    assert (user["budget"], user["timezone"]) == ({"turns_per_day": 1000}, "Asia/Tokyo")
    assert "<code>&lt;a1&gt;</code>" in await visitor.text(f"/people/{ann.uuid}")
    await visitor.submit(f"/people/{ann.uuid}/delete")
    assert "Accounts of removed people" in await visitor.text("/people")
    await visitor.submit(f"/linked-accounts/{(await links(admin))[0]['uuid']}/delete")
    assert await links(admin) == []
