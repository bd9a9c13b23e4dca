"""Carries drafts between instances over PostgreSQL's NOTIFY, which stores nothing.

It is best effort: each revision has the whole text, so the next one makes up for one that was lost.
"""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from wakeline.common.logs import log
from wakeline.errors import Refusal
from wakeline.pipeline.turns.draft_targets import Target
from wakeline.store.store import Store
from wakeline.workspace.identity.vault import Vault

_CHANNEL = "wakeline_drafts"
_NOTIFY = f"SELECT pg_notify('{_CHANNEL}', piece) FROM unnest(%s::text[]) AS piece"
# PostgreSQL refuses a payload of 8,000 bytes.
_PIECE_LENGTH = 7900
_REST_S = 0.1
_RETRY_S = 1


class Revision(msgspec.Struct, array_like=True):
    target: Target
    sequence: int
    text: str
    ended: bool = False


_decoder = msgspec.msgpack.Decoder(list[Revision])


class Relay:
    """An instance greets the others when it connects, and one that has never heard of another sends nothing."""

    def __init__(self, store: Store, vault: Vault, receive: Callable[[Revision], None]) -> None:
        self._database = store.database
        self._vault = vault
        self._receive = receive
        self._instance = secrets.token_hex(8)
        self._has_peers = False
        self._waiting: dict[str, Revision] = {}
        self._wanted = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []

    def start(self) -> None:
        if self._database.shared and not self._tasks:
            self._tasks = [asyncio.create_task(self._keep_running(work)) for work in (self._listen, self._send)]

    def publish(self, revision: Revision) -> None:
        if self._has_peers:
            self._waiting[revision.target.turn_id] = revision
            self._wanted.set()

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _keep_running(self, work: Callable[[], Any]) -> None:
        while True:
            try:
                await work()
            except Exception as error:
                log.debug("drafts cannot reach other instances", cause=type(error).__name__)
            await asyncio.sleep(_RETRY_S)

    async def _connect(self) -> Any:
        from psycopg import AsyncConnection

        engine = self._database.engine
        _, arguments = engine.dialect.create_connect_args(engine.url)
        options = {"connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": 20_000, **arguments}
        return await AsyncConnection.connect(**options, autocommit=True)

    async def _listen(self) -> None:
        async with await self._connect() as connection:
            await connection.execute(f"LISTEN {_CHANNEL}")
            await connection.execute(_NOTIFY, [[f"{self._instance} hello "]])
            # The pieces of one message are sent in one transaction, so they arrive together and in order.
            pieces: list[str] = []
            async for notification in connection.notifies():
                sender, place, piece = notification.payload.split(" ")
                if sender == self._instance:
                    continue
                self._has_peers = True
                if place == "hello":
                    self._wanted.set()
                    continue
                pieces.append(piece)
                if place == "last":
                    sealed, pieces = "".join(pieces), []
                    with suppress(Refusal, ValueError):
                        for revision in _decoder.decode(self._vault.unseal(sealed)):
                            self._receive(revision)

    async def _send(self) -> None:
        await self._wanted.wait()
        async with await self._connect() as connection:
            while await self._wanted.wait():
                self._wanted.clear()
                revisions, self._waiting = list(self._waiting.values()), {}
                # Encrypted, so that users' text cannot reach the database's statement log.
                sealed = self._vault.seal(msgspec.msgpack.encode(revisions))
                starts = range(0, len(sealed), _PIECE_LENGTH)
                pieces = [
                    f"{self._instance} {'last' if at == starts[-1] else at} {sealed[at : at + _PIECE_LENGTH]}"
                    for at in starts
                ]
                await connection.execute(_NOTIFY, [pieces])
                await asyncio.sleep(_REST_S)
