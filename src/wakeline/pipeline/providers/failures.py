"""Makes a caught exception cheap to keep in memory."""

from typing import TypeVar

E = TypeVar("E", bound=Exception)


def detached(error: E) -> E:
    """Returns `error` without its traceback and causes, whose frames may hold a provider's whole response."""
    error.__context__ = error.__cause__ = None
    return error.with_traceback(None)
