"""Fills an installation through the real ingress, without HTTP, which would take several times as long."""

import asyncio
import json
import random

from bench import measures, work
from wakeline.server.opening import open_store
from wakeline.settings import Settings
from wakeline.signals.ingress import ingest
from wakeline.signals.offers import Offer, read_fact

_BATCH = 5_000


def fill(installation, entries, pending):
    """Returns the key of the agent `backlog`, which has all the entries, and a turn for `pending` of them."""
    with installation.serve() as server:
        agent = server.add_agent(uid="backlog", settle_ms=0)

    def offer(number):
        fact = work.fact(random.randrange(measures.CHANNELS), addressed=number % (entries // pending) == 0)
        # A bot's message is not owed a notice when no daemon is online.
        fact["entry"]["author"]["bot"] = True
        return Offer(read_fact(json.dumps(fact).encode()), agent.binding["config_ref"], agent.binding["uuid"])

    async def write():
        async with open_store(Settings(**installation.settings)) as store:
            for start in range(0, entries, _BATCH):
                offers = [offer(number) for number in range(start, min(start + _BATCH, entries))]
                await store.write(installation.workspace_id, ingest, offers)

    asyncio.run(write())
    return agent.key
