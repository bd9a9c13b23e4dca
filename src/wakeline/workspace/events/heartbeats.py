"""Background jobs for open streams: sending heartbeats, and closing streams whose credential is no longer valid."""

from wakeline.common.clock import millis
from wakeline.store.commits import CONFIG_CHANGED
from wakeline.store.store import Store
from wakeline.workspace.events.hub import Hub
from wakeline.workspace.identity.credentials import still_usable
from wakeline.workspace.identity.users import admin_ids


class Heartbeats:
    name = "heartbeat"

    def __init__(self, store: Store, hub: Hub) -> None:
        self._hub = hub
        self._period = millis(store.settings.heartbeat_s)
        self._due = store.now() + self._period

    async def run_once(self, now: int) -> int:
        if not 0 < self._due - now <= self._period:
            self._due = now + self._period
            self._hub.heartbeat()
        return self._due


class StreamRevoker:
    name = CONFIG_CHANGED

    def __init__(self, store: Store, hub: Hub) -> None:
        self._store = store
        self._hub = hub

    async def run_once(self, now: int) -> None:
        for workspace_id in self._hub.workspace_ids():
            checked = {stream.credential_id for stream in self._hub.streams(workspace_id) if stream.credential_id}
            if checked and (gone := checked - await self._store.read(still_usable, list(checked))):
                for stream in self._hub.streams(workspace_id):
                    if stream.credential_id in gone:
                        stream.end()
            if admins := [stream for stream in self._hub.streams(workspace_id) if stream.admin]:
                remaining = set(await self._store.read(admin_ids, workspace_id))
                for stream in admins:
                    if stream.party_id not in remaining:  # It was opened with a view of every private project.
                        stream.end()
