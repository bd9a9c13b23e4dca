import pytest
from playwright.async_api import expect

from tests.support.api import message
from tests.support.worker import texts


@pytest.mark.sqlite_only
async def test_an_admin_sees_a_spent_budget_and_raises_it(admin, worker, browse_as):
    await admin.patch("/api/v1/agents/agent", {"budget": {"turns_per_day": 1}})
    await admin.signal(message())
    await worker.finish(await worker.claim(), usage={"input_tokens": 1200, "cost_usd": 0.25})
    await admin.signal(message("waits"))

    page = await browse_as(admin, viewport={"width": 390, "height": 800})
    await page.goto("/usage")
    await expect(page.get_by_role("img", name="Cost by day. The highest was $0.25")).to_be_visible()
    await page.get_by_role("link", name="Tokens").click()
    await expect(page.locator("#by-person li")).to_have_text("Sam agent/chat 1,200")
    await expect(page.locator("#budgets li")).to_have_text("agent Spent 1 of 1 turns")

    await page.locator("#budgets").get_by_role("link").click()
    form = page.locator("#agent-budget")
    await form.get_by_label("Turns a day").fill("1,000")
    await form.get_by_role("button", name="Save").click()
    assert texts(await worker.answer()) == ["waits"]


@pytest.mark.sqlite_only
async def test_the_forms_set_and_lift_each_kind_of_budget(admin, agent, visitor):
    owners = [{"binding": "chat"}, {"binding": "chat", "each_sender": "yes"}, {"binding": "chat", "sender": " ann "}]
    for owner in owners:
        await visitor.submit("/agents/agent/budget", usd_per_day=" $２.5", **owner)
    found = (await admin.get("/api/v1/budgets"))["budgets"]
    assert [(it["scope"], it["sender_id"], it["budget"]) for it in found] == [
        (scope, sender, {"usd_per_day": 2.5})
        for scope, sender in (("binding", None), ("each_sender", None), ("sender", "ann"))
    ]
    assert (await visitor.submit("/agents/agent/budget", usd_per_day="2,5")).status == 400
    for owner in owners:
        await visitor.submit("/agents/agent/budget", usd_per_day="", **owner)
    assert (await admin.get("/api/v1/budgets"))["budgets"] == []
