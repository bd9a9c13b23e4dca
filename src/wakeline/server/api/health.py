"""Liveness, readiness and metrics."""

import hmac

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from wakeline.errors import Unauthorized, Unavailable
from wakeline.server.api.dependencies import App
from wakeline.server.api.direct import Call, DirectRoute
from wakeline.server.api.envelope import ok
from wakeline.server.ops.metrics import Metrics

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def healthz() -> Response:
    """The process is running."""
    return ok({"status": "ok"})


@router.get("/readyz")
async def readyz(app: App) -> Response:
    """The database can be read and written, and the server is not shutting down."""
    if app.draining:
        raise Unavailable("The server is shutting down")
    await app.readiness.check()
    return ok({"status": "ready"})


def metrics_route(source: Metrics) -> DirectRoute:
    async def metrics(call: Call) -> None:
        """Prometheus metrics. They span all workspaces, so they need `WAKELINE_METRICS_TOKEN`, not a key."""
        token = call.services.settings.metrics_token
        wanted = token.get_secret_value().strip().encode() if token else b""
        scheme, _, given = call.headers.get(b"authorization", b"").partition(b" ")
        if not (wanted and scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), wanted)):
            raise Unauthorized
        await call.respond(200, await source.render(), CONTENT_TYPE_PLAIN_0_0_4.encode())

    return DirectRoute("GET", "/metrics", metrics)
