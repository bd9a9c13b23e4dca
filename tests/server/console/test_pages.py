"""What holds for every page."""

import os
import re
from pathlib import Path

import pytest
from playwright.async_api import expect

from tests.support.needs import require
from wakeline.server import console

ROUTES = [route for router in console.routers for route in router.routes]
PUBLIC = ("/static/", "/sign-in", "/setup/", "/invite/")
FOR_MEMBERS = re.compile(
    r"/$|/(settings|sign-out|inbox|search|projects|mentions|tasks|ideas|proposals|documents|comments|chat|attachments|entries)\b"
    r"|/questions/|/linked-accounts/"
)
MARKUP = "\"'></textarea><x-given onclick=go()>{{7*7}}"
_FINDINGS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
  .map(({id, nodes}) => `${id}: ${nodes.map(({target}) => target)}`)"""


def private_routes():
    routes = [route for route in ROUTES if not route.path.startswith(PUBLIC)]
    return [(method, re.sub(r"\{\w+\}", "x", route.path)) for route in routes for method in route.methods]


def send(visitor, method, path):
    return visitor.open(path) if method == "GET" else visitor.submit(path)


@pytest.mark.sqlite_only
async def test_the_scene_has_every_page(scene):
    pages = [route for route in ROUTES if "GET" in route.methods and not route.path.startswith(PUBLIC)]
    missed = {route.path for route in pages if not any(map(route.path_regex.match, scene.pages))}
    assert missed == {"/", "/mentions", "/attachments/{uuid}/{index}", "/entries/{uuid}"}


async def test_every_page_has_a_strict_policy_and_nothing_from_elsewhere(scene, visitor):
    for path in scene.pages:
        answer = await visitor.open(path)
        policy = answer.headers["Content-Security-Policy"]
        assert (answer.status, "default-src 'none'" in policy, "unsafe" in policy) == (200, True, False), path
        assert not re.search(r'<(script|link|img)[^>]*(src|href)="(?!/static/)', answer.text), path
        assert "a-made-up-secret-for-tests" not in answer.text


async def test_an_empty_workspace_says_what_to_do_next(visitor):
    lists = "projects inbox chat trace turns deliveries agents bindings senders channels schedules callbacks questions"
    for name in [*lists.split(), "search"]:
        assert re.search(r'class="empty">.*?<p>\w[^<]{15}', await visitor.text(f"/{name}"), re.DOTALL), name
    assert "Add your first agent" in await visitor.text("/overview")


@pytest.mark.sqlite_only
async def test_every_route_needs_a_session_the_console_s_origin_and_the_right_role(admin, stranger, visitor, visit_as):
    member = await visit_as(await admin.add_user())
    visitor.headers["Sec-Fetch-Site"] = "cross-site"
    for method, path in private_routes():
        assert (await send(stranger, method, path)).headers["Location"].startswith("/sign-in"), path
        if method == "POST":
            assert (await visitor.submit(path)).status == 403, path
        if not FOR_MEMBERS.match(path):
            assert (await send(member, method, path)).status == 403, path


async def test_no_route_fails_on_an_empty_form_or_an_odd_address(agent, visitor):
    for method, path in private_routes():
        if path != "/sign-out":
            for odd in (path, re.sub(r"/x\b", "/%00日本", path) + "?cursor=%00&status=?&binding=%00/&agent=%00"):
                assert (await send(visitor, method, odd)).status < 500, odd


async def test_another_workspace_sees_nothing_of_it(scene, new_workspace, visit_as):
    outsider = await visit_as(await new_workspace())
    for path in scene.pages:
        answer = await outsider.open(path)
        assert answer.status == (404 if re.search(r"[0-9a-f]{12}|/agent$|/budget$|/reviewer$", path) else 200), path
        assert not re.search("incidents|Reviewer|Checkout|Visitor|rollback|fix-cart", answer.text), path


@pytest.mark.sqlite_only
@pytest.mark.parametrize("scene", [MARKUP], indirect=True, ids=["markup"])
async def test_markup_in_any_text_stays_text(scene, page):
    for path in scene.pages:
        await page.goto(path)
        found = await page.evaluate(
            "[document.querySelectorAll('x-given, [onclick]').length, document.body.textContent]"
        )
        assert found[0] == 0, path
        assert MARKUP in found[1], path

    await page.goto(next(path for path in scene.pages if path.startswith("/tasks/")))
    await page.locator("#comment").press_sequentially("@Rev")
    await expect(page.locator(".mentions li")).to_contain_text(f"Reviewer{MARKUP}")


@pytest.mark.sqlite_only
@pytest.mark.timeout(600)
@pytest.mark.parametrize(("scheme", "width", "locale"), [("light", 1280, "en"), ("dark", 360, "ja")])
async def test_no_page_has_an_axe_finding_or_scrolls_sideways(scene, admin, browse_as, scheme, width, locale):
    axe = Path(require(os.environ.get("WAKELINE_TEST_AXE"), "axe-core (WAKELINE_TEST_AXE)")).read_text()
    tab = await browse_as(admin, color_scheme=scheme, locale=locale, viewport={"width": width, "height": 720})
    findings = {}
    for path in (*scene.pages, "/sign-in", "/invite/spent", "/tasks/unknown"):
        await tab.goto(path)
        await tab.evaluate(axe)
        findings[path] = await tab.evaluate(_FINDINGS)
        if await tab.evaluate("document.documentElement.scrollWidth") > width:
            findings[path].append("it scrolls sideways")
        if await tab.locator("#bar .primary[data-open]").count():
            await tab.locator("#bar .primary[data-open]").click()
            findings[path] += await tab.evaluate(_FINDINGS)
    assert not {path: found for path, found in findings.items() if found}


@pytest.mark.sqlite_only
async def test_the_menu_opens_on_a_phone(admin, browse_as):
    tab = await browse_as(admin, viewport={"width": 360, "height": 720})
    await expect(tab.locator("#sidebar")).to_be_hidden()
    await tab.get_by_role("button", name="Menu").click()
    await tab.get_by_role("link", name="People").click()
    await expect(tab.get_by_role("heading", level=1)).to_have_text("People")
