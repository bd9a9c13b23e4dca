"""Single sign-on against npm's oidc-provider. tests/docs/test_sign_in_with_sso.py does it in a browser."""

import html
import json
from contextlib import AsyncExitStack

import aiohttp
import pytest
from yarl import URL

from tests.server.console.visitors import link_for
from tests.support.identity_provider import CLIENT_SECRET, run_identity_provider
from wakeline.common.clock import DAY
from wakeline.common.settings import load_settings
from wakeline.errors import BadRequest
from wakeline.server.sso import attempts

PASSWORD = "a made-up password"


@pytest.fixture
async def provider(tmp_path):
    async with run_identity_provider(tmp_path) as running:
        yield running


@pytest.fixture
def options(options, provider):
    sso = {"oidc_issuer": provider.issuer, "oidc_client_id": "wakeline", "oidc_client_secret": CLIENT_SECRET}
    return sso | {"oidc_domains": "Example.com, example.org", "oidc_admin_group": "admins"} | options


class Browser:
    """Keeps cookies, and follows redirects one at a time."""

    def __init__(self, http, url):
        self.http, self.url = http, url

    async def open(self, url, **form):
        options = {"data": form or None, "allow_redirects": False, "headers": {"Sec-Fetch-Site": "same-origin"}}
        async with self.http.request("POST" if form else "GET", URL(self.url).join(URL(url)), **options) as answer:
            self.text, self.status = html.unescape(await answer.text()), answer.status
            return "Location" in answer.headers and answer.url.join(URL(answer.headers["Location"]))

    async def leave(self, account, wanted="", **altered):
        """Signs in at the provider, and returns the address to which it sends the browser back."""
        self.http.cookie_jar.clear_domain("localhost")
        authorization = await self.open(URL(attempts.START_PATH).with_query(next=wanted))
        return await self.open(await self.open(await self.open(authorization.update_query(altered)), account=account))

    async def sign_in(self, account, **altered):
        """The user that it leads to, or the page that refuses."""
        return await self.me() if await self.open(await self.leave(account, **altered)) else self.text

    async def me(self):
        await self.open("/api/v1/me")
        return json.loads(self.text).get("data")


@pytest.fixture
async def browser(server, admin, provider):
    """Makes a browser with cookies of its own."""
    provider.register(server.url + attempts.CALLBACK_PATH)
    provider.set_account("kim")
    async with AsyncExitStack() as stack:

        def new():
            http = aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True))
            stack.push_async_callback(http.close)
            return Browser(http, server.url)

        yield new


async def add_user(admin, email, role="member"):
    return (await admin.post("/api/v1/users", {"name": "Known", "email": email, "role": role}))["user"]["uuid"]


async def test_a_person_is_their_subject_whatever_their_email_becomes(browser, provider, admin):
    kim = await browser().sign_in("kim")
    assert (kim["name"], kim["admin"]) == ("Kim", False)
    provider.set_account("kim", "kim.lee@example.org")
    assert (await browser().sign_in("kim"))["uuid"] == kim["uuid"]
    provider.set_account("successor", "kim@example.com")
    assert "belongs to another account" in await browser().sign_in("successor")
    records = (await admin.get("/api/v1/audit", subject=kim["uuid"]))["records"]
    assert [it["action"] for it in records] == ["user.signed_in", "user.signed_in", "user.sso_linked", "user.added"]
    assert (records[0]["details"], records[-1]["actor"]["via"]) == ({"method": "sso"}, "sso")


@pytest.mark.sqlite_only
async def test_only_a_verified_email_in_an_allowed_domain_gets_in(browser, provider, admin):
    known = await add_user(admin, "kim@example.com", "admin")
    for unverified in (False, None, "false", 1):
        provider.set_account("kim", email_verified=unverified)
        assert "no verified email" in await browser().sign_in("kim")
    provider.set_account("kim", "\N{KELVIN SIGN}im@example.com")
    assert "no verified email" in await browser().sign_in("kim")
    for email in ("kim@notexample.com", "kim@example.com.test", "kim@sub.example.com", "kim@example.com@other.test"):
        provider.set_account("kim", email)
        assert "not in a domain" in await browser().sign_in("kim")
    assert len((await admin.get("/api/v1/users"))["users"]) == 2

    provider.set_account("kim", "KIM@example.com")
    assert (await browser().sign_in("kim"))["uuid"] == known
    provider.set_account("kim", email_verified=False)
    assert "no verified email" in await browser().sign_in("kim")


@pytest.mark.sqlite_only
async def test_an_email_that_a_member_typed_links_only_from_their_own_session(server, browser, provider, admin):
    member, theirs = await add_user(admin, "member@example.com"), browser()
    await theirs.open(await link_for(server, admin.workspace_id, member))
    await theirs.open("/settings/profile", name="Known", email="kim@example.com")
    await theirs.open("/settings/password", password=PASSWORD)
    await admin.patch(f"/api/v1/users/{member}", {"name": "Renamed", "email": "kim@example.com"})
    assert "in their own profile" in await browser().sign_in("kim")
    assert await browser().open("/sign-in", email="kim@example.com", password=PASSWORD)

    assert (await theirs.sign_in("kim"))["uuid"] == member
    await (later := browser()).open("/sign-in", email="kim@example.com", password=PASSWORD)
    assert (later.status, "Use single sign-on" in later.text) == (403, True)

    await admin.patch(f"/api/v1/users/{(other := await add_user(admin, None))}", {"email": "lee@example.com"})
    provider.set_account("lee")
    assert (await browser().sign_in("lee"))["uuid"] == other


