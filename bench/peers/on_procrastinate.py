"""Procrastinate's measures. Usage: DATABASE_URL=… python -m bench.peers.on_procrastinate MEASURE"""

import asyncio
import logging
import os
import random
import sys
import time
from contextlib import contextmanager

import procrastinate
import psycopg
import uvloop

from bench import measures, work
from bench.peers.clients import per_second
from bench.processes import running

# It warns about an app that is made in the main module, which here does no harm.
logging.getLogger("procrastinate.blueprints").setLevel(logging.ERROR)

URL = os.environ["DATABASE_URL"]
app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=URL, min_size=10, max_size=10))


@app.task(name="nothing")
async def nothing(fact):
    return None


@app.task(name="report")
async def report(port):
    work.report_start(port)


@contextmanager
def worker():
    with running([sys.executable, "-m", __spec__.name, "work"]), psycopg.connect(URL, autocommit=True) as watcher:
        work.wait_until(lambda: watcher.execute("SELECT 1 FROM procrastinate_workers").fetchone())
        yield watcher


async def enqueue():
    async with app.open_async():
        for count in (measures.WARM_UP, measures.FACTS // 3):
            rate = await per_second(lambda fact: nothing.defer_async(fact=fact), [work.fact(0) for _ in range(count)])
    return rate


async def turns():
    def defer(fact):
        return nothing.configure(lock=fact["channel"]["id"]).defer_async(fact=fact)

    unfinished = "SELECT 1 FROM procrastinate_jobs WHERE status IN ('todo', 'doing') LIMIT 1"
    with worker() as watcher:
        async with app.open_async():
            for count in (measures.WARM_UP, measures.TURNS // 2):
                facts = [work.fact(random.randrange(measures.SESSIONS)) for _ in range(count)]
                started = time.monotonic()
                await per_second(defer, facts)
                work.wait_until(lambda: not watcher.execute(unfinished).fetchone(), pause_s=0.05)
                seconds = time.monotonic() - started
    return count / seconds


async def start():
    def measure():
        with worker(), app.replace_connector(procrastinate.SyncPsycopgConnector(conninfo=URL)), app.open():
            return work.median_start_ms(lambda port: report.defer(port=port))

    return await asyncio.to_thread(measure)


async def run_worker():
    async with app.open_async():
        # A job whose lock has just come free is found only by polling, which by default is every 5 s.
        await app.run_worker_async(concurrency=measures.SESSIONS, fetch_job_polling_interval=0.05)


if __name__ == "__main__":
    if sys.argv[1] == "work":
        uvloop.run(run_worker())
    else:
        with psycopg.connect(URL) as connection:
            connection.execute(app.schema_manager.get_schema())
        print(uvloop.run({"enqueue": enqueue, "turns": turns, "start": start}[sys.argv[1]]()))
