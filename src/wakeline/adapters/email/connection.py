"""Follows the inbox, and stores how far it has been read."""

import time
from datetime import UTC, datetime

import msgspec

from wakeline.adapters.api import Context
from wakeline.adapters.email.imap import Imap
from wakeline.adapters.email.inbound import Inbound

_IDLE_S = 45
_POLL_S = 15
_DAY_S = 24 * 3600
# A pairing code may arrive between the saving of the binding and its first connection.
_FIRST_LOOK_BACK_S = 60


class _Position(msgspec.Struct):
    since: float
    """If the UIDs change, mail that arrived after this time is read again."""
    validity: int | None = None
    next_uid: int = 0


class Connection:
    def __init__(self, context: Context, inbound: Inbound, position: _Position) -> None:
        self._context = context
        self._inbound = inbound
        self._position = position

    @classmethod
    async def resume(cls, context: Context, inbound: Inbound) -> "Connection":
        saved = msgspec.convert(await context.load("position"), _Position | None)
        connection = cls(context, inbound, saved or _Position(time.time() - _FIRST_LOOK_BACK_S))
        if saved is None:
            await connection._save()
        return connection

    async def follow(self, imap: Imap) -> None:
        position = self._position
        if position.validity != imap.validity or position.next_uid > imap.next_uid:
            await self._read_by_date(imap)
        while True:
            for uid in await imap.uids_from(position.next_uid):
                arrived = await imap.arrival(uid)
                await self._take(imap, uid, arrived)
                position.next_uid = uid + 1
                position.since = max(position.since, min(arrived.timestamp(), time.time()) - _DAY_S)
                await self._save()
            await imap.wait_for_mail(idle_s=_IDLE_S, poll_s=_POLL_S)

    async def _read_by_date(self, imap: Imap) -> None:
        """The stored UID means nothing in a mailbox that was made anew. The gateway drops what it has had."""
        position = self._position
        # A search compares only days, in the server's own time zone.
        for uid in await imap.uids_since(datetime.fromtimestamp(position.since - _DAY_S, UTC)):
            if uid < imap.next_uid and (arrived := await imap.arrival(uid)).timestamp() >= position.since:
                await self._take(imap, uid, arrived)
        position.validity, position.next_uid = imap.validity, imap.next_uid
        await self._save()

    async def _take(self, imap: Imap, uid: int, arrived: datetime) -> None:
        if raw := await imap.fetch(uid):
            await self._inbound.ingest(raw, f"{imap.validity}:{uid}", arrived)

    async def _save(self) -> None:
        await self._context.save("position", msgspec.to_builtins(self._position))
