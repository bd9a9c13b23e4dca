"""What is remembered of each session's worktree. The records are files, so they outlast the daemon."""

import asyncio
import contextlib
import fcntl
import hashlib
import re
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Annotated, Literal

import msgspec

SPARE = "spare"
"""The key of the worktree that waits for the next new session."""

_NAME = r"^[0-9a-f]{12}$"
_LOCK_POLL_S = 0.05


class Record(msgspec.Struct, kw_only=True):
    name: Annotated[str, msgspec.Meta(pattern=_NAME)]
    """The worktree's folder. It stays the same after a removal, since a coding agent resumes only where it began."""
    session_id: str | None = None
    remote: str | None = None
    stage: Literal["absent", "checking_out", "checked_out", "ready", "moved"] = "absent"
    """It is `ready` once the set-up command has run, and `moved` if that must run again where an agent has worked."""
    branch: str | None = None
    """The branch on which the work goes on if the worktree is made again."""
    used_at: float = 0
    set_up_files: dict[str, int] = {}
    """The untracked and ignored paths that the set-up command left, with the time of each one's last change."""
    merged_commit: str | None = None
    """The head of the session's last pull request that was merged."""
    denied_commit: str | None = None
    """A fork's commit that an approver refused."""


def key_of(session_id: str) -> str:
    return hashlib.sha256(session_id.encode()).hexdigest()[:12]


class Records:
    def __init__(self, worktree_folder: Path) -> None:
        self._worktree_folder = worktree_folder
        self._folder = worktree_folder / ".records"

    def keys(self) -> list[str]:
        recorded = {path.stem for path in self._folder.glob("*.json")}
        named = {record.name for key in recorded if (record := self.read(key))}
        unrecorded = {path.name for path in self._worktree_folder.glob("*") if re.match(_NAME, path.name)} - named
        return sorted(recorded | unrecorded)

    def read(self, key: str) -> Record | None:
        with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode(self._path(key).read_bytes(), type=Record)
        # The first release kept no records, and named a worktree by its session's key.
        tree = self._worktree_folder / key
        return (
            Record(name=key, stage="ready", branch=f"wakeline/{key}", used_at=tree.stat().st_mtime)
            if tree.is_dir()
            else None
        )

    def write(self, key: str, record: Record) -> None:
        partial = self._path(key).with_suffix(".partial")
        partial.write_bytes(msgspec.json.encode(record))
        partial.replace(self._path(key))

    def move(self, old_key: str, new_key: str) -> None:
        self._path(old_key).replace(self._path(new_key))

    def delete(self, key: str) -> None:
        for path in (self._path(key), self._path(key).with_suffix(".lock")):
            path.unlink(missing_ok=True)

    @contextlib.contextmanager
    def if_free(self, key: str) -> Iterator[bool]:
        """Takes the worktree's lock unless it is held, perhaps by another daemon. Yields whether it did."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._path(key).with_suffix(".lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                is_free = True
            except BlockingIOError:
                is_free = False
            yield is_free

    @contextlib.asynccontextmanager
    async def holding(self, key: str) -> AsyncIterator[None]:
        while True:
            with self.if_free(key) as is_free:
                if is_free:
                    yield
                    return
            await asyncio.sleep(_LOCK_POLL_S)

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.json"
