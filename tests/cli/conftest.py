import json

import pytest

from tests.support.processes import cli


class Commands:
    """The real CLI, beside the test's data folder."""

    def __init__(self, data):
        self.data = data

    async def run(self, *arguments, **settings):
        return await cli(*arguments, **{"data": self.data} | settings)

    async def out(self, *arguments, **settings):
        finished = await self.run(*arguments, **settings)
        assert finished.status == 0, finished.err
        return finished.out

    async def json(self, *arguments, **settings):
        return json.loads(await self.out(*arguments, "--json", **settings))

    async def refusal(self, *arguments, **settings):
        finished = await self.run(*arguments, **settings)
        assert finished.status == 1, finished
        assert "Traceback" not in finished.err
        return finished.err


@pytest.fixture
def wakeline(options):
    return Commands(options["data"])


@pytest.fixture
def up(spawn, options):
    """Starts `wakeline up`. The process has `url` and the sign-in `link`."""

    async def start(*arguments, **settings):
        process = await spawn("up", *arguments, **options | settings)
        process.url, process.link = (await process.wait_for(r"(?s)listening on (\S+).*link:\s+(\S+)")).groups()
        return process

    return start
