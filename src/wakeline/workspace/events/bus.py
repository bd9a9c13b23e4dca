"""Announces commits to other instances over Redis pub/sub. It is best effort: `poller` finds whatever is lost."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import msgspec
from sqlalchemy import select

from wakeline.common.logs import log
from wakeline.errors import BadRequest, Refusal
from wakeline.store.commits import Commit
from wakeline.store.schema.identity import installation
from wakeline.store.store import Store
from wakeline.store.transaction import Tx
from wakeline.workspace.identity.vault import Vault
from wakeline.workspace.identity.workspaces import NO_WORKSPACE

INSTALLATION_ID = "id"
"""The `installation` row with a random id for the Redis channel. It separates databases that share a secret key."""

# Beyond this size a message carries only the sequence number, and other instances read the events from the log.
MAX_WAITING_BYTES = 1 << 20
_PATIENCE_S = 3
_RETRY_S = 0.5


class _Message(msgspec.Struct, array_like=True):
    sender: str
    commits: list[Commit]


_decoder = msgspec.msgpack.Decoder(_Message)


class Bus:
    """Publishes and receives commits.

    Messages are encrypted with the secret key, so Redis cannot read or forge them.
    """

    def __init__(self, store: Store, vault: Vault, redis: Any, channel: str) -> None:
        self.connected = False
        self.waiting_bytes = 0
        self._store = store
        self._vault = vault
        self._redis = redis
        self._channel = channel
        self._instance = secrets.token_hex(8)
        self._waiting: dict[str, Commit] = {}
        self._any_waiting = asyncio.Event()
        store.listen(self._on_commit)

    async def publish(self) -> None:
        while await self._any_waiting.wait():
            self._any_waiting.clear()
            message = _Message(self._instance, list(self._waiting.values()))
            self._waiting, self.waiting_bytes = {}, 0
            try:
                async with asyncio.timeout(_PATIENCE_S):
                    await self._redis.publish(self._channel, self._vault.seal(msgspec.msgpack.encode(message)))
            except Exception:
                await asyncio.sleep(_RETRY_S)

    async def subscribe(self) -> None:
        reported = False
        while True:
            try:
                async with self._redis.pubsub() as subscription:
                    await self._receive(subscription)
            except Exception as error:
                if self.connected or not reported:
                    # Only the error's type is logged, because its text may quote the URL and its password.
                    log.warning("Redis is unavailable; events come from the database", cause=type(error).__name__)
                self.connected, reported = False, True
            await asyncio.sleep(_RETRY_S)

    async def _receive(self, subscription: Any) -> None:
        async with asyncio.timeout(_PATIENCE_S):
            await subscription.subscribe(self._channel)
        pinged = False
        while True:
            message = await subscription.get_message(timeout=_PATIENCE_S)
            if message is None:
                if pinged:
                    raise TimeoutError
                await subscription.ping()
            elif message["type"] == "message":
                self._pass_on(message["data"])
            elif message["type"] == "subscribe":
                self.connected = True
                log.info("connected to Redis")
            pinged = message is None

    def _pass_on(self, sealed: bytes) -> None:
        with suppress(Refusal, ValueError):
            message = _decoder.decode(self._vault.unseal(sealed.decode()))
            if message.sender != self._instance:
                for commit in message.commits:
                    self._store.announce(commit)

    def _on_commit(self, commit: Commit) -> None:
        """Job wake-ups are not published: this instance runs the job, and the other instances' jobs poll."""
        if commit.remote or not (commit.events or commit.config_changed):
            return
        waiting = self._waiting.setdefault(commit.workspace_id, Commit(commit.workspace_id, remote=True))
        waiting.event_seq, waiting.config_version = commit.event_seq, commit.config_version
        waiting.config_changed |= commit.config_changed
        size = sum(len(event.data) for event in commit.events)
        if self.waiting_bytes + size <= MAX_WAITING_BYTES:
            self.waiting_bytes += size
            waiting.events += commit.events
        self._any_waiting.set()


@asynccontextmanager
async def open_bus(store: Store, vault: Vault) -> AsyncIterator[Bus | None]:
    """Runs the bus, or yields None if no Redis URL is set. Redis need not be up yet."""
    url = store.settings.redis_url
    if url is None:
        yield None
        return
    redis = _client(url.get_secret_value().strip())
    channel = "wakeline:" + await store.write(NO_WORKSPACE, _installation_id)
    bus = Bus(store, vault, redis, channel)
    tasks = {asyncio.create_task(bus.publish()), asyncio.create_task(bus.subscribe())}
    try:
        yield bus
    finally:
        # The tasks are cancelled repeatedly, because the Redis client's timeouts can swallow a cancellation.
        while tasks:
            for task in tasks:
                task.cancel()
            _, tasks = await asyncio.wait(tasks, timeout=_RETRY_S)
        with suppress(Exception):
            await redis.aclose()


def _client(url: str) -> Any:
    try:
        from redis.asyncio import Redis
        from redis.asyncio.retry import Retry
        from redis.backoff import NoBackoff
    except ImportError:
        raise BadRequest("Redis needs the `redis` extra: pip install '.[redis]'") from None
    try:
        return Redis.from_url(
            url, socket_connect_timeout=_PATIENCE_S, socket_timeout=_PATIENCE_S, retry=Retry(NoBackoff(), 0), protocol=2
        )
    except ValueError:
        raise BadRequest("--redis-url must look like redis://:PASSWORD@HOST:6379") from None


def _installation_id(tx: Tx) -> str:
    tx.insert_new(installation, [{"name": INSTALLATION_ID, "value": secrets.token_hex(16)}])
    return str(tx.scalar(select(installation.c.value).where(installation.c.name == INSTALLATION_ID)))
