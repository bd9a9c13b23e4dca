"""The two event streams."""

import asyncio
from collections.abc import Awaitable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Protocol

from msgspec.structs import replace

from wakeline.common.clock import iso
from wakeline.errors import BadRequest, Unauthorized, Unavailable
from wakeline.i18n import msg
from wakeline.server.api.auth import require_key_or_session
from wakeline.server.api.direct import Answer, Call, DirectRoute
from wakeline.server.api.draft_frames import DraftFrame
from wakeline.server.api.envelope import Empty
from wakeline.store.transaction import Activity
from wakeline.wire import json
from wakeline.wire.daemon import ConnectionRegistered, Control
from wakeline.workspace.board.events import ChangeFrame
from wakeline.workspace.events.audiences import Subscription
from wakeline.workspace.events.hub import Stream
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.notifications.project_access import hidden_projects
from wakeline.workspace.notifications.records import CountUpdate, NotificationFrame
from wakeline.workspace.sessions import connections

CONNECTION = "wakeline.connection"
"""The key of a request's `Connection` in its scope's state."""

_START = {
    "type": "http.response.start",
    "status": 200,
    "headers": [
        (b"content-type", b"text/event-stream"),
        (b"cache-control", b"no-cache"),
        (b"connection", b"keep-alive"),
        (b"x-accel-buffering", b"no"),
    ],
}
_CLIENT_FIELDS = ("clientType", "host", "cwd", "startedAt")
_DRAFT_INCLUDES = {"drafts", "drafts-html"}
_INCLUDES = {"notifications", "activity", *_DRAFT_INCLUDES}
_CLIENT_LISTS = ("cwdNames", "repositories")
_MAX_FIELD_LENGTH = 4096


class Connection(Protocol):
    """What a stream needs of the server beyond ASGI. Frames are written directly to the transport."""

    transport: asyncio.Transport

    def require_room_for_stream(self, open_streams: int) -> None: ...

    def closed(self) -> Awaitable[None]: ...


async def stream_changes(call: Call) -> None:
    """Streams the workspace's change events, and with `include=notifications,activity,drafts` those as named events."""
    caller, include = await _caller(call), _included(call.query)
    stream = _admit(call, caller, _interest_in_changes(caller, call.query, include))
    stream.follows_projects = not caller.admin
    drafts = None
    if include & _DRAFT_INCLUDES:
        as_html = "drafts-html" in include
        drafts = call.services.draft_frames.following(stream, as_html=as_html, board=as_html and caller.type == "user")
    await _serve(call, caller, stream, drafts=drafts)


async def stream_notifications(call: Call) -> None:
    """Streams the caller's notifications. An agent that gives `clientType` is registered as a daemon connection."""
    caller = await _caller(call)
    client = _client(call.query) if caller.type == "agent" else None
    if client is None:
        await _serve(call, caller, _admit(call, caller, Subscription.in_notifications(caller.id, None)))
        return
    services, connection_id = call.services, client.connection_id(caller.id)
    stream = _admit(call, caller, Subscription.in_notifications(caller.id, connection_id))
    try:
        connected_at = await services.store.write(caller.workspace_id, connections.register, caller.id, client)
    except BaseException:
        services.hub.release(stream)
        raise
    registered = ConnectionRegistered(
        connection_uuid=connection_id,
        connected_at=iso(connected_at),
        lease_seconds=services.settings.lease_s,
        agent_uuid=caller.id,
    )
    try:
        await _serve(call, caller, stream, b"data: %b\n\n" % json.encode(registered))
    finally:
        with suppress(Unavailable):
            await services.store.write(
                caller.workspace_id, connections.disconnect, caller.id, connection_id, connected_at
            )


async def _caller(call: Call) -> Caller:
    try:
        return require_key_or_session(await call.caller())
    except Unauthorized:
        raise Unauthorized("Unauthorized") from None


