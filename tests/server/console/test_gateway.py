"""Agents, bindings, channels, schedules and callbacks."""

import re

import pytest
from playwright.async_api import expect

from tests.support.api import message
from tests.support.turns import HeldTurn
from tests.support.worker import connect
from wakeline.workspace.bindings.plugins import ADAPTERS, adapter_class, declared


async def binding_named(admin, name):
    return next(it for it in (await admin.get("/api/v1/signal-bindings"))["signal_bindings"] if it["name"] == name)


@pytest.mark.sqlite_only
async def test_an_agent_is_added_comes_online_and_loses_its_key(admin, page):
    await page.goto("/agents")
    await page.get_by_role("button", name="New agent").click()
    await page.keyboard.type("Scout\n")
    agent = admin.with_key(await page.locator("#secret .copyable code").first.inner_text())
    await page.get_by_role("button", name="Close").click()
    await expect(page.locator("#secret-content")).to_be_empty()
    await page.locator("#content").get_by_role("link", name="Scout").click()

    async with connect(agent, host="build-01"):
        await expect(page.locator("#daemons")).to_contain_text("build-01")
        await page.get_by_role("button", name="Revoke").click()
        await expect(page.locator("#bar .status")).to_have_text("Offline")
    assert (await agent.call("GET", "/api/v1/me")).status == 401
    await page.get_by_role("button", name="Remove agent").click()
    await expect(page.get_by_text("No agents yet")).to_be_visible()


@pytest.mark.sqlite_only
async def test_a_webhook_made_in_the_form_works_with_the_secret_that_was_shown(admin, agent, page):
    await page.goto("/bindings/new")
    await page.get_by_role("link", name="Webhook").click()
    await page.get_by_role("link", name="A bearer token").click()
    await page.wait_for_url("**/webhook?way=1*")
    secret = await page.locator("[name='config.secret']").input_value()
    await admin.post("/api/projects", {"name": "Causes a refresh"})
    await expect(page.locator("#sidebar")).to_contain_text("Causes a refresh")
    await page.get_by_role("button", name="Create").click()

    address = await page.locator("#connection .copyable code").inner_text()
    await page.wait_for_load_state()
    await page.get_by_role("button", name="Check the account").click()
    await expect(page.locator("#checked")).to_contain_text("The account works")
    await page.locator("[name='config.thread']").fill("body.alert")
    await page.locator("#account").get_by_role("button", name="Save").click()
    await expect(page.get_by_text("Saved.")).to_be_visible()

    assert (await admin.with_key(secret).call("POST", address, {"alert": "disk"})).status < 300
    assert (await binding_named(admin, "webhook"))["config"]["thread"] == "body.alert"
    assert secret not in await page.content()
    await page.get_by_role("button", name="Disable").click()
    await expect(page.locator("#bar .status")).to_have_text("Disabled")


@pytest.mark.sqlite_only
async def test_every_adapter_s_form_has_its_whole_schema(agent, visitor):
    for name in declared(ADAPTERS):
        adapter = adapter_class(name)
        for way in range(len(adapter.ways)):
            fields = re.findall(r'name="config\.(\w+)"', await visitor.text(f"/bindings/new/{name}?way={way}"))
            assert sorted(fields) == sorted(adapter.config_model.model_fields), name


async def test_rules_are_saved_and_a_bad_one_is_named(admin, agent, visitor):
    here = "/bindings/" + (await binding_named(admin, "chat"))["uuid"]
    rules = {"sender_policy": "anyone", "settle_ms": " 250 ", "approvers": " u1 \r\n\r\nu2", "board_access": "on"}
    assert (await visitor.submit(f"{here}/rules", **rules)).status == 200
    saved = await binding_named(admin, "chat")
    assert [saved[name] for name in rules] == ["anyone", 250, ["u1", "u2"], True]
    for path, fields, named in (("rules", {"settle_ms": "soon"}, "settle_ms"), ("filter/trial", {"cel": "1 +"}, "CEL")):
        answer = await visitor.submit(f"{here}/{path}", **fields)
        assert (answer.status, named in answer.text) == (400, True)

    assert (await visitor.submit(f"{here}/delete")).headers["Location"] == "/bindings"
    assert (await visitor.open(here)).status == 404


