"""Waiting for something to happen in the server."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from wakeline.agent.client import Client
from wakeline.cli.admin import AdminOptions
from wakeline.cli.output import say
from wakeline.errors import Refusal

T = TypeVar("T")

_LONGEST_GAP_S = 2
# A busy server is looked at no more often than this.
_SHORTEST_GAP_S = 0.05
_RECONNECT_S = 1


async def watch(server: AdminOptions, look: Callable[[Client], Awaitable[T | None]]) -> T:
    """Calls `look` whenever the event stream stirs, until it returns something. It outlasts a restart of the server."""
    lost = False
    while True:
        try:
            async with (
                server.connect() as client,
                client.open("GET", "/api/events", params={"include": "activity"}) as stream,
            ):
                lost = False
                while not stream.content.at_eof():
                    if (found := await look(client)) is not None:
                        return found
                    await asyncio.sleep(_SHORTEST_GAP_S)
                    with suppress(TimeoutError):
                        await asyncio.wait_for(stream.content.readany(), _LONGEST_GAP_S)
        except Refusal as refusal:
            if refusal.status < 500:
                raise
        if not lost:
            say("The server is away; waiting for it to come back.", err=True)
            lost = True
        await asyncio.sleep(_RECONNECT_S)
