"""Calls and sockets through tinyproxy, and towards servers whose certificates a private CA signed."""

import asyncio
import os
import shutil
import socket
import ssl
import subprocess
import sys
from ipaddress import ip_network
from types import SimpleNamespace

import pytest
from aiohttp import web
from yarl import URL

from tests.support.needs import require
from wakeline.adapters.api import Permanent, Retryable, call, open_socket
from wakeline.agent.client import Client
from wakeline.common import proxies
from wakeline.common.proxies import Proxies, ProxyFailure
from wakeline.common.settings import Settings
from wakeline.errors import Unavailable
from wakeline.pipeline.providers import clients
from wakeline.pipeline.providers.addresses import EVERY_NETWORK, is_provider_host, proxy_destination
from wakeline.pipeline.providers.clients import open_client
from wakeline.server.sso.provider import open_provider

PASSWORD = "made-up-password"
# The servers listen on REMOTE, and the proxy calls them from PROXY_SOURCE, by which they know its calls.
REMOTE, PROXY_SOURCE = "127.0.0.2", "127.0.0.3"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ca")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out ca.pem"
    names = ["-subj", "/CN=Test CA", "-addext", f"subjectAltName=IP:{REMOTE},DNS:receiver.test"]
    subprocess.run([*command.split(), *names], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
async def site(certificate, tmp_path, monkeypatch):
    """A server with and without TLS, a proxy that wants a password, and an environment that names the proxy."""
    require(shutil.which("tinyproxy"), "tinyproxy")
    seen = []

    async def answer(request):
        seen.append(request)
        if "Upgrade" not in request.headers:
            return web.json_response({"success": True, "data": {"agents": []}})
        websocket = web.WebSocketResponse()
        await websocket.prepare(request)
        async for message in websocket:
            await websocket.send_str(message.data)
        return websocket

    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate / "ca.pem", certificate / "key.pem")
    runner = web.ServerRunner(web.Server(answer), shutdown_timeout=0.1)
    await runner.setup()
    for context in (None, tls):
        await web.TCPSite(runner, REMOTE, 0, ssl_context=context).start()
    plain, secure = (port for _, port in runner.addresses)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "proxy.conf").write_text(
        f"Port {port}\nListen 127.0.0.1\nBind {PROXY_SOURCE}\nTimeout 30\nBasicAuth ada {PASSWORD}\n"
        f'Upstream http {REMOTE}:{plain} "only-by-proxy.test"\n'
    )
    proxy = await asyncio.create_subprocess_exec(
        "tinyproxy", "-d", "-c", tmp_path / "proxy.conf", stdout=subprocess.PIPE
    )
    try:
        async for line in proxy.stdout:
            if b"Accepting connections" in line:
                break
        for name in list(os.environ):
            if name.lower().endswith("_proxy"):
                monkeypatch.delenv(name)
        proxy_url = f"http://ada:{PASSWORD}@127.0.0.1:{port}"
        monkeypatch.setenv("http_proxy", proxy_url)
        monkeypatch.setenv("HTTPS_PROXY", proxy_url)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate / "ca.pem"))
        monkeypatch.setattr(proxies, "is_loopback", lambda host: host == "127.0.0.1")

        async def look_up(host):
            return {REMOTE: [REMOTE], "receiver.test": [REMOTE]}.get(host, [])

        monkeypatch.setattr(clients, "_look_up", look_up)
        ports = {"http": plain, "ws": plain, "https": secure, "wss": secure}
        yield SimpleNamespace(
            seen=seen, proxy_url=proxy_url, url=lambda scheme, host=REMOTE: f"{scheme}://{host}:{ports[scheme]}"
        )
    finally:
        proxy.kill()
        await proxy.communicate()
        await runner.cleanup()


async def reach(url, networks=EVERY_NETWORK):
    async with open_client(networks) as http:
        if url.startswith("http"):
            assert (await call(http, "POST", url, json={})).ok
            return
        async with open_socket(http, url) as websocket:
            await websocket.send_str("hello")
            assert await websocket.receive_str() == "hello"


SCHEMES = pytest.mark.parametrize("scheme", ["http", "https", "ws", "wss"])


