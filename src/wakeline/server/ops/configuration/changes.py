"""What applying a configuration has changed, or would change, and where a mistake in it lies."""

import contextlib
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, Literal, TypedDict

from wakeline.errors import BadRequest, Refusal

HIDDEN = "(secret)"
FIELD_IN_MESSAGE = re.compile(r"(?:^|(?<=; ))`([^`]+)`")
"""A refusal starts each of its problems with the field that has it."""


class FieldChange(TypedDict):
    name: str
    old: Any
    new: Any


class AppliedChange(TypedDict):
    action: Literal["add", "change", "delete"]
    path: str
    """Such as `agents.coder.bindings.slack`."""
    fields: list[FieldChange]
    webhook_urls: dict[str, str]
    """The doors of a binding whose account is new. A dry run has none."""


def differences(old: Mapping[str, Any], new: Mapping[str, Any], secrets: Collection[str] = ()) -> list[FieldChange]:
    def shown(name: str, value: Any) -> Any:
        return HIDDEN if name in secrets and value is not None else value

    differing = (name for name in {**old, **new} if old.get(name) != new.get(name))
    return [FieldChange(name=it, old=shown(it, old.get(it)), new=shown(it, new.get(it))) for it in differing]


def change(
    action: Literal["add", "change", "delete"], path: str, fields: Collection[FieldChange] = ()
) -> AppliedChange:
    return AppliedChange(action=action, path=path, fields=list(fields), webhook_urls={})


@contextlib.contextmanager
def located(path: str) -> Iterator[None]:
    """Starts a refusal with the place in the document that caused it."""
    try:
        yield
    except Refusal as refusal:
        text = FIELD_IN_MESSAGE.sub(lambda found: f"`{path}.{found[1]}`", refusal.message)
        raise BadRequest(text if text.startswith("`") else f"`{path}`: {text}") from None
