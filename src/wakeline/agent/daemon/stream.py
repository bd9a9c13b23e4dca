"""The daemon's notification stream: registers, reads frames, and reconnects."""

import asyncio
import os
import socket
import time
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from datetime import UTC, datetime

import aiohttp
import msgspec

from wakeline.agent.client import Client, GatewayError
from wakeline.agent.retries import retry_waits
from wakeline.common.logs import log
from wakeline.wire.daemon import Camel, ConnectionRegistered, Control

# A stream that ends sooner than this counts as a failure, so the waits between such streams grow.
_STABLE_AFTER_S = 1


class NewNotification(Camel, tag_field="type", tag="new_notification"):
    turn_uuid: str | None = None


Frame = ConnectionRegistered | Control | NewNotification
_decode: Callable[[bytes], Frame] = msgspec.json.Decoder(Frame).decode


class Stream:
    def __init__(self, client: Client, cwd_names: Iterable[str], repositories: Iterable[str], silence_s: float) -> None:
        self._client = client
        self._timeout = aiohttp.ClientTimeout(total=None, sock_connect=10, sock_read=silence_s)
        # The gateway gives a reconnecting daemon the same connection uuid as long as these values are unchanged.
        self._registration = {
            "clientType": "wakeline",
            "host": socket.gethostname(),
            "cwd": os.getcwd(),
            "startedAt": datetime.now(UTC).isoformat(),
            "cwdNames": ",".join(cwd_names) or None,
            "repositories": ",".join(repositories) or None,
        }

    async def follow(self, on_frame: Callable[[Frame], None], on_lost: Callable[[], None]) -> None:
        """Runs until cancelled, or until the gateway refuses the key."""
        waits, last_logged = retry_waits(), None
        while True:
            registered_at = None
            try:
                async with aclosing(self._frames()) as frames:
                    async for frame in frames:
                        if isinstance(frame, ConnectionRegistered):
                            registered_at = time.monotonic()
                        on_frame(frame)
                problem = "The gateway closed the stream"
            except GatewayError as error:
                if error.status == 401 or (error.status in (400, 403) and error.code != "HTTP_ERROR"):
                    raise
                problem = error.message
            on_lost()
            if registered_at is not None and time.monotonic() - registered_at > _STABLE_AFTER_S:
                waits, last_logged = retry_waits(), None
            if problem != last_logged:
                log.warning("reconnecting", reason=problem)
                last_logged = problem
            await asyncio.sleep(next(waits))

    async def _frames(self) -> AsyncGenerator[Frame, None]:
        async with self._client.open(
            "GET",
            "/api/events/notifications",
            params=self._registration,
            headers={"Accept": "text/event-stream"},
            timeout=self._timeout,
        ) as response:
            unfinished = b""
            async for chunk in response.content.iter_any():
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                for line in lines:
                    if not line.startswith(b"data:"):
                        continue
                    try:
                        frame = _decode(line[5:])
                    except msgspec.DecodeError:
                        continue  # A frame for browsers, or from a newer gateway.
                    yield frame
