import stat

import pytest
from sqlalchemy import select

from tests.support.waiting import until
from wakeline.common.settings import Settings
from wakeline.errors import Conflict, Unauthorized
from wakeline.server.lifecycle import run_server
from wakeline.store.schema import metadata
from wakeline.workspace.identity import credentials


async def works(client):
    return (await client.call("GET", "/api/v1/me")).status == 200


async def key_of(admin, owner):
    [key] = [key for key in (await admin.get("/api/v1/keys"))["keys"] if key["owner_uuid"] == owner.uuid]
    return key


async def issue(server, admin, kind):
    return (await server.services.store.write(admin.workspace_id, credentials.issue, kind, "user", admin.uuid)).token


async def test_a_key_is_shown_once_and_stored_as_a_digest(server, admin, agent):
    tables = await server.services.store.read(lambda reader: [reader.all(select(it)) for it in metadata.sorted_tables])
    everything = str([[tuple(row) for rows in tables for row in rows], await admin.get("/api/v1/keys")])
    assert agent.key.startswith("cho_") and agent.uuid in everything
    assert agent.key[4:-4] not in everything
    assert (await key_of(admin, agent))["ends_with"] == agent.key[-4:]


async def test_a_revoked_key_stops_at_once_and_the_owners_others_do_not(admin, agent):
    second = await admin.post("/api/v1/keys", {"agent_uid": "Agent", "label": "laptop"})
    assert await works(admin.with_key(second["api_key"]))
    await admin.delete(f"/api/v1/keys/{second['uuid'].upper()}")
    assert (await works(admin.with_key(second["api_key"])), await works(agent)) == (False, True)
    assert (await admin.call("DELETE", f"/api/v1/keys/{second['uuid']}")).status == 404


async def test_rotation_ends_the_old_key_now_or_after_its_grace(admin, agent):
    async def rotate(uuid, **body):
        made = await admin.post(f"/api/v1/keys/{uuid}/rotate", body or None)
        return made["uuid"], admin.with_key(made["api_key"])

    assert await works(agent)
    second_uuid, second = await rotate((await key_of(admin, agent))["uuid"])
    assert (await works(agent), (await second.get("/api/v1/me"))["uuid"]) == (False, agent.uuid)
    _, third = await rotate(second_uuid, grace_s=3600)
    assert await works(second)
    await rotate(second_uuid, grace_s=0.2)

    async def ended():
        return not await works(second)

    await until(ended)
    assert await works(third)


@pytest.mark.sqlite_only
async def test_loopback_and_proxy_headers_earn_no_trust(server, admin):
    local = {"X-Forwarded-For": "127.0.0.1", "X-Real-IP": "127.0.0.1", "Host": "localhost"}
    others = [await issue(server, admin, kind) for kind in ("session", "link")]
    for key in (None, "cho_", admin.key[:-1], admin.key + "x", "wla_", "wlt_", "wlt_a.b", ".", "é", *others):
        answer = await admin.with_key(key).call("GET", "/api/v1/agents", headers=local)
        assert (answer.status, answer.error) == (401, {"code": "UNAUTHORIZED", "message": "Authentication required"})
    assert (await admin.call("GET", "/api/v1/agents", headers={"Authorization": f"bearer  {admin.key} "})).status == 200


@pytest.mark.sqlite_only
async def test_only_an_admin_configures_or_reads_the_gateway(admin, agent):
    routes = [("GET", name) for name in ("agents", "users", "keys", "signal-bindings", "channels", "turns", "outbox")]
    routes += [("GET", "trace"), ("GET", "senders"), ("POST", "keys"), ("POST", "agents"), ("POST", "users")]
    routes += [("DELETE", "agents/agent"), ("PATCH", f"users/{admin.uuid}"), ("POST", "agents/agent/signals/chat")]
    routes += [("PUT", "agents/agent/signal-bindings/web/x"), ("DELETE", "agents/agent/signal-bindings/chat")]
    for caller in (agent, await admin.add_user()):
        for method, path in routes:
            assert (await caller.call(method, f"/api/v1/{path}", {})).status == 403, path


@pytest.mark.sqlite_only
async def test_a_cookie_changes_things_only_from_the_servers_own_pages(server, admin):
    cookie, browser = {"Cookie": f"wakeline_session={await issue(server, admin, 'session')}"}, admin.with_key(None)
    for headers, status in [
        ({}, 403),
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": server.url, "Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": server.url}, 200),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
        ({"Sec-Fetch-Site": "same-origin", "Authorization": "Bearer cho_wrong"}, 401),
    ]:
        assert (await browser.call("POST", "/api/v1/keys", {}, headers=cookie | headers)).status == status, headers
    assert (await browser.call("GET", "/api/v1/me", headers=cookie)).status == 200


async def test_a_link_works_once(server, admin):
    token, store = await issue(server, admin, "link"), server.services.store
    assert (await store.write(admin.workspace_id, credentials.spend, "link", token)).owner_id == admin.uuid
    with pytest.raises(Unauthorized):
        await store.write(admin.workspace_id, credentials.spend, "link", token)


@pytest.mark.sqlite_only
async def test_the_data_folder_is_private(options, agent):
    paths = [options["data"], *options["data"].rglob("*")]
    assert len(paths) > 3
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


async def test_a_database_is_not_opened_with_another_secret_key(options):
    async with run_server(Settings(**options, secret_key="a" * 32)):
        pass
    with pytest.raises(Conflict, match="WAKELINE_SECRET_KEY"):
        async with run_server(Settings(**options, secret_key="b" * 32)):
            pass
