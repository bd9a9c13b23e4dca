"""Liveness, readiness and metrics."""

import hmac
from typing import Literal, TypedDict

from wakeline.errors import Unauthorized, Unavailable
from wakeline.server.api.direct import Answer, Call, DirectRoute
from wakeline.server.ops.commit_observer import CommitObserver
from wakeline.server.ops.retention import Retention
from wakeline.workspace.events.bus import Bus


class Liveness(TypedDict):
    status: Literal["ok"]


class Readiness(TypedDict):
    status: Literal["ready"]


async def check_liveness(call: Call[Liveness]) -> None:
    """The process is running."""
    await call.ok({"status": "ok"})


async def check_readiness(call: Call[Readiness]) -> None:
    """The database can be read and written, and the server is not shutting down."""
    if call.services.draining:
        raise Unavailable("The server is shutting down")
    await call.services.readiness.check()
    await call.ok({"status": "ready"})


routes = [DirectRoute("GET", "/healthz", check_liveness), DirectRoute("GET", "/readyz", check_readiness)]


def metrics_route(observer: CommitObserver, retention: Retention, bus: Bus | None) -> DirectRoute:
    async def get_metrics(call: Call) -> None:
        """Prometheus metrics. They span all workspaces, so they need `WAKELINE_METRICS_TOKEN`, not a key."""
        token = call.services.settings.metrics_token
        wanted = token.get_secret_value().strip().encode() if token else b""
        scheme, _, given = call.headers.get(b"authorization", b"").partition(b" ")
        if not (wanted and scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), wanted)):
            raise Unauthorized
        from wakeline.server.ops.metrics import CONTENT_TYPE, Metrics  # Most installations are never scraped.

        source = Metrics(call.services.store, call.services.hub, observer, retention, bus)
        await call.respond(200, await source.render(), CONTENT_TYPE)

    return DirectRoute("GET", "/metrics", get_metrics, answers=(Answer("200", "text/plain"),))
