"""The real CLI in subprocesses."""

import asyncio
import os
import re
import signal
import sys
from contextlib import suppress
from dataclasses import dataclass

from tests.support.waiting import until

WAKELINE = (sys.executable, "-m", "wakeline")


def environment(**settings):
    """`lease_s=2` becomes `WAKELINE_LEASE_S=2`. Names in capitals are taken as they are."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("WAKELINE_")}
    named = {(name if name.isupper() else f"WAKELINE_{name.upper()}"): value for name, value in settings.items()}
    return kept | {name: str(value) for name, value in named.items() if value is not None}


@dataclass
class Finished:
    status: int
    out: str
    err: str


async def cli(*arguments, stdin="", program=None, **settings):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *(program or WAKELINE), *map(str, arguments), stdin=pipe, stdout=pipe, stderr=pipe, env=environment(**settings)
    )
    out, err = await process.communicate(stdin.encode())
    return Finished(process.returncode, out.decode(), err.decode())


class Process:
    """A long-running command whose output goes to a file."""

    def __init__(self, log_path, arguments, settings, program=None):
        self.program = program
        self.log_path = log_path
        self.arguments = [str(argument) for argument in arguments]
        self.settings = settings
        self.process = None
        self._log_start = 0

    @property
    def log(self):
        """Since the latest start."""
        with self.log_path.open("rb") as log:
            log.seek(self._log_start)
            return log.read().decode(errors="replace")

    async def start(self):
        with self.log_path.open("ab") as log:
            self._log_start = log.tell()
            self.process = await asyncio.create_subprocess_exec(
                *(self.program or WAKELINE),
                *self.arguments,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment(**self.settings),
                cwd=self.log_path.parent,
            )
        return self

    async def wait_for(self, pattern):
        def found():
            exited = self.process.returncode is not None
            match = re.search(pattern, self.log)
            assert match or not exited, self.log
            return match

        return await until(found, timeout_s=90)

    def send_signal(self, number):
        with suppress(ProcessLookupError):
            self.process.send_signal(number)

    async def stop(self, number=signal.SIGTERM):
        self.send_signal(number)
        self.send_signal(signal.SIGCONT)
        try:
            return await asyncio.wait_for(self.process.wait(), 60)
        finally:
            self.send_signal(signal.SIGKILL)

    async def kill(self):
        await self.stop(signal.SIGKILL)
