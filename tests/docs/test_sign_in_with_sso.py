"""Follows docs/how-to/sign-in-with-sso.md, in Chromium and against npm's oidc-provider."""

import re

import pytest
from playwright.async_api import expect

from tests.docs.pages import ROOT
from tests.server.console import conftest as console
from tests.support.identity_provider import CLIENT_SECRET, run_identity_provider
from tests.support.processes import cli

PAGE = (ROOT / "docs/how-to/sign-in-with-sso.md").read_text(encoding="utf-8")
new_browser = console.new_browser


@pytest.mark.sqlite_only
async def test_an_admin_signs_in_and_a_link_works_while_the_provider_is_down(spawn, options, tmp_path, new_browser):
    doctor, link = [it.split() for it in re.findall(r"(?m)^ *wakeline (.*)", PAGE)]
    button = re.search(r"choose \*\*(.*?)\*\*", PAGE)[1]
    async with run_identity_provider(tmp_path) as provider:
        here = {"https://id.example.com": provider.issuer, "SECRET": CLIENT_SECRET}
        settings = {name: here.get(value, value) for name, value in re.findall(r"export (\w+)=(\S+)", PAGE)}
        server = await spawn("up", **options, **settings, log_level="debug")
        url = (await server.wait_for(r"listening on (\S+)"))[1]
        provider.register(redirect_uri := url + re.search(r"followed by `(.*?)`", PAGE)[1])
        provider.set_account("kim", groups=["wakeline-admins"])
        report = (await cli(*doctor, data=options["data"])).out
        assert re.search(rf"(?m)^ok +single sign-on: .*{re.escape(redirect_uri)}$", report), report

        page, visited = await new_browser(), []
        page.on("request", lambda request: visited.append(request.url))
        await page.goto(f"{url}/audit?area=user")
        await page.get_by_role("link", name=button).click()
        await page.get_by_label("Account").fill("kim")
        await page.get_by_role("button", name="Log in").click()
        await expect(page).to_have_url(f"{url}/audit?area=user")
        await expect(page.locator("tbody tr").first).to_contain_text(re.compile("Kim.*Signed in.*sso", re.DOTALL))

    await page.get_by_role("button", name="Sign out").click()
    await page.get_by_role("link", name=button).click()
    await expect(page.get_by_text("The identity provider cannot be reached")).to_be_visible()
    assert re.search(r"(?m)^problem +single sign-on: ", (await cli(*doctor, data=options["data"])).out)
    await page.goto((await cli(*link, data=options["data"])).out.strip())
    await expect(page.get_by_role("link", name="Audit log")).to_be_visible()

    code = re.search(r"[?&]code=([\w-]+)", " ".join(visited))[1]
    assert [secret for secret in (CLIENT_SECRET, code) if secret in server.log] == []


@pytest.mark.sqlite_only
async def test_without_the_settings_there_is_no_button_and_authlib_is_not_loaded(spawn, options, http):
    server = await spawn("up", **options, PYTHONPROFILEIMPORTTIME=1)
    url = (await server.wait_for(r"listening on (\S+)"))[1]
    assert "single sign-on" not in await (await http.get(f"{url}/sign-in")).text()
    assert {(await http.get(f"{url}/sign-in/sso/{step}")).status for step in ("start", "callback")} == {404}
    assert "single sign-on" not in (await cli("doctor", data=options["data"])).out
    assert ("wakeline.server.sso" in server.log, "authlib" in server.log) == (True, False)
