"""The envelope around every JSON answer, and how a route declares what is inside it."""

from collections.abc import Callable
from typing import Any, ClassVar, Generic, Literal, NotRequired, TypedDict, TypeVar, cast

from starlette.responses import Response

from wakeline.errors import Refusal
from wakeline.wire import json

T = TypeVar("T")
EndpointT = TypeVar("EndpointT", bound=Callable[..., Any])


class Ok(Response, Generic[T]):
    """A successful answer. A route declares its result by returning `Ok[Shape]`.

    `Shape` is a TypedDict, a msgspec Struct or a dataclass. mypy checks the route against it, and the OpenAPI document
    is built from it.
    """

    media_type = "application/json"
    shape: ClassVar[Any]

    def __class_getitem__(cls, shape: Any) -> type:
        # FastAPI passes a result through untouched only if the annotation is a real subclass of Response.
        return type(cls.__name__, (cls,), {"shape": shape})


def returns(shape: Any) -> Callable[[EndpointT], EndpointT]:
    """Narrows the result of a route whose exact type is known only at run time. Put it under the route's decorator."""

    def declare(endpoint: EndpointT) -> EndpointT:
        endpoint.__annotations__["return"] = Ok.__class_getitem__(shape)
        return endpoint

    return declare


class Empty(TypedDict):
    """The answer of an operation that has nothing to report."""


class Paginated(TypedDict):
    """Pass `next_cursor` as `cursor` to get the next page. It is null on the last one."""

    next_cursor: str | None


class Problem(TypedDict):
    """Why a request failed. An edit conflict also has the `fields` that clash and the `current` entity."""

    code: str
    message: str
    fields: NotRequired[list[str]]
    current: NotRequired[Any]


class Failure(TypedDict):
    success: Literal[False]
    error: Problem


def success_body(data: object) -> bytes:
    return b'{"success":true,"data":%b}' % json.encode(data)


def failure_body(code: str, message: str, **details: object) -> bytes:
    return json.encode(Failure(success=False, error=cast(Problem, {"code": code, "message": message, **details})))


INTERNAL_ERROR = failure_body("INTERNAL_ERROR", "Something went wrong; the server's log says what")


def ok(data: T) -> Ok[T]:
    return Ok(success_body(data))


def refused(refusal: Refusal) -> Response:
    headers = {"Retry-After": "1"} if refusal.status in (429, 503) else None
    body = failure_body(refusal.code, refusal.message, **refusal.details)
    return Response(body, refusal.status, headers, "application/json")
