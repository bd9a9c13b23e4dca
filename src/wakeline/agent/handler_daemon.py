"""`serve`: runs a daemon for a Python handler inside the caller's own program."""

import asyncio
import os

from wakeline.agent.daemon.core import Daemon
from wakeline.agent.daemon.settings import DEFAULT_URL, Settings
from wakeline.agent.runners.handler import Handler, HandlerRunner
from wakeline.errors import BadRequest


async def serve(
    handler: Handler,
    *,
    url: str | None = None,
    key: str | None = None,
    settings: Settings | None = None,
    stop: asyncio.Event | None = None,
) -> None:
    """Runs the agent's turns in the current event loop, until `stop` is set or the task is cancelled.

    `url` and `key` default to WAKELINE_URL and WAKELINE_API_KEY. Raises `Unauthorized` if the key is refused.
    """
    key = key or os.environ.get("WAKELINE_API_KEY")
    if not key:
        raise BadRequest("Give the agent's key as key=, or in WAKELINE_API_KEY")
    url = url or os.environ.get("WAKELINE_URL") or DEFAULT_URL
    await Daemon(url, key, HandlerRunner(handler), settings or Settings()).run(stop or asyncio.Event())
