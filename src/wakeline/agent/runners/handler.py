"""The runner for an agent that is a Python function."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import inspect
import os
import pkgutil
import sys
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Iterator
from typing import Never, Self

from wakeline.agent.runner import Runner, TurnFailed
from wakeline.agent.runners.pieces import ReplyPieces
from wakeline.agent.turn import Turn
from wakeline.errors import BadRequest

Handler = Callable[[Turn], Awaitable[str | None] | AsyncIterator[str | None] | Iterator[str | None] | str | None]
"""Returns the reply, or None to stay silent. A generator yields the reply in pieces, which are shown as they come."""


class HandlerRunner(Runner):
    """A Python function. An async one runs in the daemon's event loop, any other in a thread."""

    def __init__(self, handler: Handler) -> None:
        try:
            inspect.signature(handler).bind(None)
        except (TypeError, ValueError):
            raise BadRequest("A handler must be a function that takes one argument, the turn") from None
        self._handler = handler
        self._is_async = inspect.iscoroutinefunction(handler) or inspect.isasyncgenfunction(handler)

    @classmethod
    def named(cls, name: str) -> Self:
        """Imports `module:function`, also from the current directory."""
        if ":" not in name:
            raise BadRequest(f"--handler takes module:function, such as my_agent:handle, but got {name!r}")
        module, _, function = name.strip().rpartition(":")
        directory, module = os.path.split(module.removesuffix(".py"))
        # The `wakeline` command moves PYTHONPATH to the end of `sys.path`, but a handler expects it first.
        preferred = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        sys.path[:0] = map(os.path.abspath, [directory, *preferred])
        try:
            handler = pkgutil.resolve_name(f"{module}:{function}")
        except Exception as error:
            raise BadRequest(f"--handler {name} cannot be loaded: {type(error).__name__}: {error}") from None
        return cls(handler)

    async def run(self, turn: Turn) -> str | None:
        reply = self._handler(turn) if self._is_async else await self._in_thread(turn)
        if inspect.isawaitable(reply):
            turn.loop = None
            reply = await reply
        if inspect.isasyncgen(reply):
            turn.loop = None
            return await _collect_async(reply, turn)
        if not isinstance(reply, str | None):
            raise TurnFailed(f"The handler must return a string or None, but returned {type(reply).__name__}")
        return reply

    async def _in_thread(self, turn: Turn) -> object:
        """Runs the handler in a daemon thread.

        With `asyncio.to_thread`, a handler that never returns would use up the pool and keep the process alive.
        """
        outcome: concurrent.futures.Future[object] = concurrent.futures.Future()
        outcome.set_running_or_notify_cancel()
        turn.loop = asyncio.get_running_loop()

        def call() -> None:
            try:
                reply = self._handler(turn)
                outcome.set_result(_collect(reply, turn) if inspect.isgenerator(reply) else reply)
            except StopIteration:  # An asyncio future cannot hold `StopIteration`.
                outcome.set_exception(RuntimeError("The handler raised StopIteration"))
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=contextvars.copy_context().run, args=[call], daemon=True).start()
        return await asyncio.wrap_future(outcome)


async def _collect_async(generator: AsyncGenerator[object, Never], turn: Turn) -> str:
    pieces = ReplyPieces(turn)
    async with contextlib.aclosing(generator):
        async for piece in generator:
            pieces.add(_as_text(piece))
            await asyncio.sleep(0)  # A generator that never waits could otherwise not be stopped.
    return pieces.text


def _collect(generator: Generator[object, Never, object], turn: Turn) -> str:
    pieces = ReplyPieces(turn)
    with contextlib.closing(generator):
        for piece in generator:
            if turn.stopped:
                break
            pieces.add(_as_text(piece))
    return pieces.text


def _as_text(piece: object) -> str:
    """Model SDKs give None for a chunk that has no text."""
    if not isinstance(piece, str | None):
        raise TurnFailed(f"The handler must yield strings, but yielded {type(piece).__name__}")
    return piece or ""
