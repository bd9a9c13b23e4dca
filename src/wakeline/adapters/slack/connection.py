"""Receives events by Socket Mode, a WebSocket that Wakeline opens to Slack."""

import asyncio
import logging
from contextlib import suppress

import aiohttp

from wakeline.adapters.api import BadRequest, CredentialsRefused, Fact, Link, messages, open_socket, parse_frame, shaped
from wakeline.adapters.slack.client import Client
from wakeline.adapters.slack.history import History
from wakeline.adapters.slack.inbound import Inbound
from wakeline.adapters.slack.payloads import Callback, Envelope, Interaction

_PING_INTERVAL_S = 20
# Live events wait this long for the catch-up, so that order is kept. Slack allows three seconds to acknowledge one.
_CATCH_UP_HEAD_START_S = 2

log = logging.getLogger(__name__)


class Connection:
    """`client` holds the app-level token."""

    def __init__(self, client: Client, inbound: Inbound, history: History) -> None:
        self._client = client
        self._inbound = inbound
        self._history = history

    async def listen(self, link: Link) -> None:
        since = await self._history.starting_point()
        url = str((await self._client.read("apps.connections.open")).get("url"))
        async with open_socket(self._client.context.http, url, heartbeat=_PING_INTERVAL_S) as socket:
            caught_up = asyncio.Event()
            tasks = [
                asyncio.create_task(self._history.run(since, caught_up)),
                asyncio.create_task(self._receive(socket, link, caught_up)),
            ]
            try:
                done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    task.result()
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)

    async def _receive(self, socket: aiohttp.ClientWebSocketResponse, link: Link, caught_up: asyncio.Event) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_CATCH_UP_HEAD_START_S):
                await caught_up.wait()
        async for frame in messages(socket, link):
            try:
                envelope = shaped(parse_frame(frame), Envelope)
            except BadRequest:
                log.warning("Skipped a Socket Mode frame that cannot be read")
                continue
            if envelope.type == "disconnect":
                if envelope.reason == "link_disabled":
                    raise CredentialsRefused("Socket Mode is turned off in the Slack app's settings; turn it on")
                return
            if facts := await self._facts(envelope):
                await self._client.context.ingest(facts)
            if envelope.envelope_id:
                await socket.send_json({"envelope_id": envelope.envelope_id})

    async def _facts(self, envelope: Envelope) -> list[Fact]:
        try:
            if envelope.type == "events_api":
                return await self._inbound.event_facts(shaped(envelope.payload, Callback))
            if envelope.type == "interactive":
                return await self._inbound.action_facts(shaped(envelope.payload, Interaction))
        except BadRequest as error:
            log.warning("Skipped a Socket Mode event: %s", error)
        return []
