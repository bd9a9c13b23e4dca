"""Notices what other instances have committed, by asking the database."""

from wakeline.clock import millis
from wakeline.store.commits import Commit
from wakeline.store.schema.identity import workspaces
from wakeline.store.statements import Prepared, select_as
from wakeline.store.store import Store
from wakeline.store.transaction import Counters

_COUNTERS = Prepared(select_as(Counters, workspaces), Counters)


class Watcher:
    bell = "watch"

    def __init__(self, store: Store) -> None:
        self._store = store
        self._heard: dict[str, tuple[int, int]] = {}

    async def run_once(self, now: int) -> int:
        for counters in await self._store.read(lambda reader: reader.all(_COUNTERS)):
            event_seq, config_version = self._heard.get(counters.id, (-1, -1))
            if (counters.event_seq, counters.config_version) != (event_seq, config_version):
                self._heard[counters.id] = counters.event_seq, counters.config_version
                changed = counters.config_version != config_version
                self._store.announce(
                    Commit(counters.id, counters.event_seq, counters.config_version, changed, remote=True)
                )
        return now + millis(self._store.settings.poll_s)
