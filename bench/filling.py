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
_PAGE = 60


def fill(installation, entries, pending):
    """Returns the key of the agent `backlog`, which has all the entries, and a turn for `pending` of them."""
    with installation.serve() as server:
        agent = server.add_agent(uid="backlog", settle_ms=0)
        project = server.call("POST", "/api/projects", {"name": "Backlog"})["uuid"]
        for _ in range(0, entries // 100, _DRAFTS):
            _approve_tasks(server, project, _DRAFTS)

    def make_fact(number):
        fact = work.fact(random.randrange(measures.CHANNELS), addressed=number % (entries // pending) == 0)
        # A bot's message is not owed a notice when no daemon is online.
        fact["entry"]["author"]["bot"] = True
        return fact

    ingest_all(installation, agent.binding, entries, make_fact)
    with installation.serve() as server:
        _fill_first_pages(server, agent, project)
    return agent.key


def _fill_first_pages(server, agent, project):
    """Gives the lists that would be short a page of like rows, so that both installations show the same amount."""
    channel = server.call("GET", "/api/v1/channels?limit=1")["channels"][0]["id"].removeprefix("c")
    for _ in range(_PAGE):
        server.call("POST", agent.facts_path, work.fact(channel, addressed=False))
        _approve_tasks(server, project, 1)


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


def _approve_tasks(server, project, count):
    plan = {"title": "Plan", "taskDrafts": [{"title": f"Task {number}"} for number in range(count)]}
    proposal = server.call("POST", f"/api/projects/{project}/proposals", plan)["uuid"]
    for step in ("submit", "approve"):
        server.call("POST", f"/api/proposals/{proposal}/{step}")
