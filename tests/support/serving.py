"""A loopback server that gives every request to one function."""

import inspect
from contextlib import asynccontextmanager
from types import SimpleNamespace

from aiohttp import web


@asynccontextmanager
async def serving(answer, host="127.0.0.1"):
    """Gives an object with `url` and the `requests` so far. `answer` may be asynchronous."""
    requests = []

    async def handle(request):
        requests.append(request)
        response = answer(request)
        return await response if inspect.isawaitable(response) else response

    runner = web.ServerRunner(web.Server(handle, handler_cancellation=True), shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, 0).start()
        yield SimpleNamespace(url=f"http://{host}:{runner.addresses[0][1]}", requests=requests)
    finally:
        await runner.cleanup()