async def test_a_second_agent_shares_an_account(admin, agent, visitor):
    await admin.add_agent("second")
    first = await admin.bind("webhook", "hook", config={"auth": "bearer", "secret": "a-made-up-secret-for-tests"})
    made = await visitor.submit("/bindings/new/webhook", agent="second", name="too", config_ref=first["config_ref"])
    assert "agent/hook" in await visitor.text(made.headers["Location"])
    assert (await visitor.submit("/bindings/new/webhook", agent="second", name="TOO")).status == 409


@pytest.mark.sqlite_only
async def test_a_channel_s_standing_order_reaches_the_prompt(admin, worker, page):
    await admin.signal(message("Chatter", addressed=False))
    await page.goto("/channels")
    await page.get_by_role("link", name="c1").click()
    await page.wait_for_url("/channels/*")
    await page.get_by_label("Standing order").fill("Answer in haiku.")
    await page.get_by_role("button", name="Save").click()
    await expect(page.get_by_text("Saved.")).to_be_visible()
    await admin.signal(message("A question"))
    await expect(page.locator(".prose")).to_have_text(["A question", "Chatter"])
    assert "Answer in haiku." in (await worker.claim())["prompt"]


@pytest.mark.sqlite_only
async def test_a_schedule_is_made_in_the_browser_s_zone_paused_and_cancelled(admin, agent, browse_as):
    page = await browse_as(admin, timezone_id="Asia/Tokyo")
    await page.goto("/schedules")
    await page.get_by_role("button", name="New schedule").click()
    await page.get_by_label("Prompt").fill("Stand-up")
    await page.get_by_role("button", name="Create").click()
    await expect(page.locator(".event")).to_contain_text("0 9 * * MON-FRI Asia/Tokyo")
    for button, status in (("Pause", "Paused"), ("Resume", "Active"), ("Cancel", "Cancelled")):
        await page.locator(".event").get_by_role("button", name=button).click()
        await expect(page.locator(".event .status")).to_have_text(status)


async def test_a_schedule_can_repeat_at_an_interval(admin, agent, visitor):
    new = {"agent_uid": "agent", "prompt": "Look", "repeat": "interval", "cron": "0 9 * * *"}
    assert (await visitor.submit("/schedules", **new, minutes="often")).status == 400
    await visitor.submit("/schedules", **new, minutes="90")
    assert "Every 1.5 h" in await visitor.text("/schedules")


async def test_a_callback_is_listed_without_its_url_and_cancelled(admin, worker, visitor):
    await admin.signal(message())
    made = await HeldTurn(worker, await worker.claim()).post("callbacks", {"label": "CI is done"})
    listed = await visitor.text("/callbacks")
    assert ("CI is done" in listed, "wh_" in listed) == (True, False)
    await visitor.submit(f"/callbacks/{made['uuid']}/cancel")
    assert 'data-status="cancelled"' in await visitor.text("/callbacks")


@pytest.mark.sqlite_only
async def test_saving_an_account_keeps_the_secret_of_a_url_that_the_page_hides(server, admin, agent, page):
    url = "http://user:PASSWORD@127.0.0.1:9/hook?token=QUERYPART"
    binding = await admin.bind("webhook", "hook", config={"auth": "bearer", "secret": "made-up", "reply_url": url})
    await page.goto(f"/bindings/{binding['uuid']}")
    await expect(page.locator("[name='config.reply_url']")).to_have_value("http://***@127.0.0.1:9/hook?***")
    await page.locator("[name='config.thread']").fill("body.alert")
    await page.locator("#account").get_by_role("button", name="Save").click()
    await expect(page.get_by_text("Saved.")).to_be_visible()

    _, account = await server.services.adapters.binding(admin.workspace_id, "agent", "hook")
    assert (account.adapter.config.reply_url, account.adapter.config.thread) == (url, "body.alert")
    assert not re.search("PASSWORD|QUERYPART", await page.content())
