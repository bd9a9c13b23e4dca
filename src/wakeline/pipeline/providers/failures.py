"""Errors that are kept after they have been caught."""

from typing import TypeVar

E = TypeVar("E", bound=Exception)


def detached(error: E) -> E:
    """`error` without its traceback and causes, whose frames may hold a provider's whole answer."""
    error.__context__ = error.__cause__ = None
    return error.with_traceback(None)
