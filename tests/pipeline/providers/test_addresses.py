"""Outbound calls. The rule is tested as a function; connections go only to this test's own loopback servers."""

from ipaddress import ip_network

import pytest
from aiohttp import web

from tests.fakes.telegram import FakeTelegram
from tests.fakes.webhook import FakeWebhook
from tests.support.processes import cli
from tests.support.replies import attach, binding_when, reply, said
from tests.support.serving import serving
from tests.support.worker import connect
from wakeline.adapters.api import Permanent, Retryable, call, fetch_file, open_socket
from wakeline.common import clock
from wakeline.common.ids import STAMPS_PER_MILLISECOND, ordered_id
from wakeline.pipeline.providers.addresses import EVERY_NETWORK, reason_to_refuse
from wakeline.pipeline.providers.clients import open_client
from wakeline.workspace.identity.workspaces import create_workspace, oldest_workspace_id, workspace_ids

pytestmark = pytest.mark.sqlite_only

SETTING = "WAKELINE_PRIVATE_NETWORKS"
NEVER = """169.254.169.254 169.254.170.2 169.254.0.1 fe80::1 fe80::1%eth0 febf::1 100.100.100.200 168.63.129.16
    192.0.0.192 fd00:ec2::254 fd00:ec2::23 fd20:ce::254 ::ffff:169.254.169.254 ::ffff:a9fe:a9fe ::ffff:0:a9fe:a9fe
    ::169.254.169.254 64:ff9b::a9fe:a9fe 64:ff9b:1::a9fe:a9fe 2002:a9fe:a9fe::1 2001:0:808:808::5601:5601
    ::ffff:100.100.100.200 2852039166 0xa9.0xfe.0xa9.0xfe 0251.0376.0251.0376 169.254.43518"""
PRIVATE = """127.0.0.1 127.9.9.9 ::1 0.0.0.0 :: 0.1.2.3 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1
    100.100.100.201 198.18.0.1 192.0.0.100 224.0.0.1 255.255.255.255 fc00::1 fd12::1 fec0::1 ff02::1 ::ffff:127.0.0.1
    ::ffff:0.0.0.0 ::ffff:10.0.0.1 64:ff9b::a00:1 64:ff9b:1::808:808 2002:7f00:1::1 2002:c0a8:101::1"""
PUBLIC = "8.8.8.8 172.32.0.1 100.128.0.1 169.255.0.1 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808 2002:808:808::1"


@pytest.mark.parametrize("address", NEVER.split())
def test_link_local_and_metadata_addresses_are_refused_to_everyone(address):
    for networks in ((), EVERY_NETWORK, [ip_network("169.254.0.0/16"), ip_network("100.64.0.0/10")]):
        assert SETTING not in reason_to_refuse(address, networks)


@pytest.mark.parametrize("address", PRIVATE.split())
def test_private_addresses_need_an_open_network(address):
    assert SETTING in reason_to_refuse(address, [ip_network("192.168.2.0/24")])
    assert reason_to_refuse(address, EVERY_NETWORK) is None


@pytest.mark.parametrize("address", PUBLIC.split())
def test_public_addresses_are_open(address):
    assert reason_to_refuse(address, ()) is None


def test_an_open_network_is_open_in_each_spelling_and_no_further():
    candidates = ["10.1.2.3", "::ffff:10.1.2.3", "64:ff9b::10.1.2.3", "10.2.0.1", "::ffff:10.2.0.1", "0.0.0.0"]
    assert [it for it in candidates if not reason_to_refuse(it, [ip_network("10.1.0.0/16")])] == candidates[:3]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"])
async def test_every_kind_of_call_is_judged_by_its_resolved_address(host):
    async with serving(lambda _: web.Response()) as target, open_client(()) as http:
        url = target.url.replace("127.0.0.1", host)
        with pytest.raises(Permanent, match=SETTING):
            await call(http, "GET", url)
        with pytest.raises(Permanent, match=SETTING):
            await anext(fetch_file(http, url, domains=(), api_url=url))
        with pytest.raises(Retryable, match=SETTING):
            async with open_socket(http, url):
                pass
        with pytest.raises(OSError, match=SETTING):
            await http.get(url)
    assert not target.requests


async def test_a_redirect_is_judged_again():
    async with (
        serving(lambda _: web.Response(), host="127.0.0.2") as closed,
        serving(lambda _: web.Response(status=302, headers={"Location": closed.url})) as opened,
        open_client([ip_network("127.0.0.1")]) as http,
    ):
        with pytest.raises(Retryable, match=SETTING):
            async with open_socket(http, opened.url):
                pass
    assert (len(opened.requests), len(closed.requests)) == (1, 0)


async def answer_through(admin, fake, text):
    agent = await admin.add_agent()
    await attach(admin, fake)
    async with connect(agent) as worker:
        await reply(admin, worker, text)


async def test_only_the_oldest_workspace_reaches_loopback_even_over_a_pooled_connection(admin, new_workspace):
    other = await new_workspace()
    async with FakeWebhook() as fake:
        await answer_through(admin, fake, "from the operator")
        await admin.outbox(1)
        await answer_through(other, fake, "from a guest")
        [failed] = await other.outbox(1, "failed")
    assert SETTING in failed["error"]
    assert said(fake) == ["from the operator"]


@pytest.mark.settings(private_networks="10.0.0.0/8, 127.0.0.1")
async def test_the_setting_opens_a_network_to_other_workspaces(admin, new_workspace):
    other = await new_workspace()
    async with FakeWebhook() as fake:
        await answer_through(other, fake, "from a guest")
        await other.outbox(1)
    assert said(fake) == ["from a guest"]


async def test_a_workspace_made_after_the_clock_went_back_is_not_the_operators(store, options):
    operators = ordered_id((clock.now() + clock.DAY) * STAMPS_PER_MILLISECOND)
    await store.write(operators, create_workspace, "Operator")
    await cli("workspace", "create", "Guest", **options)
    assert (await store.read(oldest_workspace_id), len(await store.read(workspace_ids))) == (operators, 2)


async def test_a_check_and_a_long_connection_say_why_they_are_refused(admin, new_workspace):
    other = await new_workspace()
    async with FakeTelegram() as fake:

        async def check(caller):
            await caller.add_agent()
            draft = {"adapter": "telegram", "config": fake.config()}
            return (await caller.post("/api/v1/agents/agent/signal-bindings/new/check", draft))["check"]

        assert (await check(admin))["account"] == "@wake_bot"
        fake.calls.clear()
        assert SETTING in (await check(other))["error"]
        await attach(other, fake)
        await binding_when(other, lambda it: it["health"] and SETTING in it["health"]["detail"])
    assert not fake.calls
