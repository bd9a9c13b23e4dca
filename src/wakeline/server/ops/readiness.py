"""The readiness check: whether this instance can read and write its database. It answers even if that hangs."""

import asyncio
import secrets
import time
from collections.abc import Awaitable
from typing import TypeVar

from sqlalchemy import delete, literal, select

from wakeline.errors import Unavailable
from wakeline.store.schema.identity import installation
from wakeline.store.store import Store
from wakeline.store.transaction import Tx
from wakeline.workspace.identity.workspaces import NO_WORKSPACE

T = TypeVar("T")

_PROBE_TIMEOUT_S = 4
# The route needs no key, so trial writes are rate-limited: callers must not control how often the disk syncs.
_TRIAL_INTERVAL_S = 1
# After a write outage the trial row is this large, since a full disk may still have room for a short one.
_RECOVERY_BYTES = 1 << 20


async def with_probe_timeout(reading: Awaitable[T]) -> T:
    try:
        return await asyncio.wait_for(reading, _PROBE_TIMEOUT_S)
    except TimeoutError:
        raise Unavailable(f"The database did not answer within {_PROBE_TIMEOUT_S} s") from None


class Readiness:
    def __init__(self, store: Store) -> None:
        self._store = store
        # Each instance has its own row, since a frozen instance could keep a shared one locked and stall the others.
        self._row_name = f"readiness_trial:{secrets.token_hex(8)}"
        self._trial: asyncio.Task[Unavailable | None] | None = None
        self._tried_at = 0.0
        self._outages_recovered = 0

    async def check(self) -> None:
        """Raises `Unavailable` unless the database can be both read and written."""
        await with_probe_timeout(self._store.read(lambda reader: reader.scalar(select(literal(1)))))
        if self._trial is None or self._is_outdated(self._trial):
            self._trial = asyncio.create_task(self._try_writing())
        if failure := await with_probe_timeout(asyncio.shield(self._trial)):
            raise Unavailable(f"Writes fail. {failure.message}")

    def _is_outdated(self, trial: asyncio.Task[Unavailable | None]) -> bool:
        if not trial.done():
            return False
        if time.monotonic() - self._tried_at >= _TRIAL_INTERVAL_S:
            return True
        return trial.result() is None and self._store.write_outages > self._outages_recovered

    async def _try_writing(self) -> Unavailable | None:
        outages = self._store.write_outages
        try:
            size = _RECOVERY_BYTES if outages > self._outages_recovered else 8
            await self._store.write(NO_WORKSPACE, _write_trial_row, self._row_name, secrets.token_urlsafe(size))
            await self._store.write(
                NO_WORKSPACE, Tx.run, delete(installation).where(installation.c.name == self._row_name)
            )
        except Unavailable as failure:
            return failure
        finally:
            self._tried_at = time.monotonic()
        self._outages_recovered = outages
        return None


def _write_trial_row(tx: Tx, name: str, value: str) -> None:
    tx.upsert(installation, [{"name": name, "value": value}])
