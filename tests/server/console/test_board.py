import re

import pytest
from playwright.async_api import expect

from tests.support.waiting import until

pytestmark = pytest.mark.sqlite_only


async def test_a_task_is_made_and_moved_with_the_keyboard_and_by_dragging(page):
    await page.goto("/projects")
    await page.get_by_role("button", name="New project").press("Enter")
    await page.keyboard.type("Launch\n")
    await expect(page.get_by_role("heading", level=1)).to_have_text("Launch")
    await page.wait_for_load_state()
    await page.get_by_role("button", name="New task").press("Enter")
    await page.keyboard.type("Ship it\n")

    await page.locator(".task").focus()
    for column in ("in_progress", "to_verify"):
        await page.keyboard.press("Shift+ArrowRight")
        await expect(page.locator(f"#column-{column} .task")).to_be_focused()
    await page.locator(".task").drag_to(page.locator("#column-done"))
    await expect(page.locator("#column-done .task")).to_contain_text("Ship it")


async def test_a_picked_mention_wakes_the_agent_and_its_reply_is_a_comment(worker, page, task):
    await page.goto(f"/tasks/{task['uuid']}")
    await page.locator("#comment").press_sequentially("Ask @")
    await expect(page.locator(".mentions li")).to_have_count(2)
    # The server's narrower answers never come.
    await page.evaluate("real = fetch; fetch = (url) => /search=/.test(url) ? Promise.race([]) : real(url); 0")
    await page.keyboard.type("ag\nplease")
    await expect(page.locator("#comment")).to_have_value("Ask @agent please")
    await page.keyboard.press("Control+Enter")
    await expect(page.locator(".mention")).to_have_text("agent")
    await expect(page.locator("#comment")).to_have_value("")

    await worker.answer("On it.")
    await expect(page.locator(".message").last).to_contain_text("On it.")


async def test_a_refused_choice_says_why_and_goes_back(page, task):
    await page.goto(f"/tasks/{task['uuid']}")
    await expect(page.get_by_label("Status").get_by_role("option", name="Assigned")).to_have_count(0)
    # As on a page that was loaded while the task had an assignee.
    await page.get_by_label("Status").evaluate("select => select.add(new Option('Assigned', 'assigned'))")
    await page.get_by_label("Status").select_option("assigned")
    await expect(page.get_by_role("alert")).to_have_text("Choose an assignee first")
    await expect(page.get_by_label("Status")).to_have_value("open")


async def test_a_document_is_written_edited_and_deleted(page, project):
    await page.goto(f"/projects/{project['uuid']}/documents")
    await page.get_by_role("button", name="New document").click()
    await page.keyboard.type("Runbook")
    await page.get_by_role("button", name="Create").click()
    await page.wait_for_url("/documents/*")
    await page.get_by_role("button", name="Edit").click()
    await page.get_by_label("Content").fill("# Second")
    await page.get_by_role("button", name="Save").click()
    await expect(page.locator("#item .prose h1")).to_have_text("Second")
    await page.get_by_role("button", name="Delete").click()
    await expect(page.get_by_text("Nothing here yet")).to_be_visible()


async def test_the_bell_counts_live_and_the_inbox_reads_and_archives(admin, page, project):
    member, count = await admin.add_user(), page.locator("#bell .count")
    await page.goto("/projects")
    for title in ("One", "Two", "Three", "Four"):
        new = {"title": title, "assignee": {"type": "user", "uuid": admin.uuid}}
        await member.post(f"/api/projects/{project['uuid']}/tasks", new)
    await expect(count).to_have_text("4")

    await page.locator("#bell").click()
    await page.wait_for_url("/inbox")
    await page.get_by_role("button", name="Mark read").first.click()
    await expect(count).to_have_text("3")
    await page.get_by_role("button", name="Archive").last.click()
    await expect(page.locator(".note strong")).to_have_text(["Four", "Three", "Two"])
    await page.get_by_role("button", name="Two").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("Two")
    await expect(count).to_have_text("1")
    await page.goto("/inbox")
    await page.get_by_role("button", name="Mark all read").click()
    await expect(count).to_have_count(0)


async def test_a_preference_is_saved_when_it_is_ticked(admin, page):
    async def switched_off():
        return [name for name, wanted in (await admin.get("/api/notifications/preferences")).items() if not wanted]

    await page.goto("/settings")
    await page.get_by_label("Mentioned").uncheck()
    assert await until(switched_off) == ["mentioned"]


async def test_a_long_column_is_cut_short_and_its_list_has_pages(admin, visitor, project):
    home, drafts = f"/projects/{project['uuid']}", [{"title": "Step"}] * 60
    proposal = await admin.post(f"/api{home}/proposals", {"title": "Plan", "taskDrafts": drafts})
    await visitor.submit(f"/proposals/{proposal['uuid']}/submit")
    await visitor.submit(f"/proposals/{proposal['uuid']}/review", verdict="approve")
    assert (await visitor.text(home)).count('class="task"') == 30
    first = await visitor.text(f"{home}/tasks")
    second = await visitor.text(f"{home}/tasks" + re.search(r'href="(\?cursor=[^"]+)"', first)[1])
    assert [text.count('id="item-') for text in (first, second)] == [50, 10]


async def test_a_private_project_appears_and_vanishes_for_a_member(page, admin, browse_as):
    await page.goto("/projects")
    await page.get_by_role("button", name="New project").click()
    await page.get_by_label("Name", exact=True).fill("Merger")
    await page.get_by_label("Private").check()
    await page.get_by_role("button", name="Create").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("Merger")
    colleague = await browse_as(await admin.add_user("Colleague"))
    await colleague.goto("/projects")
    for has_access in (True, False):
        await expect(colleague.get_by_text("Merger")).to_have_count(0 if has_access else 2)
        await page.reload()
        await page.get_by_role("button", name="Access").click()
        await page.get_by_role("checkbox", name="Colleague").set_checked(has_access)
        await page.get_by_role("button", name="Save").click()
    await expect(colleague.get_by_text("Merger")).to_have_count(0)
    assert (await colleague.request.get(page.url)).status == 404
