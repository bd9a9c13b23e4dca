"""Lists the routes that go through FastAPI: the REST API and the console. A new one is added here."""

from fastapi import APIRouter

from wakeline.server import console
from wakeline.server.api import collaboration
from wakeline.server.api.v1 import (
    audit,
    bindings,
    cards,
    checks,
    configuration,
    linked_accounts,
    links,
    messages,
    people,
    repairs,
    sso,
    triggers,
    turn,
    usage,
    work,
    workspace,
)

ROUTERS: list[APIRouter] = [
    people.router,
    workspace.router,
    links.router,
    audit.router,
    linked_accounts.router,
    sso.router,
    bindings.router,
    checks.router,
    configuration.router,
    messages.router,
    work.router,
    usage.router,
    repairs.router,
    turn.router,
    triggers.router,
    cards.router,
    *collaboration.routers,
    *console.routers,
]
