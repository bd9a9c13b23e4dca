import asyncio
import socket
from contextlib import AsyncExitStack
from unittest.mock import Mock
from urllib.parse import urlsplit

import pytest

from tests.support.waiting import until
from tests.workspace.board import remote
from tests.workspace.board.support import party
from wakeline.common.settings import Settings
from wakeline.server.connections import Connection, Connections
from wakeline.server.lifecycle import run_server
from wakeline.store.schema.event_log import events
from wakeline.store.schema.identity import workspaces
from wakeline.workspace.board.events import Change, publish
from wakeline.workspace.identity.users import remove_user

office = remote.office

STREAMS = ["/api/events", "/api/events/notifications"]


def change(uuid, project="shop"):
    return {"projectUuid": project, "entityType": "task", "entityUuid": uuid, "action": "created"}


def emit(office, *uuids, project="shop"):
    changes = [Change(project, "task", str(uuid), "created") for uuid in uuids]
    return office.store.write(office.workspace_id, publish, changes)


async def uuids(stream, count):
    return [(await stream.next()).json()["entityUuid"] for _ in range(count)]


@pytest.mark.parametrize("path", STREAMS)
async def test_a_stream_opens_beats_and_is_cleaned_up(office, server, path):
    refused = await office.api(None).request("GET", path)
    assert (refused.status_code, refused.text) == (401, "Unauthorized")
    async with office.http.stream("GET", office.url + path, headers=office.headers(office.member)) as response:
        assert response.headers["content-type"] == "text/event-stream"
        fixed = [response.headers[name] for name in ("cache-control", "connection", "x-accel-buffering")]
        assert fixed == ["no-cache", "keep-alive", "no"]
        lines = response.aiter_lines()
        opening = [await anext(lines) for _ in range(4)]
        cursor = opening[2]
        assert opening == [": connected", "", cursor, ""]
        assert cursor.startswith("id: ")
        server.services.hub.heartbeat()
        assert [await anext(lines) for _ in range(4)] == [": heartbeat", "", cursor, ""]
        await lines.aclose()
    await until(lambda: len(server.services.hub) == 0)


async def test_a_stream_has_only_its_workspace_and_its_project(office, server):
    neighbour = await remote.Office.open(server, office.http)
    async with (
        office.listen(office.bot) as everything,
        office.listen(office.bot, "/api/events?projectUuid=Shop") as shop,
    ):
        await neighbour.api(neighbour.admin).data("POST", "/api/events", change("theirs"))
        for body in (change("other", "blog"), change("ours", "Shop") | {"companyUuid": neighbour.workspace_id}):
            await office.api(office.admin).data("POST", "/api/events", body)
        assert await uuids(everything, 2) == ["other", "ours"]
        assert (await shop.next()).json() == {"companyUuid": office.workspace_id} | change("ours", "Shop")


async def test_publishing_needs_an_admin_and_a_whole_frame(office):
    for caller in (office.member, office.bot):
        assert (await office.api(caller).refusal("POST", "/api/events", change("1")))[0] == 403
    status, message = await office.api(office.admin).refusal("POST", "/api/events", change("1") | {"action": "moved"})
    assert (status, "action" in message) == (400, True)


async def test_include_adds_ones_own_notifications_and_activity_as_named_events(office):
    async with office.listen(office.member, "/api/events?include=notifications,activity") as stream:
        await office.new(office.admin, assignee=party(office.bot))
        await office.new(office.admin, assignee=party(office.member))
        received = [await stream.next() for _ in range(4)]
    assert [event.event for event in received] == ["message", "activity", "message", "notifications"]
    assert received[3].json()["type"] == "new_notification"


async def test_a_long_absence_is_replayed_whole(office):
    async with office.listen(office.admin) as first:
        await emit(office, *range(5000))
    async with office.listen(office.admin, f"/api/events?lastEventId={first.opening.id}") as resumed:
        await emit(office, 5000)
        assert await uuids(resumed, 5001) == [str(number) for number in range(5001)]


@pytest.mark.parametrize("last_id", ["1", "99999", "soon", "-1", "9" * 40])
async def test_an_expired_malformed_or_future_id_gives_a_reset(office, last_id):
    def expire(tx):
        tx.run(events.delete().where(events.c.workspace_id == tx.workspace_id))
        tx.update(workspaces, [{"id": tx.workspace_id, "event_floor": tx.counters.event_seq}])

    await emit(office, "old", "older")
    await office.store.write(office.workspace_id, expire)
    async with office.listen(office.admin, last_id=last_id) as stream:
        assert (stream.opening if stream.opening.data else await stream.next()).event == "reset"
        await emit(office, "new")
        assert await uuids(stream, 1) == ["new"]


async def test_a_reader_that_never_reads_is_dropped_and_the_others_miss_nothing(office, server):
    loop, address = asyncio.get_running_loop(), urlsplit(office.url)
    with socket.socket() as stuck:
        stuck.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        stuck.setblocking(False)
        await loop.sock_connect(stuck, (address.hostname, address.port))
        request = f"GET /api/events HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {office.keys[office.bot.id]}\r\n\r\n"
        await loop.sock_sendall(stuck, request.encode())
        async with office.listen(office.member) as healthy:
            await until(lambda: len(server.services.hub) == 2)
            for burst in range(400):
                sent = [f"{burst}-{number}".ljust(10_000) for number in range(20)]
                await emit(office, *sent)
                assert await uuids(healthy, len(sent)) == sent
                if len(server.services.hub) == 1:
                    return
    pytest.fail("80 MB were buffered for a reader that reads nothing")


@pytest.mark.parametrize("path", STREAMS)
async def test_a_revoked_key_closes_its_stream(office, path):
    async with office.listen(office.member, path) as stream:
        await office.store.write(office.workspace_id, remove_user, office.member.id)
        with pytest.raises(StopAsyncIteration):
            await stream.next()


async def test_open_streams_do_not_hold_up_shutdown_and_resume_after_the_restart(options):
    async with remote.new_http() as http, AsyncExitStack() as outliving:
        async with run_server(Settings(**options)) as server:
            office = await remote.Office.open(server, http)
            streams = [await outliving.enter_async_context(office.listen(office.admin, path)) for path in STREAMS]
        for stream in streams:
            # A stream that was cut off, and not ended, would raise a protocol error instead.
            with pytest.raises(StopAsyncIteration):
                await stream.next()
        async with run_server(Settings(**options)) as server:
            office.url, office.store = server.url, server.services.store
            await emit(office, "missed")
            async with office.listen(office.admin, last_id=streams[0].last_id) as resumed:
                assert await uuids(resumed, 1) == ["missed"]


async def test_uvicorn_learns_of_an_early_disconnection_before_the_stream_returns():
    uvicorn = Mock()
    connection = Connection(Connections(10), lambda _: uvicorn)
    connection.connection_made(Mock())
    connection.connection_lost(None)
    await connection.closed()
    uvicorn.connection_lost.assert_called_once()