@SCHEMES
async def test_calls_and_sockets_use_the_proxy_unless_no_proxy_names_the_host(site, scheme, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login ada password from-netrc\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    await reach(site.url(scheme))
    monkeypatch.setenv("NO_PROXY", f"example.test, {REMOTE}")
    await reach(site.url(scheme))
    assert [request.remote == PROXY_SOURCE for request in site.seen] == [True, False]
    assert not [name for request in site.seen for name in request.headers if "authorization" in name.lower()]


@SCHEMES
async def test_a_wrong_proxy_password_is_retried_and_not_shown(site, scheme, monkeypatch):
    for name in ("http_proxy", "HTTPS_PROXY"):
        monkeypatch.setenv(name, site.proxy_url.replace(PASSWORD, "wrong-password"))
    if scheme == "http":  # This version of tinyproxy answers a wrong password with 401, and a missing one with 407.
        monkeypatch.setenv("http_proxy", str(URL(site.proxy_url).origin()))
    with pytest.raises(Retryable, match="check the user and password") as failure:
        await reach(site.url(scheme))
    assert "wrong-password" not in str(failure.value)
    assert not site.seen


@SCHEMES
async def test_a_private_proxy_opens_no_private_address_to_a_workspace(site, scheme):
    with pytest.raises((Permanent, Retryable), match="loopback or private address"):
        await reach(site.url(scheme, "receiver.test"), networks=())
    assert not site.seen
    # The proxy cannot resolve this name, so the call arrives only if it was given the checked address.
    await reach(site.url(scheme, "receiver.test"), networks=[ip_network(REMOTE)])
    assert [request.remote for request in site.seen] == [PROXY_SOURCE]


async def test_the_proxy_s_own_address_stays_closed_to_a_workspace(site):
    with pytest.raises(Permanent, match="loopback or private address"):
        await reach(str(URL(site.proxy_url).origin()), networks=())


async def test_only_the_operator_reaches_a_name_that_the_server_cannot_resolve(site):
    with pytest.raises(Retryable, match="cannot look its address up"):
        await reach("http://only-by-proxy.test/", networks=())
    assert not site.seen
    await reach("http://only-by-proxy.test/")


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"])
async def test_a_private_ca_is_trusted_only_when_named(site, certificate, variable, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(Retryable, match="For a private CA, set SSL_CERT_FILE"):
        await reach(site.url("wss"))
    monkeypatch.setenv(variable, str(certificate / "ca.pem"))
    await reach(site.url("wss"))
    async with Client(site.url("https"), "cho_made_up") as gateway:
        await gateway.request("GET", "/api/agents")
    assert [request.remote for request in site.seen] == [PROXY_SOURCE] * 2


async def test_single_sign_on_uses_the_proxy_and_the_private_ca(site, monkeypatch):
    async def why_not():
        settings = Settings(oidc_issuer=site.url("https"), oidc_client_id="wakeline", oidc_domains="*")
        with pytest.raises(Unavailable) as refusal:
            await open_provider(settings, "https://wakeline.test").__aenter__()
        return refusal.value.message

    assert "an answer that cannot be used" in await why_not()  # The site is no identity provider.
    assert [(it.remote, it.path) for it in site.seen] == [(PROXY_SOURCE, "/.well-known/openid-configuration")]
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "For a private CA, set SSL_CERT_FILE" in await why_not()


async def test_the_command_line_reaches_a_gateway_through_the_proxy(site, tmp_path):
    environment = {"HOME": str(tmp_path), "HTTP_PROXY": site.proxy_url, "WAKELINE_API_KEY": "cho_made_up"}
    for url in ("http://only-by-proxy.test", site.url("http")):
        command = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "wakeline", "agent", "list"), env=environment | {"WAKELINE_URL": url}
        )
        await command.wait()
    by_proxy, on_loopback = site.seen
    assert ("Via" in by_proxy.headers, "Via" in on_loopback.headers) == (True, False)


@pytest.mark.parametrize(
    ("no_proxy", "url", "direct"),
    [
        *(("", f"http://{host}:8000", True) for host in ("localhost", "a.localhost", "127.9.0.1", "[::1]", "0.0.0.0")),
        ("*", "https://a.test", True),
        *((item, "https://api.Corp.test.", True) for item in ("corp.test", ".corp.test", "x, *.CORP.test")),
        ("corp.test", "https://notcorp.test", False),
        ("corp.test:443", "wss://corp.test", True),
        ("corp.test:8443", "https://corp.test", False),
        ("10.0.0.0/8", "http://10.2.3.4", True),
        ("10.0.0.0/8", "http://11.2.3.4", False),
        ("10.2.3.4:80", "http://10.2.3.4", True),
        ("fd00::/8", "http://[fd00::5]", True),
        ("[fd00::5]:80", "http://[fd00::5]", True),
    ],
)
def test_which_hosts_are_called_directly(no_proxy, url, direct):
    assert (Proxies({"ALL_PROXY": "proxy.test:3128", "no_proxy": no_proxy}).for_url(URL(url)) is None) == direct


@pytest.mark.parametrize("value", ["socks5://ada:secret@p.test", "http://ada:sec/ret@p.test", "http://ada:1#secret@p"])
def test_an_unusable_proxy_is_named_but_not_quoted(value):
    with pytest.raises(ProxyFailure, match=r"^HTTPS_PROXY must be like") as failure:
        Proxies({"https_proxy": value}).for_url(URL("https://a.test"))
    assert "ada" not in str(failure.value)


def test_what_a_proxy_is_asked_for():
    assert proxy_destination("a.test", ["2606:4700::1", "93.184.216.34"], ()) == "93.184.216.34"
    assert proxy_destination("a.test", ["10.0.0.1"], EVERY_NETWORK) == "a.test"
    for host, addresses, networks in (
        ("a.test", ["93.184.216.34", "10.0.0.1"], ()),
        ("a.test", ["169.254.169.254"], EVERY_NETWORK),
        ("metadata.google.internal.", [], EVERY_NETWORK),
    ):
        with pytest.raises(PermissionError):
            proxy_destination(host, addresses, networks)
    assert is_provider_host("wss-primary.slack.com")
    assert not any(map(is_provider_host, ["notslack.com", "slack.com.a.test", "mine.trafficmanager.net"]))
