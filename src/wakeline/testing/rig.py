"""A test harness that wires an adapter to its fake provider and to an in-memory gateway."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime
from importlib.metadata import entry_points
from typing import Any

import aiohttp
from aiohttp import web

from wakeline.adapters.api import Adapter, DoorRequest, Draft, Fact, Handler, Operation, Outcome, Send
from wakeline.errors import Refusal
from wakeline.testing.context import MemoryContext
from wakeline.testing.provider import FakeProvider

_TIMEOUT_S = 30
_RECONNECT_PAUSE_S = 0.05


def installed(group: str, name: str) -> Any:
    """The class that the gateway would load for `name`, or None."""
    found = entry_points(group=f"wakeline.signals_gateway.{group}", name=name)
    return next((entry.load() for entry in found), None)


class _CountingContext(MemoryContext):
    refused_ingests = 0

    async def ingest(self, facts: Sequence[Fact]) -> list[Outcome]:
        if self.ingest_error and facts:
            self.refused_ingests += 1
        return await super().ingest(facts)


class Rig:
    """Serves the adapter's door on loopback, and runs `maintain` and `listen`. Made by `open_rig`."""

    def __init__(self, fake: FakeProvider, http: aiohttp.ClientSession) -> None:
        self.fake = fake
        self.context = _CountingContext(http)
        self.errors: list[Exception] = []
        """What `listen` raised, and what the handler raised other than a refusal."""
        self._adapter_class: type[Adapter[Any]] = installed("adapter", fake.adapter_id)
        if self._adapter_class is None:
            raise LookupError(f"No installed package has an adapter entry point named {fake.adapter_id!r}")
        handler_class = installed("webhook_handler", fake.adapter_id)
        self.handler: Handler[Any] | None = handler_class() if handler_class else None
        self.adapter = self.make_adapter()
        self._listening: asyncio.Task[None] | None = None

    def make_adapter(self, **config: Any) -> Adapter[Any]:
        values = {**self.fake.config(), **config}
        return self._adapter_class(self._adapter_class.config_model.model_validate(values), self.context)

    async def start(self, **config: Any) -> None:
        """Starts a new adapter, which knows only what the last one saved."""
        await self.stop()
        self.adapter = self.make_adapter(**config)
        await self.adapter.maintain()
        if self.adapter.listens:
            self._listening = asyncio.create_task(self._listen())

    async def stop(self) -> None:
        if self._listening:
            self._listening.cancel()
            await asyncio.wait([self._listening])
            self._listening = None

    async def until(self, condition: Callable[[], object], what: str) -> None:
        deadline = asyncio.get_running_loop().time() + _TIMEOUT_S
        while not condition():
            if asyncio.get_running_loop().time() > deadline:
                raise AssertionError(f"Waited in vain for {what}. Last errors: {self.errors[-3:]}")
            await asyncio.sleep(0.01)

    async def resolve_deferred(self) -> None:
        """Ingests the deferred events in order. One that raises stays deferred."""
        while self.context.deferred:
            await self.context.ingest(await self.adapter.resolve(self.context.deferred[0].payload))
            del self.context.deferred[0]

    def heard(self, text: str) -> list[Fact]:
        return [fact for fact in self.context.facts if text in fact.entry.text and not fact.entry.own]

    async def hear(self, text: str, copies: int = 1) -> Fact:
        await self.until(lambda: len(self.heard(text)) >= copies, f"{copies} of {text!r} to be ingested")
        return self.heard(text)[copies - 1]

    async def converse(self, text: str = "Are you there") -> Fact:
        await self.fake.say(text)
        return await self.hear(text)

    def answer(self, fact: Fact, operation: Operation | None = None, **fields: Any) -> Send:
        """The `Send` that the outbox would make to reply to `fact`."""
        quotes = fact.channel.reply_mode == "entry"
        own_thread = fact.entry.id if quotes and fact.channel.kind == "im_group" else None
        operation = operation or ("reply" if quotes else "post")
        usual: dict[str, Any] = {
            "key": secrets.token_hex(12),
            "queued_at": datetime.now(UTC),
            "channel_id": fact.channel.id,
            "route": fact.channel.route or {},
            "thread_id": fact.entry.thread_id or own_thread,
            "reply_to_entry_id": fact.entry.id if operation == "reply" else None,
        }
        return Send(operation=operation, **(usual | fields))

    def draft(self, fact: Fact) -> Draft:
        """The `Draft` with which the gateway would start to answer `fact`."""
        send = self.answer(fact)
        return Draft(
            key=send.key,
            started_at=send.queued_at,
            channel_id=send.channel_id,
            route=send.route,
            thread_id=send.thread_id,
            reply_to_entry_id=send.reply_to_entry_id,
            direct=fact.channel.kind == "im_dm",
            recipient_id=fact.entry.author.id if fact.entry.author else None,
            shown="",
        )

    async def _listen(self) -> None:
        while True:
            try:
                await self.adapter.listen(self.context)
            except Exception as error:
                self.errors.append(error)
            await asyncio.sleep(_RECONNECT_PAUSE_S)

    async def serve_door(self, request: web.Request) -> web.Response:
        kind = request.match_info["kind"]
        if self.handler is None or kind not in self.handler.kinds:
            return web.Response(status=404)
        headers = {name.lower(): value for name, value in request.headers.items()}
        door_request = DoorRequest(kind=kind, headers=headers, query=dict(request.query), body=await request.read())
        try:
            answer = self.handler.handle if request.method == "POST" else self.handler.handshake
            response = await answer(self.adapter, door_request)
        except Refusal as refusal:
            return web.Response(status=refusal.status, text=refusal.message)
        except Exception as error:
            self.errors.append(error)
            return web.Response(status=500)
        return web.Response(status=response.status, body=response.body, headers={"Content-Type": response.content_type})


@asynccontextmanager
async def open_rig(fake: FakeProvider) -> AsyncIterator[Rig]:
    """Starts the fake, and the installed adapter that it names."""
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(fake)
        http = await stack.enter_async_context(aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()))
        rig = Rig(fake, http)
        app = web.Application(client_max_size=32 << 20)
        app.add_routes([web.post("/door/{kind}", rig.serve_door), web.get("/door/{kind}", rig.serve_door)])
        runner = web.AppRunner(app, shutdown_timeout=0.1)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        rig.context.door_url = f"http://127.0.0.1:{runner.addresses[0][1]}/door"
        fake.webhook_urls.update({kind: rig.context.webhook_url(kind) for kind in getattr(rig.handler, "kinds", ())})
        stack.push_async_callback(rig.stop)
        await rig.start()
        yield rig
