"""Waits for a condition on the server, checking it whenever the event stream shows activity."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from wakeline.agent.client import Client
from wakeline.cli.admin import AdminOptions
from wakeline.cli.output import say
from wakeline.errors import Refusal

T = TypeVar("T")

_MAX_POLL_INTERVAL_S = 2
# A busy server is polled no more often than this.
_MIN_POLL_INTERVAL_S = 0.05
_RECONNECT_S = 1


async def watch(
    server: AdminOptions, poll: Callable[[Client], Awaitable[T | None]], on_lost: Callable[[], None] = lambda: None
) -> T:
    """Calls `poll` on each stream activity until it returns a value. Reconnects if the server restarts."""
    lost = False
    while True:
        try:
            async with (
                server.connect() as client,
                client.open("GET", "/api/events", params={"include": "activity"}) as stream,
            ):
                lost = False
                while not stream.content.at_eof():
                    if (found := await poll(client)) is not None:
                        return found
                    await asyncio.sleep(_MIN_POLL_INTERVAL_S)
                    with suppress(TimeoutError):
                        await asyncio.wait_for(stream.content.readany(), _MAX_POLL_INTERVAL_S)
        except Refusal as refusal:
            if refusal.status < 500:
                raise
        if not lost:
            on_lost()
            say("The server is away; waiting for it to come back.", err=True)
            lost = True
        await asyncio.sleep(_RECONNECT_S)
