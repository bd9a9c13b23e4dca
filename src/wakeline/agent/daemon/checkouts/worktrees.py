"""Lends each session its worktree, keeps a spare for the next, and removes those whose work is safe elsewhere."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from pathlib import Path
from typing import Any

from wakeline.agent.daemon.checkouts.checkout import Checkout
from wakeline.agent.daemon.checkouts.git import GitFailed
from wakeline.agent.daemon.checkouts.preparation import Preparation
from wakeline.agent.daemon.checkouts.records import SPARE, Record, Records, key_of
from wakeline.agent.daemon.checkouts.repository import Repository
from wakeline.agent.turn import Turn
from wakeline.common.logs import log
from wakeline.wire.workplace import Workplace

IDLE_S = 3600
_CHECK_EVERY_S = 600
_SPARE_IDLE_S = 7 * 86_400
_FORGET_AFTER_S = 90 * 86_400


def checkouts_of(repository: Repository) -> list[Checkout]:
    records = Records(repository.worktree_folder)
    return [Checkout(repository, key, record) for key in records.keys() if (record := records.read(key))]  # noqa: SIM118


class Worktrees:
    def __init__(self, setup: str | None, on_spare: Callable[[Path], None] | None) -> None:
        """`on_spare` is given the directory in which the next new session will work. Without it, there is no spare."""
        self._setup = setup
        self._on_spare = on_spare
        self._chores: set[asyncio.Task[None]] = set()

    @contextlib.asynccontextmanager
    async def lend(self, repository: Repository, within: Path, turn: Turn, workplace: Workplace) -> AsyncIterator[Path]:
        """Yields the directory `within` the session's worktree, and describes the worktree in the turn's prompts."""
        records, key = Records(repository.worktree_folder), key_of(turn.session_id)
        async with records.holding(key):
            is_first_turn = records.read(key) is None
            # A pull request starts from other code than a spare has.
            wants_spare = is_first_turn and self._on_spare is not None and not workplace.head_ref
            if wants_spare:
                _take_spare(records, key)
            record = records.read(key) or Record(name=key, branch=f"wakeline/{key}")
            record.session_id, record.remote = turn.session_id, repository.remote_for(workplace.repository)
            checkout = Checkout(repository, key, record)
            directory = checkout.path / within
            try:
                await Preparation(checkout, turn, workplace).run(directory, self._setup)
                record.used_at = time.time()
                checkout.save()
                if wants_spare:
                    self._start(self._make_spare(repository, within, record.remote))
                yield directory
                record.merged_commit = _merged_commit(turn) or record.merged_commit
            finally:
                record.used_at = record.used_at and time.time()
                checkout.save()
        if _merged_commit(turn):
            self._start(self._clear_away(repository, [key], idle_s=0))

    async def maintain(self, repositories: Callable[[], Iterable[Repository]]) -> None:
        """Runs until cancelled."""
        try:
            while True:
                for repository in repositories():
                    keys = await asyncio.to_thread(Records(repository.worktree_folder).keys)
                    await _logging_failure(self._clear_away(repository, keys, IDLE_S))
                await asyncio.sleep(_CHECK_EVERY_S)
        finally:
            for chore in self._chores:
                chore.cancel()
            await asyncio.gather(*self._chores, return_exceptions=True)

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        self._chores.add(task := asyncio.create_task(_logging_failure(work)))
        task.add_done_callback(self._chores.discard)

    async def _make_spare(self, repository: Repository, within: Path, remote: str | None) -> None:
        records = Records(repository.worktree_folder)
        with records.if_free(SPARE) as is_free:
            if not is_free:
                return
            spare = Checkout(repository, SPARE, records.read(SPARE) or Record(name=secrets.token_hex(6), remote=remote))
            if not spare.exists:
                await spare.create(await repository.default_commit(remote))
            (spare.path / within).mkdir(parents=True, exist_ok=True)
            # After a failure the session that takes the spare runs the command again, and reports what happens.
            if spare.record.stage != "ready" and await spare.set_up(self._setup, spare.path / within):
                return
            spare.record.used_at = time.time()
            spare.save()
        if self._on_spare:
            self._on_spare(spare.path / within)

    async def _clear_away(self, repository: Repository, keys: list[str], idle_s: float) -> None:
        records, fetched = Records(repository.worktree_folder), set()

        def idle(key: str) -> Checkout | None:
            record = records.read(key)
            is_idle = record and time.time() - record.used_at >= (_SPARE_IDLE_S if key == SPARE else idle_s)
            return Checkout(repository, key, record) if record and is_idle else None

        for key in keys:
            if not (checkout := idle(key)):
                continue
            remote = checkout.record.remote or repository.remote_for(None)
            # "Pushed" must be true of the remote as it is now. The fetch precedes the lock, so no turn waits for it.
            if checkout.exists and remote and remote not in fetched:
                await repository.fetch(remote)
                fetched.add(remote)
            with records.if_free(key) as is_free:
                if not (is_free and (checkout := idle(key))):
                    continue
                checkout.record.remote = remote
                if checkout.exists:
                    await _logging_failure(checkout.remove_if_saved())
                elif time.time() - checkout.record.used_at > _FORGET_AFTER_S and not checkout.path.exists():
                    records.delete(key)


def _take_spare(records: Records, key: str) -> None:
    with records.if_free(SPARE) as is_free:
        spare = records.read(SPARE) if is_free else None
        if spare:
            spare.used_at = 0
            records.write(SPARE, spare)
            records.move(SPARE, key)


def _merged_commit(turn: Turn) -> str | None:
    """The head of the pull request whose merge the turn reports."""
    for event in turn.cloud_events:
        match event.get("data"):
            case {"pull_request": {"state": "merged", "head_commit": str(commit)}} if commit.isalnum():
                return commit
    return None


async def _logging_failure(work: Coroutine[Any, Any, object]) -> None:
    try:
        await work
    except (GitFailed, OSError) as error:
        log.warning("could not look after a worktree", error=str(error))
