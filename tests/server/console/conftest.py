import shutil
from contextlib import AsyncExitStack

import pytest
from playwright.async_api import async_playwright, expect

from tests.fakes.slack import FakeSlack
from tests.server.console.scene import build_scene
from tests.server.console.visitors import Visitor, link_for
from tests.support.needs import require
from tests.support.replies import attach

_PATIENCE_MS = 40_000
expect.set_options(timeout=_PATIENCE_MS)


@pytest.fixture
def options(options):
    """A daemon that is played by hand renews no lease, and should not wait long to try again."""
    return {"lease_s": 3600, "turn_backoff_s": 0.1} | options


@pytest.fixture
async def new_browser():
    """Opens a browser with cookies of its own, and returns its first tab. A script error or a breach of the
    content security policy fails the test."""
    chromium, faults = require(shutil.which("chromium"), "Chromium"), []

    def hear(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    async with async_playwright() as playwright, AsyncExitStack() as stack:
        browser = await playwright.chromium.launch(executable_path=chromium)
        stack.push_async_callback(browser.close)

        async def open_tab(**options):
            context = await browser.new_context(**{"locale": "en-US"} | options)
            context.set_default_timeout(_PATIENCE_MS)
            context.on("weberror", lambda raised: faults.append(str(raised.error)))
            context.on("console", hear)
            context.on("dialog", lambda dialog: dialog.accept())
            return await context.new_page()

        yield open_tab
    assert not [fault for fault in faults if not fault.startswith(("htmx:sendError", "htmx:afterRequest"))]


@pytest.fixture
def browse_as(server, admin, new_browser):
    async def sign_in(user, **options):
        tab = await new_browser(base_url=server.url, **options)
        await tab.goto(await link_for(server, admin.workspace_id, user.uuid))
        return tab

    return sign_in


@pytest.fixture
async def page(browse_as, admin):
    """The admin's browser."""
    return await browse_as(admin)


@pytest.fixture
def visit_as(server, admin, http):
    async def sign_in(user):
        visitor = Visitor(http, server.url)
        await visitor.open(await link_for(server, getattr(user, "workspace_id", admin.workspace_id), user.uuid))
        return visitor

    return sign_in


@pytest.fixture
async def visitor(visit_as, admin):
    """The admin, without a browser."""
    return await visit_as(admin)


@pytest.fixture
def stranger(server, http):
    return Visitor(http, server.url)


@pytest.fixture
async def scene(admin, request):
    """Its parameter, if any, is appended to every text that a user or a provider gives."""
    async with build_scene(admin, getattr(request, "param", "")) as built:
        yield built


@pytest.fixture
async def slack(admin, agent):
    """A fake Slack, behind the binding `provider`."""
    async with FakeSlack("webhook") as fake:
        await attach(admin, fake)
        yield fake


@pytest.fixture
async def project(admin):
    return await admin.post("/api/projects", {"name": "Launch"})


@pytest.fixture
async def task(admin, project):
    return await admin.post(f"/api/projects/{project['uuid']}/tasks", {"title": "Write the notes"})
