"""Annotations for FastAPI routes: the services, the caller, a page."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Query, Request
from fastapi.security import HTTPBearer

from wakeline.server.api import auth
from wakeline.server.api.services import Services
from wakeline.store.paging import Paging
from wakeline.workspace.bindings.rules import Folded
from wakeline.workspace.identity.callers import Caller

# This dependency checks nothing. It only adds the bearer scheme to the OpenAPI document.
_BEARER = Depends(HTTPBearer(auto_error=False, description="A `cho_` key, or a turn token"))


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


def _caller(check: Callable[[Caller], Caller]) -> Callable[..., Awaitable[Caller]]:
    async def identify(request: Request, _scheme: object = _BEARER) -> Caller:
        return check(await auth.identify(request.app.state.services, request.method, dict(request.scope["headers"])))

    return identify


async def _paging(
    limit: Annotated[int, Query(ge=1, description="At most 500")] = 50,
    cursor: Annotated[str | None, Query(description="The `next_cursor` of the page before")] = None,
) -> Paging:
    return Paging(min(limit, 500), cursor)


App = Annotated[Services, Depends(_services)]
Uuid = Annotated[str, Folded]
"""A UUID in a path, accepted in any letter case."""
Paged = Annotated[Paging, Depends(_paging)]

AnyCaller = Annotated[Caller, Depends(_caller(lambda caller: caller))]
"""Also admits a turn token, so the operation must limit what the token can reach."""
Party = Annotated[Caller, Depends(_caller(auth.require_key_or_session))]
"""A user or an agent, but not a turn token."""
User = Annotated[Caller, Depends(_caller(auth.require_user))]
Admin = Annotated[Caller, Depends(_caller(auth.require_admin))]
InTurn = Annotated[Caller, Depends(_caller(auth.require_turn))]
