"""A loopback proxy between a daemon and the gateway that loses what a test tells it to."""

import asyncio
import contextlib
import re

from yarl import URL


class Proxy:
    def __init__(self, url):
        self._target = URL(url)
        self.requests = b""
        """All that daemons have sent."""
        self.answers = b""
        """All that the gateway has sent, whether or not it was passed on."""
        self.rewrite = lambda chunk: chunk
        """Changes what the gateway sends. It must keep the length."""
        self.lose_answer_to = []
        """The connection is cut after the first request that holds each of these, once the gateway has answered."""
        self._frozen = set()
        self._streams = set()
        self._tasks = set()

    def freeze_streams(self):
        """The open streams stay open, and carry nothing more."""
        self._frozen |= self._streams

    def count(self, pattern):
        return len(re.findall(pattern.encode(), self.requests))

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._connect, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    @contextlib.asynccontextmanager
    async def down(self):
        """Cuts every connection and refuses new ones for the length of the block."""
        await self.__aexit__()
        yield
        self._server = await asyncio.start_server(self._connect, "127.0.0.1", URL(self.url).port)

    async def _connect(self, from_daemon, to_daemon):
        self._tasks.add(asyncio.current_task())
        doomed = False

        async def upstream():
            nonlocal doomed
            while chunk := await from_daemon.read(1 << 16):
                self.requests += chunk
                if b"GET /api/events/notifications" in chunk:
                    self._streams.add(to_daemon)
                if self.lose_answer_to and self.lose_answer_to[0] in chunk:
                    doomed = self.lose_answer_to.pop(0)
                to_gateway.write(chunk)
            if to_daemon not in self._frozen:
                to_gateway.close()

        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.closing(to_daemon):
            from_gateway, to_gateway = await asyncio.open_connection(self._target.host, self._target.port)
            self._tasks.add(asyncio.create_task(upstream()))
            with contextlib.closing(to_gateway):
                while (chunk := await from_gateway.read(1 << 16)) and not doomed:
                    self.answers += chunk
                    if to_daemon not in self._frozen:
                        to_daemon.write(self.rewrite(chunk))
