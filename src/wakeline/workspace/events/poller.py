"""Polls the database for commits made by other instances and by CLI commands."""

from wakeline.common.clock import SECOND, millis
from wakeline.store.commits import Commit
from wakeline.store.schema.identity import workspaces
from wakeline.store.statements import Prepared, select_as
from wakeline.store.store import Store
from wakeline.store.transaction import Counters

_COUNTERS = Prepared(select_as(Counters, workspaces), Counters)


class Poller:
    name = "watch"

    def __init__(self, store: Store) -> None:
        self._store = store
        # With SQLite only an occasional CLI command writes besides the server, so one poll a second is enough.
        self._period = millis(store.settings.poll_s) if store.database.shared else SECOND
        self._event_seqs: dict[str, int] = {}
        self._config_versions: dict[str, int] = {}
        self._due = 0
        store.listen(self._on_commit)

    async def run_once(self, now: int) -> int:
        if 0 < self._due - now <= self._period:
            return self._due
        for found in await self._store.read(lambda reader: reader.all(_COUNTERS)):
            changed = found.config_version > self._config_versions.get(found.id, -1)
            if changed or found.event_seq > self._event_seqs.get(found.id, -1):
                self._store.announce(Commit(found.id, found.event_seq, found.config_version, changed, remote=True))
        self._due = now + self._period
        return self._due

    def _on_commit(self, commit: Commit) -> None:
        workspace_id = commit.workspace_id
        self._event_seqs[workspace_id] = max(commit.event_seq, self._event_seqs.get(workspace_id, 0))
        # Any other commit may carry the version of a remote config change that has not been announced here yet.
        if commit.config_changed:
            self._config_versions[workspace_id] = commit.config_version
