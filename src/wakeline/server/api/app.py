"""The ASGI application: it tries the direct routes first, and passes other requests to FastAPI."""

import asyncio
import re
from collections.abc import Callable, Sequence
from functools import cache

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wakeline.common.logs import log
from wakeline.errors import Refusal, Unauthorized
from wakeline.server.api.auth import identify
from wakeline.server.api.bodies import Limit, read_body
from wakeline.server.api.direct import TEXT, Call, DirectRoute
from wakeline.server.api.envelope import INTERNAL_ERROR, failure_body
from wakeline.server.api.services import Services

# Only the upload routes accept a body as large as an attachment.
_FILE_ROUTES = re.compile(r"/api/v1/turn/files|/chat/[^/]+/files")
_ANONYMOUS_FORM_LIMIT = Limit(64 << 10, "without signing in")


class Application:
    def __init__(
        self,
        services: Services,
        direct: Sequence[DirectRoute],
        load_framework: Callable[[Services, Sequence[DirectRoute]], ASGIApp],
    ) -> None:
        # It loads in a thread, so that the direct routes are served meanwhile.
        self._framework = cache(lambda: asyncio.create_task(asyncio.to_thread(load_framework, services, direct)))
        self._services = services
        self._exact = {(route.method, route.path): route for route in direct if "{" not in route.path}
        self._patterned = [route for route in direct if "{" in route.path]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._services.requests += 1
        route, path = self._match(scope["method"], scope["path"])
        if route is None and scope["path"].startswith("/webhooks/"):
            await Call(self._services, scope, receive, send, path).respond(404, b"Not found", TEXT)
            return
        if route is None:
            await self._call_framework(scope, receive, send)
            return
        call = Call(self._services, scope, receive, send, path)
        try:
            await route.endpoint(call)
        except Refusal as refusal:
            if route.enveloped:
                await call.respond(refusal.status, failure_body(refusal.code, refusal.message))
            else:
                await call.respond(refusal.status, refusal.message.encode(), TEXT)
        except ClientDisconnect:
            pass
        except Exception:
            # Log the route's pattern, not the path, because a path can contain a callback's token.
            log.exception("a request failed", route=route.path)
            if route.enveloped:
                await call.respond(500, INTERNAL_ERROR)
            else:
                await call.respond(500, b"Internal error", TEXT)

    def _match(self, method: str, path: str) -> tuple[DirectRoute | None, dict[str, str]]:
        if route := self._exact.get((method, path)):
            return route, {}
        for route in self._patterned:
            if route.method == method and (found := route.pattern.match(path)):
                return route, found.groupdict()
        return None, {}

    async def _call_framework(self, scope: Scope, receive: Receive, send: Send) -> None:
        original_scope, is_read = {"method": scope["method"], "path": scope["path"], "headers": scope["headers"]}, False

        async def receive_whole() -> Message:
            nonlocal is_read
            if is_read:
                return await receive()
            is_read = True
            return {"type": "http.request", "body": await self._read_for_framework(original_scope, receive)}

        if scope["path"].startswith("/api/"):
            scope["query_string"] = _drop_empty_parameters(scope["query_string"])
            # The content type is ignored, because `curl -d` labels JSON as a form.
            scope["headers"] = [header for header in scope["headers"] if header[0] != b"content-type"]
        try:
            framework = await asyncio.shield(self._framework())
            await framework(scope, receive_whole, send)
        except ClientDisconnect:
            pass
        except Exception:
            log.exception("a request failed", route=getattr(scope.get("route"), "path", None))

    async def _read_for_framework(self, scope: Scope, receive: Receive) -> bytes:
        """FastAPI reads and parses a body before it authenticates, so the caller is identified here first."""
        services, headers = self._services, dict(scope["headers"])
        takes_file = _FILE_ROUTES.fullmatch(scope["path"]) is not None
        if takes_file:
            limit = Limit(services.settings.max_attachment_bytes, "WAKELINE_MAX_ATTACHMENT_BYTES")
        else:
            limit = Limit(services.settings.max_body_bytes, "WAKELINE_MAX_BODY_BYTES")
        limit.require(int(headers.get(b"content-length", 0)))
        try:
            await identify(services, scope["method"], headers)
        except Unauthorized:
            if scope["path"].startswith("/api/"):
                raise
            return await services.anonymous_bodies.read(scope, receive, min(limit, _ANONYMOUS_FORM_LIMIT))
        return await read_body(scope, receive, limit, is_text=not takes_file)


def _drop_empty_parameters(query: bytes) -> bytes:
    """Drops parameters without a value. A URL template sends `?status=` when no status was chosen."""
    return b"&".join(pair for pair in query.split(b"&") if pair.partition(b"=")[2])
