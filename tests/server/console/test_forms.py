"""A form keeps what was typed, says what it really saved, starts clean after Cancel, and speaks in its own labels."""

import pytest
from playwright.async_api import expect

from tests.server.console.test_chat import say
from tests.server.console.test_gateway import binding_named
from tests.support.waiting import until

pytestmark = pytest.mark.sqlite_only


async def test_a_cancelled_edit_is_gone_and_the_dialog_has_the_newest_text(admin, page, task):
    await page.goto(f"/tasks/{task['uuid']}")
    await page.get_by_role("button", name="Edit").click()
    await page.get_by_label("Title").fill("Abandoned")
    await admin.patch(f"/api/tasks/{task['uuid']}", {"title": "Changed meanwhile"})
    await expect(page.locator(".headline")).to_have_text("Changed meanwhile")
    await page.get_by_role("button", name="Cancel").click()
    await page.get_by_role("button", name="Edit").click()
    await expect(page.get_by_label("Title")).to_have_value("Changed meanwhile")

    await page.get_by_label("Title").fill("   ")
    await page.get_by_role("button", name="Save").click()
    await expect(page.get_by_role("alert")).to_have_text("Title: Fill this in")


async def test_a_review_is_decided_only_by_its_buttons_and_its_drafts_can_then_be_edited(admin, agent, page, project):
    plan = {"title": "Plan", "taskDrafts": [{"title": "First", "description": "Keep me"}, {"title": "Second"}]}
    made = await agent.post(f"/api/projects/{project['uuid']}/proposals", plan)
    here = f"/proposals/{made['uuid']}"
    await agent.post(f"/api{here}/submit")
    await page.goto(here)
    await page.get_by_label("Review note").fill("Too vague")
    await page.keyboard.press("Control+Enter")
    await expect(page.get_by_role("button", name="Send back")).to_be_focused()
    assert (await admin.get(f"/api{here}"))["status"] == "pending"
    await page.get_by_role("button", name="Send back").click()

    dialog = page.locator("dialog[open]")
    await page.get_by_role("button", name="Edit").click()
    await dialog.get_by_label("Tasks").fill("First, reworded\nSecond")
    await dialog.get_by_role("button", name="Save").click()
    await expect(page.locator("#drafts-task")).to_contain_text("First, reworded")
    await page.get_by_role("button", name="Details").last.click()
    await dialog.get_by_label("Description").fill("Added")
    await dialog.get_by_role("button", name="Save").click()
    await expect(page.locator("#drafts-task")).to_contain_text("Added")
    drafts = [(it["title"], it["description"]) for it in (await admin.get(f"/api{here}"))["taskDrafts"]]
    assert drafts == [("First, reworded", "Keep me"), ("Second", "Added")]


async def test_the_schedule_form_refuses_in_its_own_words_and_keeps_what_was_typed(admin, agent, page):
    await admin.bind("webhook", "hook", config={"auth": "bearer", "secret": "a-made-up-secret-for-tests"})
    await page.goto("/schedules")
    await page.get_by_role("button", name="New schedule").click()
    await page.get_by_label("Prompt").fill("Report")
    await page.get_by_label("To channel ID").fill("events")
    for label, wrong, right, said in (
        ("Cron expression", "often", "0 9 * * *", "Cron expression"),
        ("Time zone", "Mars/Base", "UTC", "Time zone"),
        (
            "Deliver through binding",
            "hook",
            "chat",
            "Deliver through binding cannot deliver there: This webhook has no",
        ),
    ):
        await page.get_by_label("Deliver through binding").fill("chat")
        await page.get_by_label(label).fill(wrong)
        await page.get_by_role("button", name="Create").click()
        await expect(page.get_by_role("alert")).to_contain_text(said)
        await expect(page.get_by_label(label)).to_be_focused()
        await page.get_by_label(label).fill(right)
    await page.get_by_role("button", name="Create").click()
    await expect(page.locator(".event")).to_contain_text("Report")


async def test_a_save_says_what_it_did_not_keep(admin, agent, page):
    await page.goto(f"/bindings/{(await binding_named(admin, 'chat'))['uuid']}")
    await page.get_by_label("To channel ID").fill("C123")
    await page.get_by_label("Directories").fill("acme/app")
    await page.locator("#rules").get_by_role("button", name="Save").click()
    await expect(page.get_by_role("alert")).to_have_text("Directories: write each line as in acme/app = app")
    await page.get_by_label("Directories").fill("acme/app=app")
    await page.locator("#rules").get_by_role("button", name="Save").click()
    await expect(page.locator("#rules .result")).to_contain_text("“To channel ID” was not kept.")
    await expect(page.get_by_text("Saved.")).to_have_count(0)
    assert (await binding_named(admin, "chat"))["directories"] == {"acme/app": "app"}


async def test_an_outdated_tab_does_not_unmute_what_another_muted(admin, page):
    async def muted():
        return {name for name, wanted in (await admin.get("/api/notifications/preferences")).items() if not wanted}

    outdated = await page.context.new_page()
    for tab in (outdated, page):
        await tab.goto("/settings")
    await page.get_by_label("Mentioned").uncheck()
    await until(muted)
    await outdated.get_by_label("Comment added").uncheck()
    await expect(outdated.get_by_text("Saved.")).to_be_visible()
    assert await muted() == {"mentioned", "commentAdded"}


async def test_a_password_needs_an_email_address_and_then_keeps_it(page, visitor):
    assert (await visitor.submit("/settings/password", password="a made-up password")).status == 400
    await page.goto("/settings")
    await expect(page.get_by_label("New password")).to_have_count(0)
    for address, forms in (("a@example.com", 1), ("", 0), ("a@example.com", 1)):
        await page.get_by_label("Email").fill(address)
        await page.keyboard.press("Enter")
        await expect(page.get_by_label("New password")).to_have_count(forms)

    await page.get_by_label("New password").fill("a made-up password")
    await page.keyboard.press("Enter")
    await expect(page.get_by_label("Current password")).to_be_visible()
    await expect(page.get_by_label("New password")).to_have_value("")
    await page.get_by_label("Email").fill("")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("Email cannot be removed")


async def test_a_member_is_told_who_can_allow_a_tool_and_gets_no_buttons(admin, worker, browse_as):
    chat = await browse_as(await admin.add_user())
    await chat.goto("/chat/agent")
    turn = await say(chat, worker, "Deploy")
    await turn.post("questions", {"text": "Run `make deploy`?", "options": ["Allow", "Deny"], "kind": "approval"})
    await expect(chat.locator(".card")).to_contain_text("Waiting for someone who can allow it: Admin")
    await expect(chat.locator(".card button")).to_have_count(0)
