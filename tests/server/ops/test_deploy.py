"""The files in deploy/, run as far as that goes without systemd or a container engine."""

import asyncio
import configparser
import io
import json
import re
import shlex
import shutil
import socket
import ssl
import subprocess
from pathlib import Path

import aiohttp
import pytest
import yaml

from tests.server.ops.support import add_task
from tests.support.api import Api, direct_message
from tests.support.needs import require
from tests.support.postgres import free_port
from tests.support.processes import cli
from tests.support.waiting import until
from wakeline.common.settings import MIB, Settings

DEPLOY = Path(__file__).parents[3] / "deploy"
UNITS = ["wakeline.service", "wakeline-daemon@.service"]
NGINX = """
daemon off; master_process off; pid {0}/pid; error_log stderr; events {{}}
http {{
  client_body_temp_path {0}/t; proxy_temp_path {0}/t; fastcgi_temp_path {0}/t;
  uwsgi_temp_path {0}/t; scgi_temp_path {0}/t;
  access_log {0}/access.log;
  {1}
}}
"""

pytestmark = pytest.mark.sqlite_only


def service(unit):
    parsed = configparser.RawConfigParser(strict=False)
    parsed.read(DEPLOY / unit)
    return parsed["Service"]


def test_systemd_accepts_the_units(tmp_path):
    analyze = require(shutil.which("systemd-analyze"), "systemd-analyze")
    shutil.copy(DEPLOY / "wakeline.socket", tmp_path)
    copies = [tmp_path / unit.replace("@", "@agent") for unit in UNITS]
    for unit, copy in zip(UNITS, copies, strict=True):
        copy.write_text((DEPLOY / unit).read_text().replace("/opt/wakeline/bin/wakeline", shutil.which("true")))
    checked = subprocess.run([analyze, "verify", "--man=no", *copies], capture_output=True, text=True, check=False)
    assert (checked.returncode, [line for line in checked.stderr.splitlines() if "wakeline" in line]) == (0, [])


async def test_the_units_commands_answer_a_message(spawn, options, http):
    gateway, daemon = (shlex.split(service(unit)["ExecStart"])[1:] for unit in UNITS)
    environment = dict(re.findall(r"^Environment=(\w+)=(.*)", (DEPLOY / UNITS[0]).read_text(), re.MULTILINE))
    server = await spawn(*gateway, **environment | options)
    url = (await server.wait_for(r"listening on (\S+)"))[1]
    admin = Api(http, url, json.loads((await cli("workspace", "create", "T", "--json", **options)).out)["apiKey"])
    agent = await admin.add_agent()
    await admin.bind()
    await spawn(*daemon, url=url, api_key=agent.key, runner="echo")
    await admin.signal(direct_message("ping"))
    assert "ping" in (await admin.outbox(1))[0]["text"]


def test_a_daemon_has_neither_the_gateways_user_nor_its_data():
    gateway, daemon = map(service, UNITS)
    assert daemon["User"] not in (gateway["User"], "root")
    assert gateway["StateDirectoryMode"] == "0700"

    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    agent, default_user = services["agent"], re.search(r"^USER (\w+)", (DEPLOY / "Dockerfile").read_text(), re.M)[1]
    assert len({agent["user"], default_user, "root"}) == 3
    assert [volume.partition(":")[0] for volume in agent["volumes"]] == ["agent"]
    for store in ("postgres", "redis"):
        assert set(services[store]["networks"]).isdisjoint(agent.get("networks", ["default"]))


def test_the_containers_have_a_model_key_git_and_one_trusted_proxy():
    compose = yaml.safe_load(re.sub(r"\$\{SUBNET:-(.*?)\}", r"\1", (DEPLOY / "compose.yaml").read_text()))
    gateway, agent = (compose["services"][name]["environment"] for name in ("gateway", "agent"))
    assert "ANTHROPIC_API_KEY" in agent.keys() - gateway.keys()
    [bridge] = compose["networks"]["default"]["ipam"]["config"]
    [trusted] = Settings(trusted_proxies=gateway["WAKELINE_TRUSTED_PROXIES"]).trusted_proxies
    assert str(trusted) == f"{bridge['gateway']}/32"
    assert re.search(r"apt-get install .* git ", (DEPLOY / "Dockerfile").read_text().rpartition("\nFROM ")[2])


@pytest.fixture
async def proxied(server, admin, tmp_path):
    """The admin, reaching the server over TLS through deploy/nginx.conf."""
    nginx, port = require(shutil.which("nginx") or shutil.which("/usr/sbin/nginx"), "nginx"), free_port()
    certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout privkey.pem -out fullchain.pem"
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    await (await asyncio.create_subprocess_exec("openssl", *certify.split(), *names, cwd=tmp_path)).wait()
    site = (DEPLOY / "nginx.conf").read_text().replace("/etc/wakeline/tls", str(tmp_path))
    site = site.replace("listen 443", f"listen 127.0.0.1:{port}").replace("127.0.0.1:8470", server.url[7:])
    (tmp_path / "nginx.conf").write_text(NGINX.format(tmp_path, site))

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    trusting = ssl.create_default_context(cafile=tmp_path / "fullchain.pem")
    process = await asyncio.create_subprocess_exec(nginx, "-e", "stderr", "-c", tmp_path / "nginx.conf")
    try:
        await until(listening)
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=trusting, force_close=True)) as session:
            yield Api(session, f"https://127.0.0.1:{port}", admin.key)
    finally:
        process.terminate()
        await process.wait()


async def test_the_proxy_passes_streams_and_large_bodies_and_logs_no_url(proxied, tmp_path):
    async with proxied.stream("/api/events") as stream:
        await stream.data(entityUuid=(await add_task(proxied))["uuid"])
    refused = await proxied.call("POST", "/api/projects", data=io.BytesIO(b" " * (MIB + 1)))
    assert "WAKELINE_MAX_BODY_BYTES" in refused.error["message"]
    assert (await proxied.with_key(None).call("GET", "/api/projects")).status == 401
    assert (await proxied.call("GET", "/metrics")).status == 404
    assert (tmp_path / "access.log").read_text() == ""


@pytest.mark.parametrize(("trusted", "counted"), [("10.0.0.0/8, 127.0.0.1", "192.0.2.7"), ([], "127.0.0.1")])
async def test_only_a_trusted_proxy_names_the_client(start_instance, http, monkeypatch, trusted, counted):
    addresses = []
    monkeypatch.setattr(
        "wakeline.workspace.identity.passwords.Throttle.admit", lambda _, __, address: addresses.append(address)
    )
    client = Api(http, (await start_instance(trusted_proxies=trusted)).url)
    headers = {"X-Forwarded-For": "192.0.2.7", "Sec-Fetch-Site": "same-origin"}
    await client.call("POST", "/sign-in", data={"email": "a@example.com", "password": "wrong"}, headers=headers)
    assert addresses == [counted]
