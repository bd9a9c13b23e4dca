"""Lists the server's direct routes and background jobs. A new one is added here."""

from collections.abc import Sequence

from starlette.types import ASGIApp

from wakeline.pipeline.inbound import binding_removal
from wakeline.pipeline.outbox.direct import forward_notifications
from wakeline.pipeline.tools.jobs import turn_tool_jobs
from wakeline.pipeline.triggers.jobs import trigger_jobs
from wakeline.pipeline.turns import bulk_repair
from wakeline.pipeline.turns.deadlines import turn_jobs
from wakeline.server.api import daemon, doors, facts, health, publishing, streams
from wakeline.server.api.direct import DirectRoute
from wakeline.server.api.services import Services
from wakeline.server.ops import agent_removal
from wakeline.store.due_rows import DueRows
from wakeline.store.jobs import Job
from wakeline.store.schema.notifications import notifications
from wakeline.store.slices import BulkWrites
from wakeline.store.timekeeping import Timekeeper
from wakeline.workspace.board import deletion
from wakeline.workspace.events.heartbeats import Heartbeats, StreamRevoker
from wakeline.workspace.events.poller import Poller
from wakeline.workspace.notifications import inbox
from wakeline.workspace.notifications.notify import FORWARD_JOB
from wakeline.workspace.search.indexer import Indexer

# These define bulk writes that the job may have to resume before any route has imported them.
_BULK_WRITERS = (agent_removal, binding_removal, bulk_repair, deletion, inbox)

DIRECT_ROUTES: list[DirectRoute] = [
    *facts.routes,
    *health.routes,
    *doors.routes,
    *daemon.routes,
    *streams.routes,
    *publishing.routes,
]


def load_framework(services: Services, direct: Sequence[DirectRoute]) -> ASGIApp:
    """FastAPI and its routes would be a third of the server's start, so the first request for one imports them."""
    from wakeline.server.api.framework import build_framework
    from wakeline.server.routers import ROUTERS

    return build_framework(services, ROUTERS, direct)


def background_jobs(services: Services) -> list[Job]:
    store = services.store
    return [
        Heartbeats(store, services.hub),
        StreamRevoker(store, services.hub),
        Poller(store),
        BulkWrites(store),
        Indexer(store, lambda: services.requests),
        Timekeeper(store.database),
        DueRows(store, FORWARD_JOB, notifications.c.forward_at, forward_notifications),
        *turn_jobs(store),
        *turn_tool_jobs(store),
        *trigger_jobs(store),
    ]
