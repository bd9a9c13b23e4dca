"""An action happens once, whatever the double click, resend or restart, and fast input is not dropped."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import expect

from tests.server.console.test_chat import chat, say
from tests.server.console.test_gateway import binding_named
from tests.support.waiting import until

__all__ = ["chat"]

pytestmark = pytest.mark.sqlite_only


async def click_twice(page, button, between):
    """A double click that is slow enough for the page to change under the pointer."""
    await button.hover()
    for count in (1, 2):
        await page.mouse.down(click_count=count)
        await page.mouse.up(click_count=count)
        if count == 1:
            await between()


async def lose_the_next_answer(page, path):
    """The server gets the request, and the browser hears nothing back."""

    async def drop(route):
        await route.fetch(headers=await route.request.all_headers() | {"sec-fetch-site": "same-origin"})
        await route.abort()

    await page.route(path, drop, times=1)


@asynccontextmanager
async def held(page, path):
    """Requests to the path reach the server only after the block."""
    released = asyncio.Event()

    async def hold(route):
        await released.wait()
        await route.continue_()

    await page.route(path, hold)
    yield
    released.set()


def posts_of(page):
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    return posts


async def test_a_double_click_on_disable_does_not_enable_again(admin, agent, page):
    await page.goto(f"/bindings/{(await binding_named(admin, 'chat'))['uuid']}")
    posts, switch = posts_of(page), page.locator("#switch button")
    await click_twice(page, switch, lambda: expect(switch).to_have_text("Enable"))
    await page.reload()
    assert (len(posts), (await binding_named(admin, "chat"))["enabled"]) == (1, False)


async def test_create_makes_one_item_after_a_double_click_or_a_lost_answer(admin, page, project):
    home = f"/projects/{project['uuid']}"
    await page.goto(home)
    await page.get_by_role("button", name="New task").click()
    await page.keyboard.type("Clicked twice")
    await page.get_by_role("button", name="Create").dblclick()
    await expect(page.locator(".task")).to_have_count(1)

    await page.get_by_role("button", name="New task").click()
    await page.keyboard.type("Sent twice")
    await lose_the_next_answer(page, f"{home}/tasks")
    await page.get_by_role("button", name="Create").click()
    await expect(page.get_by_role("alert")).to_contain_text("The server did not answer")
    await page.get_by_role("button", name="Create").click()
    await expect(page.locator("dialog[open]")).to_have_count(0)

    # The same words once more are a new task, when they are meant as one.
    await page.get_by_role("button", name="New task").click()
    await page.keyboard.type("Sent twice\n")
    await expect(page.locator("dialog[open]")).to_have_count(0)
    titles = [task["title"] for task in (await admin.get(f"/api{home}/tasks"))["tasks"]]
    assert sorted(titles) == ["Clicked twice", "Sent twice", "Sent twice"]


async def test_a_message_that_is_sent_again_after_a_lost_connection_is_one_turn(admin, chat):
    await lose_the_next_answer(chat, "/chat/agent/files")
    await chat.keyboard.type("Only once\n")
    await expect(chat.get_by_role("alert")).to_contain_text("The server did not answer")
    await chat.keyboard.press("Enter")
    await expect(chat.locator("#text")).to_have_value("")
    assert len((await admin.get("/api/v1/turns"))["turns"]) == 1


async def test_messages_typed_faster_than_the_server_answers_all_arrive_in_order(chat):
    async with held(chat, "/chat/agent/files"):
        await chat.keyboard.type("yes\nyes\nand more\nunsent")
    await expect(chat.locator(".message .prose")).to_have_text(["yes", "yes", "and more"])
    await expect(chat.locator("#text")).to_have_value("unsent")


async def test_a_question_that_is_asked_again_as_after_a_restart_is_shown_once(chat, worker):
    turn = await say(chat, worker, "Deploy")
    question = {"text": "To which region?", "options": ["East", "West"]}
    first, second = [await turn.post("questions", question) for _ in range(2)]
    assert first["uuid"] == second["uuid"]
    await expect(chat.locator(".card")).to_have_count(1)


async def test_quick_presses_move_a_card_that_many_times(page, project, task):
    await page.goto(f"/projects/{project['uuid']}")
    await page.locator(".task").focus()
    async with held(page, "/tasks/*"):
        for _ in range(3):
            await page.keyboard.press("Shift+ArrowRight")
    await expect(page.locator("#column-done .task")).to_be_focused()


async def test_browsing_the_assignees_with_arrow_keys_assigns_only_the_last(admin, page, task):
    people = {name: await admin.add_user(name) for name in ("Bea", "Cem", "Dov")}
    await page.goto(f"/tasks/{task['uuid']}")
    await page.get_by_label("Assignee").focus()
    for _ in range(4):
        await page.keyboard.press("ArrowDown")
    chosen = await page.locator("#assignee option:checked").inner_text()
    await page.keyboard.press("Enter")

    async def told():
        return [name for name, it in people.items() if (await it.get("/api/notifications"))["notifications"]]

    assert await until(told) == [chosen]
