"""A command at a terminal, for those that ask questions."""

import asyncio
import os
import pty
import termios
from contextlib import asynccontextmanager, suppress

from tests.support.processes import WAKELINE, environment
from tests.support.waiting import until


class Terminal:
    def __init__(self, descriptor):
        self.descriptor, self.screen = descriptor, b""

    async def sees(self, text):
        def shown():
            with suppress(OSError):
                self.screen += os.read(self.descriptor, 65536)
            return text.encode() in self.screen

        await until(shown, timeout_s=60)

    async def answer(self, question, typed, *, hidden=False):
        await self.sees(question)
        # Turning the echo off discards what was typed before.
        await until(lambda: hidden != bool(termios.tcgetattr(self.descriptor)[3] & termios.ECHO))
        os.write(self.descriptor, f"{typed}\n".encode())


@asynccontextmanager
async def in_terminal(*arguments, program=WAKELINE, **settings):
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    ends = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    process = await asyncio.create_subprocess_exec(
        *program, *arguments, env=environment(**settings), start_new_session=True, **ends
    )
    try:
        yield Terminal(ours)
        assert await process.wait() == 0
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        os.close(ours)
        os.close(theirs)
