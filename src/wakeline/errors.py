"""Refusals: failures that the caller can understand and mend. Each maps to one HTTP status."""

from collections.abc import Mapping, Sequence
from typing import Any


class Refusal(Exception):
    """The message names the cause and the mend, and is safe to show."""

    status = 400
    code = "BAD_REQUEST"
    details: Mapping[str, object] = {}
    """More for a program to act on, shown beside the code and the message."""

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        if code:
            self.code = code


class BadRequest(Refusal):
    pass


class Unauthorized(Refusal):
    status = 401
    code = "UNAUTHORIZED"

    def __init__(self, message: str = "Authentication required") -> None:
        super().__init__(message)


class Forbidden(Refusal):
    status = 403
    code = "FORBIDDEN"


class NotFound(Refusal):
    status = 404
    code = "NOT_FOUND"


class TooSlow(Refusal):
    status = 408
    code = "REQUEST_TIMEOUT"


class Conflict(Refusal):
    status = 409
    code = "CONFLICT"


class TooLarge(Refusal):
    status = 413
    code = "PAYLOAD_TOO_LARGE"


class UnsupportedEncoding(Refusal):
    status = 415
    code = "UNSUPPORTED_MEDIA_TYPE"


class TooMany(Refusal):
    status = 429
    code = "TOO_MANY_REQUESTS"


class Unavailable(Refusal):
    status = 503
    code = "SERVICE_UNAVAILABLE"


def describe_problems(problems: Sequence[Mapping[str, Any]], prefix: str = "") -> str:
    """Pydantic's findings as one message that names each field and quotes no value."""
    lines = []
    for problem in problems[:5]:
        steps = [str(step)[:80] for step in problem["loc"]]
        field = ".".join([prefix, *steps] if prefix else steps)
        text = problem["msg"].removeprefix("Value error, ")
        lines.append(f"`{field}`: {text}" if field else text)
    return "; ".join(lines)
