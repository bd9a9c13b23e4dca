"""The rules by which a page keeps itself up to date.

Where a test counts refreshes it stops the page's clock, so that the count does not depend on the machine's speed.
"""

import time

import pytest
from playwright.async_api import expect

from tests.support.processes import cli
from tests.support.waiting import until

pytestmark = pytest.mark.sqlite_only

# Headless Chromium shows every tab, so `show` plays the browser's part.
_PROBE = """
window.probe = {streams: [], events: 0, refreshes: 0};
window.EventSource = class extends EventSource {
  constructor(url) {
    super(url);
    probe.streams.push(this);
    this.addEventListener("message", () => probe.events++);
  }
};
const realFetch = fetch;
window.fetch = (url, options) => {
  probe.refreshes += url === location.href;
  return realFetch(url, options);
};
window.show = (visible) => {
  Object.defineProperty(document, "hidden", {value: !visible, configurable: true});
  document.dispatchEvent(new Event("visibilitychange"));
};
"""
_OPEN = "probe.streams.filter((stream) => stream.readyState === EventSource.OPEN).length"


async def reach(tab, expression, value):
    async def reached():
        return await tab.evaluate(expression) == value

    await until(reached, timeout_s=60)


async def watch(tab, path, *, stop_clock=False):
    await tab.add_init_script(_PROBE)
    if stop_clock:
        await tab.clock.install()
    await tab.goto(path)
    await reach(tab, _OPEN, 1)
    if stop_clock:
        await tab.clock.pause_at(time.time() + 600)
    return tab


def add_task(admin, project, title):
    return admin.post(f"/api/projects/{project['uuid']}/tasks", {"title": title})


async def test_a_task_moved_over_mcp_appears_in_two_browsers(admin, agent, browse_as, project, task):
    await agent.post(f"/api/tasks/{task['uuid']}/claim")
    tabs = [
        await watch(await browse_as(who), f"/projects/{project['uuid']}") for who in (admin, await admin.add_user())
    ]
    for tab in tabs:
        await expect(tab.locator("#column-assigned")).to_contain_text("Write the notes")
        await tab.evaluate("window.sameDocument = true")

    call = {"name": "update_task", "arguments": {"taskUuid": task["uuid"], "status": "in_progress"}}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    answer = await agent.call("POST", "/api/mcp", body, headers={"Accept": "application/json, text/event-stream"})
    assert not answer.json["result"].get("isError"), answer.text

    for tab in tabs:
        await expect(tab.locator("#column-in_progress")).to_contain_text("Write the notes")
        await expect(tab.locator("#column-assigned .task")).to_have_count(0)
        assert await tab.evaluate("[window.sameDocument, probe.streams.length]") == [True, 1]


async def test_approving_a_proposal_of_20_tasks_is_one_refresh(admin, browse_as, project):
    drafts = [{"title": f"Step {number}"} for number in range(20)]
    proposal = await admin.post(f"/api/projects/{project['uuid']}/proposals", {"title": "Plan", "taskDrafts": drafts})
    await admin.post(f"/api/proposals/{proposal['uuid']}/submit")
    board = await watch(await browse_as(admin), f"/projects/{project['uuid']}", stop_clock=True)
    reviewer = await watch(await browse_as(admin), f"/proposals/{proposal['uuid']}", stop_clock=True)

    await reviewer.get_by_role("button", name="Approve").click()
    await reach(board, "probe.events", 21)
    await board.clock.run_for(499)
    assert await board.evaluate("probe.refreshes") == 0
    await board.clock.run_for(1)

    await expect(board.locator(".task")).to_have_count(20)
    await expect(reviewer.locator("#properties")).to_contain_text("Approved")
    for tab in (board, reviewer):
        await reach(tab, "probe.events", 21)
        await tab.clock.run_for(5000)
        assert await tab.evaluate("probe.refreshes") == 1


async def test_a_steady_flow_still_refreshes(admin, page, project):
    await watch(page, f"/projects/{project['uuid']}", stop_clock=True)
    for count in range(1, 5):
        await add_task(admin, project, "More")
        await reach(page, "probe.events", count)
        await page.clock.run_for(300)
        await expect(page.locator(".task")).to_have_count(count - count % 2)
    assert await page.evaluate("probe.refreshes") == 2


async def test_another_project_s_change_is_no_refresh(admin, page, project):
    other = await admin.post("/api/projects", {"name": "Other"})
    await watch(page, f"/projects/{project['uuid']}", stop_clock=True)
    await add_task(admin, other, "Elsewhere")
    await reach(page, "probe.events", 1)
    await page.clock.run_for(5000)
    assert await page.evaluate("probe.refreshes") == 0


