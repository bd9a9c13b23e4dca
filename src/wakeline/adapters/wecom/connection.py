"""Holds the one connection that WeCom allows a bot."""

import asyncio
import hashlib
import time
from contextlib import suppress
from functools import partial

from wakeline.adapters.api import (
    BadRequest,
    Context,
    CredentialsRefused,
    Link,
    ProviderError,
    Retryable,
    msg,
    open_socket,
    stored_patiently,
)
from wakeline.adapters.wecom.client import Client, subscribed
from wakeline.adapters.wecom.config import WeComConfig
from wakeline.adapters.wecom.inbound import Inbound, is_eviction

_PING_EVERY_S = 30
_YIELD_S = 300
_ACCEPTED_KEY = "accepted_credentials"


class _NoLink:
    def alive(self) -> None:
        """A check has no watchdog."""


class Connection:
    def __init__(self, config: WeComConfig, context: Context, inbound: Inbound) -> None:
        self._config = config
        self._context = context
        self._inbound = inbound
        self._client: Client | None = None
        self._evicted_at = float("-inf")
        credentials = f"{config.socket_url} {config.bot_id} {config.secret.get_secret_value()}"
        self._digest = hashlib.sha256(credentials.encode(errors="replace")).hexdigest()

    def client(self) -> Client:
        if self._client is None or not self._client.is_open:
            raise Retryable("The connection to WeCom is down")
        return self._client

    async def check(self) -> None:
        """Subscribing would evict the listener, on any instance. So credentials that it has used are not tried."""
        if await self._context.load_secret(_ACCEPTED_KEY) == self._digest:
            async with open_socket(self._context.http, self._config.socket_url):
                return
        async with subscribed(self._context.http, self._config, _NoLink()):
            return

    async def listen(self, link: Link) -> None:
        try:
            async with subscribed(self._context.http, self._config, link) as client:
                self._client = client
                pinging = asyncio.create_task(_ping(client))
                try:
                    await stored_patiently(partial(self._context.save_secret, _ACCEPTED_KEY, self._digest))
                    await self._take_callbacks(client)
                finally:
                    pinging.cancel()
        except CredentialsRefused:
            await self._context.save_secret(_ACCEPTED_KEY, None)
            raise

    async def _take_callbacks(self, client: Client) -> None:
        while frame := await client.next_callback():
            if is_eviction(frame):
                raise self._eviction()
            change = None
            with suppress(BadRequest):
                change = await stored_patiently(partial(self._inbound.ingest, frame))
            if change:
                with suppress(ProviderError):  # The answer is stored, even if its card cannot show it.
                    await client.request("aibot_respond_update_msg", change, answering=frame.headers.req_id)

    def _eviction(self) -> Retryable:
        """One eviction may be a check's. A second means a rival, and taking turns with it would only split messages."""
        before, self._evicted_at = self._evicted_at, time.monotonic()
        cause = msg("Another program has connected as this bot, and WeCom allows only one")
        return Retryable(cause, after_s=_YIELD_S if self._evicted_at - before < 2 * _YIELD_S else None)


async def _ping(client: Client) -> None:
    while True:
        await asyncio.sleep(_PING_EVERY_S)
        with suppress(ProviderError):  # A request that finds the connection dead closes it.
            await client.request("ping")
