"""What a person has typed survives another's Save, a live refresh and the end of their session."""

import pytest
from playwright.async_api import expect

from tests.server.console.visitors import link_for

pytestmark = pytest.mark.sqlite_only


def button(tab, name):
    return tab.get_by_role("button", name=name, exact=True)


async def edit(tab, path, label, text):
    await tab.goto(path)
    await tab.locator("#bar").get_by_role("button", name="Edit").click()
    field = tab.locator("dialog[open]").get_by_label(label)
    await field.fill(text)
    return field


async def save(tab):
    await button(tab, "Save").click()
    await expect(tab.locator("dialog[open]")).to_have_count(0)


async def add(admin, project, kind, **fields):
    made = await admin.post(f"/api/projects/{project['uuid']}/{kind}s", {"title": "Plan"} | fields)
    return f"/{kind}s/{made['uuid']}"


async def test_saves_of_different_fields_and_of_different_lines_merge(admin, page, project):
    path, other = await add(admin, project, "document", content="original"), await page.context.new_page()
    await edit(page, path, "Content", "top\noriginal")
    await page.get_by_label("Title").fill("Renamed")
    await edit(other, path, "Content", "original\nbottom")
    await save(page)
    await save(other)
    stored = await admin.get(f"/api{path}")
    assert (stored["title"], stored["content"]) == ("Renamed", "top\noriginal\nbottom")

    await admin.patch(f"/api{path}", {"content": "A long line.\n" * 10_000})
    await edit(page, path, "Title", "Long")
    await admin.patch(f"/api{path}", {"content": "Short"})
    await save(page)
    stored = await admin.get(f"/api{path}")
    assert (stored["title"], stored["content"]) == ("Long", "Short")


async def test_a_conflict_shows_both_texts_and_can_be_saved_over_or_given_up(admin, page, project, task):
    for path in (f"/tasks/{task['uuid']}", f"/projects/{project['uuid']}"):
        mine = await edit(page, path, "Description", "Mine")
        await admin.patch(f"/api{path}", {"description": "<b>Theirs</b>"})
        await button(page, "Save").click()
        await expect(page.locator(".conflict pre")).to_have_text("<b>Theirs</b>")
        await expect(mine).to_have_value("Mine")
        assert (await admin.get(f"/api{path}"))["description"] == "<b>Theirs</b>"
        await mine.fill("Mine and theirs")
        await save(page)
        assert (await admin.get(f"/api{path}"))["description"] == "Mine and theirs"

    await edit(page, path, "Description", "Given up")
    await admin.patch(f"/api{path}", {"description": "Stays"})
    await button(page, "Save").click()
    await button(page, "Discard my changes").click()
    await expect(page.locator("#edit-project textarea")).to_have_value("Stays")


async def test_a_draft_in_a_closed_dialog_keeps_the_version_that_it_was_made_from(admin, page, task):
    path = f"/tasks/{task['uuid']}"
    mine = await edit(page, path, "Description", "Taken back")
    await mine.clear()
    await page.keyboard.press("Escape")
    await admin.patch(f"/api{path}", {"description": "Followed"})
    await expect(page.locator("#edit-item textarea")).to_have_value("Followed")

    await button(page, "Edit").click()
    await mine.fill("Mine")
    await page.keyboard.press("Escape")
    await admin.patch(f"/api{path}", {"description": "Theirs"})
    await expect(page.locator("#item")).to_contain_text("Theirs")
    await button(page, "Edit").click()
    await button(page, "Save").click()
    await expect(page.locator(".conflict pre")).to_have_text("Theirs")


async def test_text_outlives_its_deleted_item_and_typing_goes_on(admin, page, task):
    path = f"/tasks/{task['uuid']}"
    await edit(page, path, "Description", "An edit")
    await page.keyboard.press("Escape")
    await page.locator("#comment").fill("A comment")
    await page.keyboard.press("Home")
    await admin.delete(f"/api{path}")
    await expect(page.get_by_role("heading", level=1)).to_have_text("Not found")
    await expect(page.get_by_role("alert")).to_contain_text("Your unsaved text is kept here")
    await page.keyboard.type("@ ")
    await page.keyboard.press("Control+Enter")
    await admin.post("/api/projects", {"name": "Another refresh"})
    await expect(page.locator("#sidebar")).to_contain_text("Another refresh")
    await expect(page.get_by_label("Comment")).to_have_value("@ A comment")
    await expect(page.get_by_label("Description")).to_have_value("An edit")
    await button(page, "Discard").click()
    await expect(page.locator("#unsaved")).to_be_hidden()


async def test_text_outlives_a_proposal_s_submission_and_its_approval(admin, page, project):
    path, unsaved = await add(admin, project, "proposal"), page.locator("#unsaved")
    await edit(page, path, "Description", "Reworded")
    await admin.post(f"/api{path}/submit")
    await expect(unsaved.get_by_label("Description")).to_have_value("Reworded")
    await page.get_by_label("Review note").fill("Too broad")
    await admin.post(f"/api{path}/approve")
    await expect(page.locator("#properties")).to_contain_text("Approved")
    await expect(unsaved.get_by_label("Review note")).to_have_value("Too broad")


async def test_one_s_own_review_leaves_no_notice(admin, page, project):
    path = await add(admin, project, "proposal")
    await admin.post(f"/api{path}/submit")
    await page.goto(path)
    await page.get_by_label("Review note").fill("Too broad")
    await button(page, "Send back").click()
    await expect(page.locator("#review-note")).to_contain_text("Too broad")
    await expect(page.locator("#unsaved")).to_be_hidden()


async def test_a_chat_message_and_a_binding_s_form_outlive_their_agent(admin, agent, page):
    binding = await admin.put("/api/v1/agents/agent/signal-bindings/web/site", {"config": {}})
    chat = await page.context.new_page()
    await chat.goto("/chat/agent")
    await chat.get_by_label("Message").fill("Half a thought")
    await page.goto(f"/bindings/{binding['signal_binding']['uuid']}")
    await page.get_by_label("CEL expression").fill("signal.entry")
    await admin.delete("/api/v1/agents/agent")
    await expect(chat.locator("#unsaved").get_by_label("Message")).to_have_value("Half a thought")
    await expect(page.locator("#unsaved").get_by_label("CEL expression")).to_have_value("signal.entry")


async def test_text_outlives_the_session_and_is_saved_after_signing_in_again(server, admin, page, task):
    path, other = f"/tasks/{task['uuid']}", await page.context.new_page()
    await edit(page, path, "Description", "Written late")
    await other.goto("/projects")
    await button(other, "Sign out").click()
    await expect(page.get_by_role("alert")).to_contain_text("You are signed out")
    async with page.expect_response(path):
        await button(page, "Save").click()

    await other.goto(await link_for(server, admin.workspace_id, admin.uuid))
    await save(page)
    await expect(page.locator("#item")).to_contain_text("Written late")
    await expect(page.locator(".signed-out")).to_be_hidden()


async def test_a_member_is_not_offered_the_approval_of_their_own_proposal(admin, visit_as, visitor, project):
    member = await admin.add_user()
    path, author = await add(member, project, "proposal"), await visit_as(member)
    await member.post(f"/api{path}/submit")
    assert ['value="approve"' in await who.text(path) for who in (author, visitor)] == [False, True]
    assert (await author.submit(f"{path}/review", verdict="approve")).status == 403
    assert (await member.call("POST", f"/api{path}/approve")).status == 403
    assert (await visitor.submit(f"{path}/review", verdict="approve", version="1")).status == 409
