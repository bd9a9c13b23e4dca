"""The lists of routes and background passes."""

from fastapi import APIRouter

from wakeline.pipeline.tools.jobs import turn_tool_passes
from wakeline.pipeline.triggers.jobs import trigger_passes
from wakeline.pipeline.turns.deadlines import turn_passes
from wakeline.server import console
from wakeline.server.api import collaboration, daemon, doors, health, streams
from wakeline.server.api.direct import DirectRoute
from wakeline.server.api.services import Services
from wakeline.server.api.v1 import bindings, cards, checks, facts, links, people, triggers, turn, work
from wakeline.store.jobs import Pass
from wakeline.store.slices import BulkWrites
from wakeline.store.timekeeping import Timekeeper
from wakeline.workspace.events.heartbeats import Doorkeeper, Heartbeats
from wakeline.workspace.events.poller import Watcher

ROUTERS: list[APIRouter] = [
    health.router,
    people.router,
    links.router,
    bindings.router,
    checks.router,
    facts.router,
    work.router,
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


def background_passes(services: Services) -> list[Pass]:
    store = services.store
    return [
        Heartbeats(store, services.hub),
        Doorkeeper(store, services.hub),
        Watcher(store),
        BulkWrites(store),
        Timekeeper(store.database),
        *turn_passes(store),
        *turn_tool_passes(store),
        *trigger_passes(store),
    ]
