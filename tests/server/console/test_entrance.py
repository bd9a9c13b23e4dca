import re

import pytest
from playwright.async_api import expect

from tests.server.console.visitors import Visitor, link_for
from wakeline.common.clock import MINUTE
from wakeline.errors import TooMany
from wakeline.workspace.identity.passwords import Throttle

PASSWORD = "correct horse battery"


async def give_password(visitor, email="admin@example.com"):
    await visitor.submit("/settings/profile", name="Admin", email=email)
    assert (await visitor.submit("/settings/password", password=PASSWORD)).status == 200


@pytest.mark.sqlite_only
async def test_the_first_admin_sets_up_signs_out_and_signs_in(spawn_server, new_browser):
    process, tab = await spawn_server(), await new_browser()
    await tab.goto((await process.wait_for(r"http\S+/setup/\S+"))[0])
    await expect(tab.get_by_label("Workspace name")).to_be_focused()
    for text in ("Acme", "Sam", "sam@example.com", PASSWORD):
        await tab.keyboard.type(text)
        await tab.keyboard.press("Tab")
    await tab.keyboard.press("Enter")
    await tab.get_by_role("button", name="Sign out").click()
    await expect(tab.get_by_role("heading", level=1)).to_have_text("Sign in")

    await tab.goto(f"{process.url}/people")
    await tab.get_by_label("Email").fill(" SAM@Example.com ")
    await tab.get_by_label("Password").fill("not the password")
    await tab.keyboard.press("Enter")
    await expect(tab.get_by_role("alert")).to_have_text("The email or the password is wrong")
    await tab.get_by_label("Password").fill(PASSWORD)
    await tab.keyboard.press("Enter")
    await expect(tab.get_by_role("heading", level=1)).to_have_text("People")


@pytest.mark.sqlite_only
async def test_an_invited_person_becomes_a_member(page, new_browser):
    await page.goto("/people")
    await page.get_by_role("button", name="Invite").click()
    await page.get_by_label("Email").fill("kim@example.com")
    await page.get_by_label("Name").press_sequentially("Kim\n")
    link = await page.locator("#secret .copyable code").inner_text()

    guest = await new_browser()
    await guest.goto(link)
    await guest.get_by_label("Password").fill(PASSWORD)
    await guest.keyboard.press("Enter")
    await expect(guest.get_by_role("heading", level=1)).to_have_text("Projects")
    await expect(guest.get_by_role("link", name="Bindings")).to_have_count(0)
    assert (await guest.goto(link)).status == 401


async def test_a_link_works_once(server, admin, stranger, http):
    link = await link_for(server, admin.workspace_id, admin.uuid)
    assert [(await stranger.open(link)).status for _ in range(2)] == [303, 303]
    assert (await Visitor(http, server.url).open(link)).status == 401


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("proto", "secure"),
    [
        ("http", False),
        ("https", True),
        pytest.param("http", True, marks=pytest.mark.settings(public_url="https://wakeline.example")),
    ],
)
async def test_the_cookie_is_guarded(server, admin, stranger, proto, secure):
    stranger.headers["X-Forwarded-Proto"] = proto
    cookie = (await stranger.open(await link_for(server, admin.workspace_id, admin.uuid))).headers["Set-Cookie"]
    assert ("HttpOnly" in cookie, "SameSite=lax" in cookie, "; Secure" in cookie) == (True, True, secure)


async def test_signing_out_ends_the_session_on_the_server(visitor):
    cookies = dict(visitor.cookies)
    await visitor.submit("/sign-out")
    visitor.cookies = cookies
    assert (await visitor.open("/inbox")).status == 303


async def test_a_new_password_needs_the_old_and_ends_other_sessions(admin, visitor, visit_as):
    await give_password(visitor)
    other = await visit_as(admin)
    assert (await visitor.submit("/settings/password", current="wrong", password="x" * 10)).status == 403
    assert (await visitor.submit("/settings/password", current=PASSWORD, password="short")).status == 400
    assert (await visitor.submit("/settings/password", current=PASSWORD, password="x" * 10)).status == 200
    assert [(await who.open("/inbox")).status for who in (visitor, other)] == [200, 303]


@pytest.mark.sqlite_only
async def test_sign_in_is_throttled(visitor, stranger):
    await give_password(visitor)
    for _ in range(10):
        assert (await stranger.submit("/sign-in", email="admin@example.com", password="mistyped")).status == 401
    assert (await stranger.submit("/sign-in", email="ADMIN@example.com", password=PASSWORD)).status == 429


def test_the_throttle_forgets_after_a_quarter_of_an_hour():
    now = [0]
    throttle = Throttle(lambda: now[0])
    for number in range(100):
        throttle.admit(f"user{number}", "one address")
    with pytest.raises(TooMany, match="15 min"):
        throttle.admit("another", "one address")
    throttle.admit("another", "another address")
    now[0] = 15 * MINUTE
    throttle.admit("another", "one address")


@pytest.mark.sqlite_only
async def test_sign_in_leads_only_to_the_console_s_own_pages_and_comes_only_from_them(visitor, stranger):
    await give_password(visitor)
    account = {"email": "admin@example.com", "password": PASSWORD}
    for wanted, reached in (("/trace?status=held", "/trace?status=held"), ("//example.com", "/"), ("/\\a", "/")):
        assert (await stranger.submit("/sign-in", **account, next=wanted)).headers["Location"] == reached
    stranger.headers["Sec-Fetch-Site"] = "cross-site"
    assert (await stranger.submit("/sign-in", **account)).status == 403


async def test_one_email_in_two_workspaces_is_asked_which(visitor, new_workspace, visit_as, stranger):
    second = await new_workspace()
    for who in (visitor, await visit_as(second)):
        await give_password(who)
    account = {"email": "admin@example.com", "password": PASSWORD}
    assert len(re.findall('type="radio"', (await stranger.submit("/sign-in", **account)).text)) == 2
    await stranger.submit("/sign-in", **account, workspace=second.workspace_id)
    assert (await stranger.open("/api/v1/me")).data["uuid"] == second.uuid


@pytest.mark.sqlite_only
@pytest.mark.parametrize("field", ["email", "password"])
async def test_a_stranger_cannot_have_a_huge_field_worked_on(stranger, field):
    fields = {"email": "sam@example.com", "password": PASSWORD, field: "x" * 5000}
    assert (await stranger.submit("/sign-in", **fields)).status == 400


@pytest.mark.sqlite_only
@pytest.mark.settings(max_body_bytes=1000)
@pytest.mark.parametrize(
    ("method", "path"), [("POST", "/invite/files"), ("POST", "/setup/files"), ("PATCH", "/api/v1/agents/files")]
)
async def test_only_a_route_that_takes_files_reads_a_large_body(stranger, method, path):
    answer = await stranger.api.call(method, path, headers=stranger.headers, data={"name": "x" * 2000})
    assert answer.status == 413
