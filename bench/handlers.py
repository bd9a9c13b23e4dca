"""What the daemon runs in the benchmarks."""

from bench.work import report_start


async def nothing(turn):
    return None


async def report(turn):
    report_start(int(turn.events[-1].text))


async def reply(turn):
    return "Done."


async def receiver(scope, receive, send):
    """An ASGI application that stands in for the far end of `reply_url`."""
    if scope["type"] == "http":
        await receive()
        await send({"type": "http.response.start", "status": 204 if scope["path"] == "/accept" else 401})
        await send({"type": "http.response.body"})
