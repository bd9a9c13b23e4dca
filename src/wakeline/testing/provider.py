"""The base class of a fake provider on loopback, which the conformance suite drives."""

import asyncio
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import aiohttp
from aiohttp import web

from wakeline.testing.visibility import Sample

Fault = Literal["rate_limit", "permanent", "bad_credentials", "reset_after_accept"]


@dataclass
class Delivered:
    """A message from the agent, as the provider's users would see it."""

    id: str
    channel_id: str
    text: str
    thread_id: str | None = None


class FakeProvider(ABC):
    """Serves the provider's API at `url` inside `async with`, and plays its users."""

    adapter_id: ClassVar[str]
    transports: ClassVar[tuple[str, ...]]
    """How events can reach the adapter. `webhook` means its door; any other name means a long connection."""
    invisible: ClassVar[frozenset[str]] = frozenset()
    """The keys in `samples` whose strings no person sees, such as ids and type names."""
    names_its_wait: ClassVar[bool] = True
    """Whether the provider's rate limit says how long to wait."""
    redelivers: ClassVar[bool] = True
    """Whether an event that a long connection did not acknowledge can be had again."""

    url: str
    http: aiohttp.ClientSession

    def __init__(self, transport: str | None = None) -> None:
        self.transport = transport or self.transports[0]
        self.delivered: list[Delivered] = []
        self.faults: deque[Fault] = deque()
        """Faults to inject. Each call that would create a message takes the first, and fails as the provider would."""
        self.retry_after_s = 1
        self.webhook_urls: dict[str, str] = {}
        """The adapter's webhook URLs by kind, filled in by whoever sets up the binding."""
        self._changed = asyncio.Condition()

    @abstractmethod
    def routes(self) -> list[web.RouteDef]: ...

    @abstractmethod
    def config(self) -> dict[str, Any]:
        """An adapter config for this fake and its transport."""

    @abstractmethod
    async def say(self, text: str) -> Callable[[], Awaitable[None]]:
        """A person addresses the agent, and the provider delivers that. Returns a function that delivers it again."""

    @abstractmethod
    async def forge(self, text: str) -> int:
        """Posts a message to the webhook with a wrong signature, and returns the HTTP status."""

    def samples(self) -> Sequence[Sample]:
        """One message of each type that the provider has. The suite checks that all they show reaches the prompt."""
        return ()

    async def deliver_sample(self, sample: Sample) -> None:
        """Delivers the sample's payload, and serves what the adapter then asks for."""
        raise NotImplementedError("A fake that has `samples` needs `deliver_sample`")

    def as_seen(self, text: str) -> str:
        """A payload's string without the markup that has words of its own, such as the id in a mention."""
        return text

    async def accept(self, message: Delivered) -> None:
        async with self._changed:
            self.delivered.append(message)
            self._changed.notify_all()

    async def wait_for_delivered(self, count: int, timeout_s: float = 30) -> list[Delivered]:
        async with asyncio.timeout(timeout_s), self._changed:
            await self._changed.wait_for(lambda: len(self.delivered) >= count)
        return self.delivered

    def next_fault(self) -> Fault | None:
        return self.faults.popleft() if self.faults else None

    @staticmethod
    def reset(request: web.Request) -> web.Response:
        """Drops the connection instead of answering."""
        if request.transport:
            request.transport.abort()
        return web.Response()

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=64 << 20)
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.http = aiohttp.ClientSession()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.http.close()
        await self._runner.cleanup()
