"""Authenticates a request by its bearer token or, without one, by its session cookie."""

from urllib.parse import urlsplit

from starlette.requests import cookie_parser

from wakeline.errors import Forbidden, Unauthorized
from wakeline.server.api.services import Services
from wakeline.store.actors import current_actor
from wakeline.workspace.identity.callers import Caller

SESSION_COOKIE = "wakeline_session"

Headers = dict[bytes, bytes]


async def identify(services: Services, method: str, headers: Headers) -> Caller:
    """Accepts every kind of caller, including a turn token. The request's writes are then audited as theirs."""
    scheme, _, token = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
    if scheme.lower() == "bearer":
        caller = await services.authenticator.bearer(token.strip())
        # Only the data folder's token is neither a stored credential nor a turn's.
        current_actor.set(caller.acting("api" if caller.credential_id or caller.turn else "cli"))
        return caller
    cookie = cookie_parser(headers.get(b"cookie", b"").decode("latin-1")).get(SESSION_COOKIE)
    if not cookie:
        raise Unauthorized
    caller = await services.authenticator.cookie(cookie)
    if method not in ("GET", "HEAD"):
        require_same_origin(services, headers)
    current_actor.set(caller.acting("console"))
    return caller


def require_same_origin(services: Services, headers: Headers) -> None:
    """Guards against CSRF. A page cannot forge these headers, so they show where a browser's request came from."""
    if site := headers.get(b"sec-fetch-site"):
        if site == b"same-origin":
            return
    elif origin := headers.get(b"origin", b"").decode("latin-1").partition("://")[2]:  # noqa: SIM102
        if origin in (headers.get(b"host", b"").decode("latin-1"), urlsplit(services.public_url).netloc):
            return
    raise Forbidden("A change made with the session cookie must come from Wakeline's own pages; programs use a key")


def require_key_or_session(caller: Caller) -> Caller:
    if caller.turn:
        raise Forbidden("A turn token reaches only its own session; this needs a key")
    return caller


def require_admin(caller: Caller) -> Caller:
    caller.require_admin()
    return caller


def require_user(caller: Caller) -> Caller:
    if require_key_or_session(caller).type != "user":
        raise Forbidden("This needs a person's key")
    return caller


def require_agent(caller: Caller) -> Caller:
    if require_key_or_session(caller).type != "agent":
        raise Forbidden("This needs an agent's key")
    return caller


def require_turn(caller: Caller) -> Caller:
    if caller.turn is None:
        raise Forbidden("This needs a turn token, which an agent has as WAKELINE_TURN_TOKEN while it runs")
    return caller
