"""The envelope around every JSON answer, and how a route declares what is inside it."""

from typing import Any, ClassVar, Generic, TypedDict, TypeVar

from starlette.responses import Response

from wakeline.errors import Refusal
from wakeline.wire import json

T = TypeVar("T")


class Ok(Response, Generic[T]):
    """A successful answer. A route declares its result by returning `Ok[Shape]`.

    `Shape` is a TypedDict, a msgspec Struct or a dataclass. mypy checks the route against it, and the OpenAPI document
    is built from it. A route that is built at run time sets `endpoint.__annotations__["return"] = Ok[shape]`.
    """

    media_type = "application/json"
    shape: ClassVar[Any]

    def __class_getitem__(cls, shape: Any) -> type:
        # FastAPI passes a result through untouched only if the annotation is a real subclass of Response.
        return type(cls.__name__, (cls,), {"shape": shape})


class Empty(TypedDict):
    """The answer of an operation that has nothing to report."""


def success_body(data: object) -> bytes:
    return b'{"success":true,"data":%b}' % json.encode(data)


def failure_body(code: str, message: str, **details: object) -> bytes:
    return json.encode({"success": False, "error": {"code": code, "message": message, **details}})


def ok(data: T) -> Ok[T]:
    return Ok(success_body(data))


def refused(refusal: Refusal) -> Response:
    headers = {"Retry-After": "1"} if refusal.status in (429, 503) else None
    body = failure_body(refusal.code, refusal.message, **refusal.details)
    return Response(body, refusal.status, headers, "application/json")
