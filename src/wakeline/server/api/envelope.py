"""The shape of every JSON answer."""

from starlette.responses import Response

from wakeline.errors import Refusal
from wakeline.wire import json


def success_body(data: object) -> bytes:
    return b'{"success":true,"data":%b}' % json.encode(data)


def failure_body(code: str, message: str, **details: object) -> bytes:
    return json.encode({"success": False, "error": {"code": code, "message": message, **details}})


def ok(data: object) -> Response:
    """`data` is anything that msgspec encodes."""
    return Response(success_body(data), media_type="application/json")


def refused(refusal: Refusal) -> Response:
    headers = {"Retry-After": "1"} if refusal.status in (429, 503) else None
    body = failure_body(refusal.code, refusal.message, **refusal.details)
    return Response(body, refusal.status, headers, "application/json")
