"""Logs and counts what this instance has committed."""

from collections import Counter

from wakeline.common.logs import BulkLog
from wakeline.store.commits import Commit
from wakeline.store.store import Store


class CommitObserver:
    def __init__(self, store: Store) -> None:
        self.commits = 0
        self.events = 0
        self.notes: Counter[tuple[str, str]] = Counter()
        """How many notes were committed, by name and status."""
        self._log = BulkLog()
        store.listen(self._on_commit)

    def _on_commit(self, commit: Commit) -> None:
        if commit.remote:
            return
        self.commits += 1
        self.events += len(commit.events)
        if commit.notes:
            self.notes.update([(name, fields.get("status", "")) for name, fields in commit.notes])
            self._log.write(commit.notes, commit.workspace_id)