@pytest.mark.settings(max_streams_per_caller=1)
async def test_a_hidden_tab_and_a_page_that_is_left_close_their_stream(admin, page, project):
    async def server_has_room():
        async with admin.http.get(admin.url + "/api/events", headers={"Authorization": f"Bearer {admin.key}"}) as it:
            return it.status == 200

    await page.goto("about:blank")
    await watch(page, f"/projects/{project['uuid']}")
    assert not await server_has_room()

    await page.evaluate("show(false)")
    await until(server_has_room)
    before = await page.evaluate("probe.refreshes")
    await add_task(admin, project, "While hidden")
    assert await page.evaluate(f"[{_OPEN}, probe.events, probe.refreshes]") == [0, 0, before]

    await page.evaluate("show(true)")
    await expect(page.locator(".task")).to_have_text("While hidden")
    assert await page.evaluate(f"[{_OPEN}, probe.refreshes]") == [1, before + 1]

    await page.goto("about:blank")
    await until(server_has_room)


async def test_a_refresh_keeps_a_half_typed_comment_with_its_caret_and_the_scroll(admin, page, task):
    await admin.patch(f"/api/tasks/{task['uuid']}", {"description": "A line.\n\n" * 80})
    await watch(page, f"/tasks/{task['uuid']}")
    await page.locator("#comment").click()
    await page.keyboard.type("I was to say")
    for _ in "to say":
        await page.keyboard.press("ArrowLeft")
    scrolled = await page.evaluate("scrollY")

    await admin.patch(f"/api/tasks/{task['uuid']}", {"status": "in_progress"})
    await expect(page.get_by_label("Status")).to_have_value("in_progress")
    assert await page.evaluate("scrollY") == scrolled > 0
    await admin.post("/api/comments", {"targetType": "task", "targetUuid": task["uuid"], "content": "Meanwhile"})
    await expect(page.locator("#comments")).to_contain_text("Meanwhile")

    await page.keyboard.type("about ")
    await expect(page.locator("#comment")).to_have_value("I was about to say")


async def test_a_refresh_keeps_an_open_dialog(admin, page, project):
    await watch(page, f"/projects/{project['uuid']}")
    await page.get_by_role("button", name="New task").click()
    await page.keyboard.type("Half")
    await add_task(admin, project, "From elsewhere")
    await expect(page.locator(".task")).to_have_count(1)
    await page.keyboard.type(" done\n")
    await expect(page.locator(".task")).to_have_text(["Half done", "From elsewhere"])


async def test_a_lost_connection_is_shown_and_recovers_after_5xx(admin, page, project):
    refused = []

    async def bad_gateway(route):
        refused.append(route.request.url)
        await route.fulfill(status=502, body="Bad Gateway")

    await page.route("**/api/events*", bad_gateway)
    await page.goto(f"/projects/{project['uuid']}")
    await expect(page.get_by_text("Connection lost")).to_be_visible()
    await until(lambda: len(refused) > 1)
    await add_task(admin, project, "While away")

    await page.unroute("**/api/events*")
    await expect(page.locator(".task")).to_have_text("While away")
    await expect(page.get_by_text("Connection lost")).to_be_hidden()


async def test_a_refresh_that_meets_a_5xx_is_tried_again(admin, page, project):
    await watch(page, f"/projects/{project['uuid']}")
    await page.route(page.url, lambda route: route.fulfill(status=503, body="Unavailable"))
    await add_task(admin, project, "Late")
    await expect(page.get_by_text("Connection lost")).to_be_visible()
    await page.unroute(page.url)
    await expect(page.locator(".task")).to_have_text("Late")
    await expect(page.get_by_text("Connection lost")).to_be_hidden()


async def test_a_page_outlives_a_killed_server(installed, options, new_browser):
    process, admin = installed
    tab = await new_browser(base_url=process.url)
    await tab.goto((await cli("sign-in-link", **options)).out.split()[0])
    await watch(tab, "/projects")
    await process.kill()
    await expect(tab.get_by_text("Connection lost")).to_be_visible()
    await process.restart()
    await admin.post("/api/projects", {"name": "Afterwards"})
    await expect(tab.locator("#content")).to_contain_text("Afterwards")
    await expect(tab.get_by_text("Connection lost")).to_be_hidden()


async def test_seven_visible_tabs_all_load_and_update(admin, page, project):
    tabs = [page, *[await page.context.new_page() for _ in range(6)]]
    for tab in tabs:
        await tab.goto(f"/projects/{project['uuid']}")
    await add_task(admin, project, "For all")
    for tab in tabs:
        await expect(tab.locator(".task")).to_have_text("For all")


async def test_an_ended_session_leads_to_the_sign_in_page(admin, browse_as):
    member = await admin.add_user()
    tab = await watch(await browse_as(member), "/projects")
    await admin.delete(f"/api/v1/users/{member.uuid}")
    await expect(tab.get_by_role("heading", level=1)).to_have_text("Sign in")
