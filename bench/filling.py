"""Fills an installation through the real ingress, without HTTP, which would take several times as long."""

import asyncio
import json
import random
import time

from bench import measures, work
from wakeline.common.settings import Settings
from wakeline.pipeline.inbound.facts import IncomingFact, read_fact
from wakeline.pipeline.inbound.ingress import ingest
from wakeline.server.database import open_store

_BATCH = 5_000
_DRAFTS = 200


def fill(installation, entries, pending):
    """Returns the key of the agent `backlog`, which has all the entries, and a turn for `pending` of them."""
    with installation.serve() as server:
        agent = server.add_agent(uid="backlog", settle_ms=0)
        _add_tasks(server, entries // 100)

    def make_fact(number):
        fact = work.fact(random.randrange(measures.CHANNELS), addressed=number % (entries // pending) == 0)
        # A bot's message is not owed a notice when no daemon is online.
        fact["entry"]["author"]["bot"] = True
        return fact

    ingest_all(installation, agent.binding, entries, make_fact)
    return agent.key


def ingest_all(installation, binding, count, make_fact, batch=_BATCH):
    """Gives the binding `make_fact(number)` for each number below `count`. The server must be stopped.

    Returns the seconds that the transactions took.
    """

    def offer(number):
        return IncomingFact(read_fact(json.dumps(make_fact(number)).encode()), binding["config_ref"], binding["uuid"])

    async def write():
        seconds = 0
        async with open_store(Settings(**installation.settings)) as store:
            for start in range(0, count, batch):
                offers = [offer(number) for number in range(start, min(start + batch, count))]
                began = time.perf_counter()
                await store.write(installation.workspace_id, ingest, offers)
                seconds += time.perf_counter() - began
        return seconds

    return asyncio.run(write())


def _add_tasks(server, count):
    """At least `_DRAFTS`, so that even a small installation fills a page with them."""
    project = server.call("POST", "/api/projects", {"name": "Backlog"})["uuid"]
    plan = {"title": "Plan", "taskDrafts": [{"title": f"Task {number}"} for number in range(_DRAFTS)]}
    for _ in range(0, count, _DRAFTS):
        proposal = server.call("POST", f"/api/projects/{project}/proposals", plan)["uuid"]
        for step in ("submit", "approve"):
            server.call("POST", f"/api/proposals/{proposal}/{step}")
