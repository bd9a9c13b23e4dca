"""A stand-in for the gateway, for testing an adapter alone."""

import asyncio
import socket
from collections.abc import Sequence
from typing import Any

import aiohttp
import msgspec

from wakeline.adapters.api import Deferred, EntryRef, File, Permanent
from wakeline.common.tcp import open_tcp
from wakeline.wire import json
from wakeline.wire.facts import Fact, Outcome


class MemoryContext:
    """Implements `Context` and `Link`, and keeps what the adapter hands over."""

    def __init__(self, http: aiohttp.ClientSession, door_url: str = "http://127.0.0.1:9/door") -> None:
        self.http = http
        self.door_url = door_url
        self.facts: list[Fact] = []
        self.deferred: list[Deferred] = []
        self.state: dict[str, Any] = {}
        self.secrets: dict[tuple[str, EntryRef | None], Any] = {}
        self.failures: list[tuple[EntryRef, Permanent]] = []
        self.files: dict[str, File] = {}
        self.expression_errors: list[str] = []
        self.stopped_drafts: list[tuple[str, str | None]] = []
        self.rechecks: list[tuple[str, list[str]]] = []
        self.signs_of_life = 0
        self.ingest_error: Exception | None = None
        """While set, `ingest` raises it, as the gateway does when its database is down."""
        self._arrived = asyncio.Condition()

    async def connect(self, host: str, port: int) -> socket.socket:
        return await open_tcp(host, port)

    def webhook_url(self, kind: str) -> str:
        return f"{self.door_url}/{kind}"

    async def ingest(self, facts: Sequence[Fact]) -> list[Outcome]:
        if self.ingest_error:
            raise self.ingest_error
        async with self._arrived:
            self.facts += [msgspec.json.decode(json.encode(fact), type=Fact) for fact in facts]
            self._arrived.notify_all()
        return [Outcome("accepted") for _ in facts]

    async def defer(self, events: Sequence[Deferred]) -> None:
        if self.ingest_error:
            raise self.ingest_error
        self.deferred += [Deferred(event.channel_id, json.parse(json.encode(event.payload))) for event in events]

    async def recheck_pull_requests(self, repository: str, refs: Sequence[str]) -> bool:
        self.rechecks.append((repository, list(refs)))
        return False

    async def load(self, key: str) -> Any:
        return self.state.get(key)

    async def save(self, key: str, value: Any) -> None:
        self.state[key] = json.parse(json.encode(value))

    async def load_secret(self, key: str, *, of: EntryRef | None = None) -> Any:
        return self.secrets.get((key, of))

    async def save_secret(self, key: str, value: Any, *, of: EntryRef | None = None) -> None:
        self.secrets[key, of] = json.parse(json.encode(value))

    async def report_failure(self, sent: EntryRef, error: Permanent) -> None:
        if self.ingest_error:
            raise self.ingest_error
        self.failures.append((sent, error))

    async def stop_draft(self, channel_id: str, thread_id: str | None = None) -> None:
        self.stopped_drafts.append((channel_id, thread_id))

    async def file(self, file_id: str) -> File | None:
        return self.files.get(file_id)

    async def report_expression_error(self, error: str) -> None:
        self.expression_errors.append(error)

    def alive(self) -> None:
        self.signs_of_life += 1

    async def wait_for_facts(self, count: int, timeout_s: float = 20) -> list[Fact]:
        async with asyncio.timeout(timeout_s), self._arrived:
            await self._arrived.wait_for(lambda: len(self.facts) >= count)
        return self.facts
