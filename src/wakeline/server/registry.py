"""Lists the server's routes and background jobs. A new one is added here."""

from fastapi import APIRouter

from wakeline.pipeline.outbox.direct import forward_notifications
from wakeline.pipeline.tools.jobs import turn_tool_jobs
from wakeline.pipeline.triggers.jobs import trigger_jobs
from wakeline.pipeline.turns.deadlines import turn_jobs
from wakeline.server import console
from wakeline.server.api import collaboration, daemon, doors, health, streams
from wakeline.server.api.direct import DirectRoute
from wakeline.server.api.services import Services
from wakeline.server.api.v1 import (
    audit,
    bindings,
    cards,
    checks,
    configuration,
    facts,
    linked_accounts,
    links,
    people,
    repairs,
    sso,
    triggers,
    turn,
    usage,
    work,
    workspace,
)
from wakeline.store.due_rows import DueRows
from wakeline.store.jobs import Job
from wakeline.store.schema.notifications import notifications
from wakeline.store.slices import BulkWrites
from wakeline.store.timekeeping import Timekeeper
from wakeline.workspace.events.heartbeats import Heartbeats, StreamRevoker
from wakeline.workspace.events.poller import Poller
from wakeline.workspace.notifications.notify import FORWARD_JOB
from wakeline.workspace.search.indexer import Indexer

ROUTERS: list[APIRouter] = [
    health.router,
    people.router,
    workspace.router,
    links.router,
    audit.router,
    linked_accounts.router,
    sso.router,
    bindings.router,
    checks.router,
    configuration.router,
    facts.router,
    work.router,
    usage.router,
    repairs.router,
    turn.router,
    triggers.router,
    cards.router,
    *collaboration.routers,
    *console.routers,
]
DIRECT_ROUTES: list[DirectRoute] = [
    *facts.routes,
    *triggers.routes,
    *doors.routes,
    *daemon.routes,
    *streams.routes,
    *collaboration.routes,
]


def background_jobs(services: Services) -> list[Job]:
    store = services.store
    return [
        Heartbeats(store, services.hub),
        StreamRevoker(store, services.hub),
        Poller(store),
        BulkWrites(store),
        Indexer(store),
        Timekeeper(store.database),
        DueRows(store, FORWARD_JOB, notifications.c.forward_at, forward_notifications),
        *turn_jobs(store),
        *turn_tool_jobs(store),
        *trigger_jobs(store),
    ]
