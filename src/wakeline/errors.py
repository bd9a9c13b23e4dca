"""Refusals: failures that the caller can understand and mend. Each maps to one HTTP status."""

from collections.abc import Mapping, Sequence
from typing import Any

from wakeline.i18n import Message, join_messages, keep_translatable, message_of, msg

# Pydantic's own wording of the problems that a form can cause.
_PROBLEMS = {
    "missing": msg("Field required"),
    "extra_forbidden": msg("Extra inputs are not permitted"),
    "string_type": msg("Input should be a valid string"),
    "string_too_short": msg("String should have at least {min_length} character{s}"),
    "string_too_long": msg("String should have at most {max_length} character{s}"),
    "string_pattern_mismatch": msg("String should match pattern '{pattern}'"),
    "int_parsing": msg("Input should be a valid integer, unable to parse string as an integer"),
    "float_parsing": msg("Input should be a valid number, unable to parse string as a number"),
    "finite_number": msg("Input should be a finite number"),
    "too_long": msg("List should have at most {max_length} items after validation, not {actual_length}"),
    "greater_than": msg("Input should be greater than {gt}"),
    "greater_than_equal": msg("Input should be greater than or equal to {ge}"),
    "less_than": msg("Input should be less than {lt}"),
    "less_than_equal": msg("Input should be less than or equal to {le}"),
    "literal_error": msg("Input should be {expected}"),
    "url_parsing": msg("Input should be a valid URL, {error}"),
}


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
        cause = _problem_message(problem)
        lines.append(msg("`{field}`: {cause}", field=field, cause=cause) if field else cause)
    return join_messages("; ", lines)


def _problem_message(problem: Mapping[str, Any]) -> str:
    """Pydantic's text, as a translatable message where its template is known."""
    text, context = problem["msg"].removeprefix("Value error, "), problem.get("ctx", {})
    if isinstance(error := context.get("error"), ValueError):
        return keep_translatable(message_of(error), text)
    arguments = {name: str(value) for name, value in context.items()} | {"s": "s" if text.endswith("s") else ""}
    return keep_translatable(Message.of(_PROBLEMS.get(problem.get("type", ""), ""), arguments), text)
