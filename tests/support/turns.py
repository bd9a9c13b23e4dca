"""Turns that a test holds open, and a clock that it moves."""

from datetime import datetime
from types import SimpleNamespace

import pytest
from sqlalchemy import select

from tests.support.api import Api, direct_message
from tests.support.waiting import until
from wakeline.common import clock
from wakeline.pipeline.outbox.claims import waiting_lanes
from wakeline.pipeline.tools.jobs import turn_tool_jobs
from wakeline.pipeline.triggers.jobs import trigger_jobs
from wakeline.store.commits import Commit
from wakeline.store.schema.outbox import outbox
from wakeline.workspace.bindings.configs import OUTBOX_JOB


class HeldTurn(Api):
    """A client with the turn's token, whose paths are under `/api/v1/turn` unless they begin with a slash."""

    def __init__(self, worker, claimed):
        super().__init__(worker.agent.http, worker.agent.url, claimed["turnToken"])
        self.worker, self.claimed, self.uuid = worker, claimed, claimed["turn"]["uuid"]

    def call(self, method, path, body=None, **options):
        return super().call(method, path if path.startswith("/") else f"/api/v1/turn/{path}", body, **options)

    def finish(self, text=None, **fields):
        return self.worker.finish(self.claimed, text, **fields)


@pytest.fixture
def begin(admin, worker):
    """Posts a fact, by default a direct message, and claims its turn."""

    async def start(fact=None, **where):
        assert (await admin.signal(fact or direct_message(), **where))["status"] == "accepted"
        return HeldTurn(worker, await worker.claim())

    return start


@pytest.fixture
async def turn(begin):
    return await begin()


@pytest.fixture
def travel(server, monkeypatch):
    """Stops the server's clock at an ISO time, or some seconds on, and does the work that is then due."""
    store = server.services.store
    passes = [*trigger_jobs(store), *turn_tool_jobs(store)]

    async def move(to):
        # A send in progress would lose its lease, and on a stopped clock its retry would never be due.
        await until(lambda: store.read(_outbox_is_at_rest))
        later = (
            clock.from_datetime(datetime.fromisoformat(to)) if isinstance(to, str) else clock.now() + round(to * 1000)
        )
        base = clock.timeline().base
        readings = {"time_ns": lambda: later * 10**6, "clock_gettime_ns": lambda _: (later - base) * 10**6}
        monkeypatch.setattr(clock, "time", SimpleNamespace(**readings))
        for work in passes:
            await work.run_once(clock.now())
        # The outbox is resting until a time that has just been skipped.
        store.announce(Commit("", jobs_due={OUTBOX_JOB: 0}, remote=True))

    return move


def _outbox_is_at_rest(reader):
    sending = reader.one(select(outbox.c.id).where(outbox.c.status == "sending"))
    return not sending and all(lane.due_at > reader.now for lane in waiting_lanes(reader))


async def turns_of(admin, event_type):
    """Oldest first."""
    return [it for it in (await admin.get("/api/v1/turns", limit=500))["turns"][::-1] if it["type"] == event_type]


async def said(admin, count):
    """The texts that were sent, once there are that many."""
    return [row["text"] for row in await admin.outbox(count)]


async def shown(admin):
    """The entries of all channels, oldest first."""
    channels = (await admin.get("/api/v1/channels"))["channels"]
    found = [it for c in channels for it in (await admin.get(f"/api/v1/channels/{c['uuid']}/entries"))["entries"]]
    return sorted(found, key=lambda entry: entry["uuid"])
