"""What a page or a form handler returns."""

from dataclasses import dataclass
from typing import Literal

from fastapi import Response

from wakeline.server.console.rendering import View


@dataclass(frozen=True)
class Redirect:
    url: str


@dataclass(frozen=True)
class Secret:
    """A handler's result that shows a new key or link once, in a dialog."""

    kind: Literal["agent_key", "key", "invitation", "pairing", "link_code"]
    value: str


@dataclass(frozen=True)
class Saved:
    """A handler's result that shows the "Saved" toast, for a form that does not change visibly."""


Result = Redirect | Secret | Saved | View | Response | None
"""A form's `View` is shown inside that form, and None only refreshes the page."""
