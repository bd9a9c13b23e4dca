"""Each release in releases.txt, as `scripts/test` installs it from the git history. Add a line for every release."""

import sys
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from tests.support.needs import require
from tests.support.processes import Process, cli

FORMATS = dict(line.split() for line in Path(__file__).with_name("releases.txt").read_text().splitlines())


class Release:
    def __init__(self, commit, folder, stack):
        self.format = FORMATS[commit]
        self.python = Path(sys.prefix) / "releases" / commit / "bin" / "python"
        self._program = (self.python, "-m", "wakeline")
        self._folder, self._stack = folder, stack
        require(self.python.exists(), f"The release {commit}")

    async def out(self, *arguments, **settings):
        finished = await cli(*arguments, program=self._program, **settings)
        assert finished.status == 0, finished.err
        return finished.out

    async def spawn(self, *arguments, **settings):
        process = await Process(self._folder / f"old-{arguments[0]}.log", arguments, settings, self._program).start()
        self._stack.push_async_callback(process.stop)
        return process


@pytest.fixture(params=FORMATS)
async def release(request, tmp_path):
    async with AsyncExitStack() as stack:
        yield Release(request.param, tmp_path, stack)
