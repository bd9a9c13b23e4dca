"""Drafts between two instances on one PostgreSQL."""

import pytest

from tests.server.ops.support import set_up
from tests.support.drafts import ShakyDiscord, shows, write
from tests.support.waiting import until
from tests.support.worker import connect

pytestmark = pytest.mark.postgres_only


@pytest.fixture
async def discord():
    """Asked for before the servers, so that it outlives their connections."""
    async with ShakyDiscord() as fake:
        yield fake


@pytest.mark.parametrize("with_redis", [False, True])
async def test_a_daemon_may_move_between_instances_in_mid_reply(request, discord, start_instance, http, with_redis):
    chosen = {"redis_url": request.getfixturevalue("redis").url} if with_redis else {}
    first, second = await start_instance(**chosen), await start_instance(**chosen)
    admin, agent = await set_up(first, http)
    await admin.bind("discord", "discord", config=discord.config())
    [workspace_id], seen = first.services.adapters._workspaces, []
    async with connect(agent) as worker:
        await discord.say("hello")
        claimed = await worker.claim()
        long = "One " + "字" * 20_000

        async def relayed():
            await write(agent, claimed, long)
            return seen

        await write(agent, claimed, "One")
        await shows(discord, "One")
        with second.services.drafts.subscribe(workspace_id, lambda it: it.raw != "One" and seen.append(it)):
            await until(relayed)
            assert seen[0].text == long
            worker.agent = agent.at(second.url)
            await write(worker.agent, claimed, "One two")
            await shows(discord, "One two")
            await worker.finish(claimed, "One two three")
            await shows(discord, "One two three")
            assert seen[-1].ended
