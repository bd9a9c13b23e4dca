"""PgQueuer's bare enqueue. Usage: DATABASE_URL=… python -m bench.peers.on_pgqueuer"""

import os

import asyncpg
import uvloop
from pgqueuer import AsyncpgPoolDriver, Queries

from bench import measures, work
from bench.peers.clients import per_second


async def enqueue():
    async with asyncpg.create_pool(os.environ["DATABASE_URL"]) as pool:
        queries = Queries(AsyncpgPoolDriver(pool))
        await queries.install()
        for count in (measures.WARM_UP, measures.FACTS // 3):
            rate = await per_second(lambda body: queries.enqueue("fact", body), work.facts(count, measures.CHANNELS))
    return rate


if __name__ == "__main__":
    print(uvloop.run(enqueue()))
