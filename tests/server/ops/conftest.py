from contextlib import AsyncExitStack

import pytest

from tests.support.needs import require
from tests.support.redis import Redis, find_program
from wakeline.common.settings import Settings
from wakeline.server.lifecycle import run_server


@pytest.fixture
def redis():
    require(find_program(), "Redis")
    with Redis() as running:
        yield running


@pytest.fixture
async def start_instance(options):
    """Starts one more server in this process, which shares only the database and Redis with the others."""
    async with AsyncExitStack() as stack:

        async def start(**settings):
            return await stack.enter_async_context(run_server(Settings(**options | settings)))

        yield start
