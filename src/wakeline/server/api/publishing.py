"""An application's own change events. They arrive in bursts, so the route skips the framework."""

import msgspec

from wakeline.server.api import auth
from wakeline.server.api.direct import Call, DirectRoute
from wakeline.wire import json
from wakeline.workspace.board.events import Change, ChangeFrame, publish

_CHANGE = msgspec.json.Decoder(Change)


async def publish_event(call: Call[ChangeFrame]) -> None:
    """Publishes an application's own change to the workspace's streams. It needs an admin's key."""
    caller = auth.require_admin(await call.caller())
    change = json.decode(await call.body(), _CHANGE)
    await call.ok(await call.services.store.write_batched(caller.workspace_id, publish, change))


routes = [DirectRoute("POST", "/api/events", publish_event, body=Change)]
