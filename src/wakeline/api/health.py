"""Liveness and readiness."""

from fastapi import APIRouter, Response
from sqlalchemy import literal, select

from wakeline.api.dependencies import App
from wakeline.api.envelope import ok
from wakeline.errors import Unavailable

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def healthz() -> Response:
    """The process is running."""
    return ok({"status": "ok"})


@router.get("/readyz")
async def readyz(app: App) -> Response:
    """The database answers, and the server is not shutting down."""
    if app.draining:
        raise Unavailable("The server is shutting down")
    await app.store.read(lambda reader: reader.scalar(select(literal(1))))
    return ok({"status": "ready"})
