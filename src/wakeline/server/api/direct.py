"""Plain ASGI routes that avoid the cost of FastAPI: streams, doors and the most frequent calls."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Generic, get_args, get_type_hints
from urllib.parse import parse_qsl

from msgspec import Struct
from starlette.routing import compile_path
from starlette.types import Receive, Scope, Send
from typing_extensions import TypeVar

from wakeline.server.api import auth
from wakeline.server.api.bodies import Limit, read_body
from wakeline.server.api.envelope import success_body
from wakeline.server.api.services import Services
from wakeline.workspace.identity.callers import Caller

JSON = b"application/json"
TEXT = b"text/plain; charset=utf-8"
_MAX_BODY = "WAKELINE_MAX_BODY_BYTES"


T = TypeVar("T", default=None)


class Call(Generic[T]):
    """One request. An endpoint declares its result by taking a `Call[Shape]`."""

    __slots__ = ("headers", "path", "receive", "scope", "send", "services")

    def __init__(self, services: Services, scope: Scope, receive: Receive, send: Send, path: dict[str, str]) -> None:
        self.services = services
        self.scope = scope
        self.receive = receive
        self.send = send
        self.path = path
        self.headers: auth.Headers = dict(scope["headers"])

    @property
    def query(self) -> dict[str, str]:
        raw: bytes = self.scope["query_string"]
        return dict(parse_qsl(raw.decode("latin-1"), keep_blank_values=True)) if raw else {}

    def text_headers(self) -> dict[str, str]:
        return {name.decode("latin-1"): value.decode("latin-1") for name, value in self.headers.items()}

    def caller(self) -> Awaitable[Caller]:
        return auth.identify(self.services, self.scope["method"], self.headers)

    def body(self, limit: int | None = None, setting: str = _MAX_BODY) -> Awaitable[bytes]:
        """Call this only after the caller is authenticated. Before that, use `anonymous_body`."""
        return read_body(self.scope, self.receive, Limit(limit or self.services.settings.max_body_bytes, setting))

    def anonymous_body(self, limit: int | None = None, setting: str = _MAX_BODY) -> Awaitable[bytes]:
        bound = Limit(limit or self.services.settings.max_body_bytes, setting)
        return self.services.anonymous_bodies.read(self.scope, self.receive, bound)

    async def respond(self, status: int, body: bytes = b"", content_type: bytes = JSON) -> None:
        headers = [(b"content-type", content_type), (b"content-length", b"%d" % len(body))] if status != 204 else []
        if content_type != JSON:
            headers.append((b"x-content-type-options", b"nosniff"))
        if status in (429, 503):
            headers.append((b"retry-after", b"1"))
        await self.send({"type": "http.response.start", "status": status, "headers": headers})
        await self.send({"type": "http.response.body", "body": body})

    def ok(self, data: T) -> Awaitable[None]:
        return self.respond(200, success_body(data))


Endpoint = Callable[[Call[Any]], Awaitable[None]]


class Answer(Struct, frozen=True):
    """An answer outside the JSON envelope, for the OpenAPI document. A stream's `shape` is that of its events' data."""

    status: str
    media_type: str | None = None
    shape: Any = str


@dataclass
class DirectRoute:
    """`endpoint` answers through its `Call` or raises a `Refusal`.

    The OpenAPI document uses its name as the `operationId` and its docstring as the description.
    """

    method: str
    path: str
    endpoint: Endpoint
    body: Any = None
    """The msgspec type of its JSON body, for the OpenAPI document."""
    query: tuple[str, ...] = ()
    enveloped: bool = True
    """Whether errors are JSON. Streams and `/webhooks/…` send errors in plain text."""
    answers: tuple[Answer, ...] = ()
    """Only for an endpoint that does not answer with `Call.ok`."""
    documented: bool = True
    pattern: re.Pattern[str] = field(init=False)

    def __post_init__(self) -> None:
        self.pattern = compile_path(self.path)[0]

    @property
    def result(self) -> Any:
        """The `Shape` of the endpoint's `Call[Shape]`."""
        [shape] = get_args(get_type_hints(self.endpoint)["call"])
        return shape