def _included(query: dict[str, str]) -> set[str]:
    include = {name.strip().lower() for name in query.get("include", "").split(",")} - {""}
    if include - _INCLUDES or include >= _DRAFT_INCLUDES:
        raise BadRequest("`include` takes notifications, activity, and drafts or drafts-html, separated by commas")
    return include


def _interest_in_changes(caller: Caller, query: dict[str, str], include: set[str]) -> Subscription:
    party_id = caller.id if "notifications" in include else None
    return Subscription.in_changes(query.get("projectUuid", "").strip().lower(), party_id, "activity" in include)


def _client(query: dict[str, str]) -> connections.Client | None:
    if not any(name in query for name in _CLIENT_FIELDS):
        return None
    for name in (*_CLIENT_FIELDS, *_CLIENT_LISTS):
        if len(query.get(name, "")) > _MAX_FIELD_LENGTH:
            raise BadRequest(
                msg(
                    "`{name}` may have at most {max_field_length} characters",
                    name=name,
                    max_field_length=_MAX_FIELD_LENGTH,
                )
            )
    client_type, host, cwd, started_at = (query.get(name, "") for name in _CLIENT_FIELDS)
    cwd_names, repositories = (tuple(filter(None, query.get(name, "").split(","))) for name in _CLIENT_LISTS)
    return connections.Client(client_type, host, cwd, started_at, cwd_names, repositories)


def _admit(call: Call, caller: Caller, subscription: Subscription) -> Stream:
    """Await nothing between authentication and this call, or the stream could miss the revocation of its key."""
    hub = call.services.hub
    connection: Connection = call.scope["state"][CONNECTION]
    connection.require_room_for_stream(len(hub))
    stream = Stream(hub.feed(caller.workspace_id), connection.transport, caller.id, caller.credential_id, subscription)
    stream.admin = caller.admin
    hub.admit(stream)
    return stream


async def _serve(
    call: Call,
    caller: Caller,
    stream: Stream,
    greeting: bytes = b"",
    drafts: AbstractContextManager[None] | None = None,
) -> None:
    connection: Connection = call.scope["state"][CONNECTION]
    try:
        await _open(call, caller, stream, greeting)
        with drafts or nullcontext():
            await connection.closed()
    finally:
        call.services.hub.release(stream)


async def _open(call: Call, caller: Caller, stream: Stream, greeting: bytes) -> None:
    async def send(frames: bytes) -> None:
        if not stream.transport.is_closing():
            await call.send({"type": "http.response.body", "body": frames, "more_body": True})

    last_event_id = call.headers.get(b"last-event-id", b"").decode("latin-1") or call.query.get("lastEventId", "")
    await stream.feed.reach()
    # A live notification is made only for those who may see it, but one that is replayed may be older than a removal.
    if stream.follows_projects or (last_event_id and not caller.admin):
        hidden = await call.services.store.read(hidden_projects, caller)
        stream.subscription = replace(stream.subscription, hidden=hidden)
    if stream.transport.is_closing():
        return
    await call.send(_START)
    try:
        await call.services.hub.start(stream, last_event_id.strip() or None, greeting, send)
    except Unavailable:
        stream.end()
    # Free the request's data, because tens of thousands of idle streams may be open.
    call.headers.clear()
    call.scope["headers"].clear()
    call.scope.clear()


# `Empty` is the data of a `reset` event.
_CHANGES = Answer(
    "200", "text/event-stream", ChangeFrame | NotificationFrame | CountUpdate | Activity | DraftFrame | Empty
)
_NOTIFICATIONS = Answer(
    "200", "text/event-stream", NotificationFrame | CountUpdate | ConnectionRegistered | Control | Empty
)

routes = [
    DirectRoute(
        "GET",
        "/api/events",
        stream_changes,
        query=("projectUuid", "include", "lastEventId"),
        enveloped=False,
        answers=(_CHANGES,),
    ),
    DirectRoute(
        "GET",
        "/api/events/notifications",
        stream_notifications,
        query=(*_CLIENT_FIELDS, "lastEventId"),
        enveloped=False,
        answers=(_NOTIFICATIONS,),
    ),
]