async def test_the_group_makes_and_unmakes_admins_but_the_last_one_stays(browser, provider, admin):
    provider.set_account("kim", groups=["staff", "admins"])
    assert (await (earlier := browser()).sign_in("kim"))["admin"]
    provider.set_account("kim", groups=["staff", "admins-of-something-else"])
    assert not (await browser().sign_in("kim"))["admin"]
    assert not (await earlier.me())["admin"]

    provider.set_account("kim", groups="admins")
    assert (await browser().sign_in("kim"))["admin"]
    await admin.delete(f"/api/v1/users/{admin.uuid}")
    provider.set_account("kim")
    assert (await browser().sign_in("kim"))["admin"]


@pytest.mark.sqlite_only
@pytest.mark.settings(oidc_admin_group=None, oidc_domains="*")
async def test_without_a_group_roles_are_left_to_the_admins(browser, provider, admin):
    await add_user(admin, "kim@example.com", "admin")
    provider.set_account("lee", "lee@anywhere.test", groups=["admins"])
    assert [(await browser().sign_in(name))["admin"] for name in ("kim", "lee")] == [True, False]


async def test_a_removed_user_stays_out_until_an_admin_invites_them(browser, provider, admin):
    for uuid in ((await browser().sign_in("kim"))["uuid"], await add_user(admin, "lee@example.com")):
        await admin.delete(f"/api/v1/users/{uuid}")
    provider.set_account("kim", "new@example.com")
    provider.set_account("lee")
    for account in ("kim", "lee"):
        assert "has been removed" in await browser().sign_in(account)
    invited = await add_user(admin, "new@example.com")
    assert (await browser().sign_in("kim"))["uuid"] == invited


@pytest.mark.sqlite_only
async def test_an_answer_works_once_and_only_in_the_browser_that_asked(browser, monkeypatch):
    kim, other = browser(), browser()
    back, others = await kim.leave("kim", "//elsewhere.test"), await other.leave("kim")
    for stranger in (browser(), other):
        await stranger.open(back)
        assert "began in another browser" in stranger.text
    await other.open(others.update_query(code=(await browser().leave("kim")).query["code"]))
    assert "refused this sign-in" in other.text, "PKCE ties a code to its attempt"
    assert "is not valid (nonce)" in await other.sign_in("kim", nonce="another")
    assert "was cancelled" in await other.sign_in("nobody")
    assert await other.me() is None

    assert str(await kim.open(back)) == kim.url + "/"
    assert not await kim.open(back)
    late = await other.leave("kim")
    monkeypatch.setattr(attempts, "LIFETIME", -1)
    await other.open(late)
    assert "has expired" in other.text


@pytest.mark.sqlite_only
async def test_a_faulty_id_token_is_refused(browser, provider):
    wrong = {"aud": "another-client", "iss": "http://localhost:1", "exp": 1, "sub": "", "nonce": None}
    faults = [{"claims": {name: value}} for name, value in wrong.items()]
    for fault in (*faults, {"otherKey": True}, {"header": {"alg": "none"}}, {"header": {"kid": "unknown"}}):
        provider.change(fault=fault)
        assert "ID token is not valid" in await browser().sign_in("kim"), fault
    provider.change(fault={"claims": {"sub": "lee"}})
    assert "userinfo_endpoint" in await browser().sign_in("kim")
    provider.change(fault={"claims": {"email": "lee@example.com"}})
    assert "no verified email" in await browser().sign_in("kim")
    provider.change(fault={"claims": {"unknown": "harmless"}})
    assert (await browser().sign_in("kim"))["name"] == "Kim"


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    "method", ["client_secret_post", pytest.param("none", marks=pytest.mark.settings(oidc_client_secret=None))]
)
async def test_other_kinds_of_client_and_claims_in_the_id_token(server, browser, provider, method):
    provider.register(server.url + attempts.CALLBACK_PATH, token_endpoint_auth_method=method)
    provider.change(options={"clientAuthMethods": [method], "conformIdTokenClaims": False})
    provider.set_account("kim", groups=["admins"])
    assert (await browser().sign_in("kim"))["admin"]


@pytest.mark.sqlite_only
async def test_the_session_lasts_a_day(server, browser, monkeypatch):
    await (kim := browser()).sign_in("kim")
    store = server.services.store
    monkeypatch.setattr(store, "now", lambda now=store.now: now() + DAY)
    assert await kim.me() is None


@pytest.mark.sqlite_only
@pytest.mark.settings(oidc_client_secret="a wrong made-up secret")
async def test_a_wrong_secret_is_named_but_not_shown(browser, admin, new_workspace):
    page, check = await browser().sign_in("kim"), (await admin.post("/api/v1/sso/check"))["check"]
    for text in (page, check["error"]):
        assert ("WAKELINE_OIDC_CLIENT_SECRET" in text, "made-up" in text) == (True, False)
    assert await (await new_workspace()).post("/api/v1/sso/check") == {"check": None}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("issuer", "http://id.example.com"),
        ("issuer", "https://user:made-up@id.example.com"),
        ("client_id", " "),
        ("domains", ""),
        ("domains", "*.example.com"),
    ],
)
def test_unsafe_or_incomplete_settings_are_refused_by_name(name, value):
    given = {"issuer": "https://id.example.com", "client_id": "wakeline", "domains": "example.com", name: value}
    with pytest.raises(BadRequest, match=f"^WAKELINE_OIDC_{name.upper()}: ") as refusal:
        load_settings(**{f"oidc_{name}": value for name, value in given.items()})
    assert "made-up" not in refusal.value.message
