"""People are told: of a mention however it was typed, of an agent's answer, and of what an agent does about a task."""

import pytest
from playwright.async_api import expect

from tests.support.worker import connect

pytestmark = pytest.mark.sqlite_only


async def comment(page, text):
    await page.locator("#comment").fill(text)
    await page.keyboard.press("Control+Enter")
    await expect(page.locator("#comment")).to_have_value("")


async def actions(person):
    return [note["action"] for note in (await person.get("/api/notifications"))["notifications"]]


async def test_a_typed_name_is_a_mention_and_its_notification_opens_that_comment(admin, page, browse_as, task):
    ann, other = await admin.add_user("Ann Lee"), await admin.add_user("Bo")
    await page.goto(f"/tasks/{task['uuid']}")
    await comment(page, "Over to @ann lee, not to `@Bo` or bo@bo.example")
    await expect(page.locator(".mention")).to_have_text(["ann lee"], ignore_case=True)
    assert (await actions(ann), await actions(other)) == (["mentioned"], [])

    for number in range(60):
        await admin.post(
            "/api/comments", {"targetType": "task", "targetUuid": task["uuid"], "content": f"No. {number}"}
        )
    tab = await browse_as(ann)
    await tab.goto("/inbox")
    await tab.get_by_role("button", name="Write the notes").click()
    await expect(tab.locator(".message:target")).to_contain_text("Over to")
    await expect(tab.locator(".message:target")).to_be_in_viewport()


async def test_the_picker_takes_spaces_and_a_full_width_sign_and_tells_namesakes_apart(admin, page, task):
    first, second = [await admin.add_user("Sam Roe") for _ in range(2)]
    for person, email in ((first, "sam@east.example"), (second, "sam@west.example")):
        await admin.patch(f"/api/v1/users/{person.uuid}", {"email": email})
    await page.goto(f"/tasks/{task['uuid']}")
    await page.locator("#comment").press_sequentially("確認を＠Sam R")
    await expect(page.locator(".mentions li")).to_have_count(2)
    await page.locator(".mentions li", has_text="sam@west.example").click()
    await page.keyboard.press("Control+Enter")
    await expect(page.locator(".mention")).to_have_text("Sam Roe")
    assert (await actions(first), await actions(second)) == ([], ["mentioned"])


async def test_whoever_asks_an_agent_in_a_comment_is_told_of_its_answer(admin, worker, browse_as, task):
    tab = await browse_as(await admin.add_user())
    await tab.goto(f"/tasks/{task['uuid']}")
    await comment(tab, "@agent what is left?")
    await tab.goto("/inbox")
    await worker.answer("Only the summary.")
    await tab.get_by_role("button", name="Write the notes").click()
    await expect(tab.locator(".message:target")).to_contain_text("Only the summary.")


@pytest.mark.settings(turn_attempts=1)
async def test_a_task_shows_its_agent_waiting_writing_and_failed(agent, page, project, task):
    await page.goto(f"/tasks/{task['uuid']}")
    await page.get_by_label("Assignee").select_option(label="agent")
    work = page.locator(".agent-work")
    await expect(work).to_contain_text("No daemon is running this agent")
    async with connect(agent) as worker:
        claimed = await worker.claim()
        await expect(work.locator(".status")).to_have_text("Working…")
        await worker.draft(claimed, "Reading the **notes**")
        await expect(page.locator("#draft-place strong")).to_have_text("notes")
        await worker.finish(claimed, status="interrupted", interruptedReason="error", detail="Out of quota")
        await expect(work.locator(".status")).to_have_text("Failed")
    await expect(work).to_contain_text("Out of quota")
    await expect(page.locator("#draft-place")).to_be_empty()
    await page.goto(f"/projects/{project['uuid']}")
    await expect(page.locator(".task .status")).to_have_text("Failed")
