"""Describes an adapter's set-up methods, which `wakeline connect` offers."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Way:
    """One of the ways to set up an account, such as with a token or as an app."""

    label: str
    needs: tuple[str, ...] = ()
    """The optional fields to ask for."""
    sets: Mapping[str, str] = field(default_factory=dict)
    """The values that select this way."""
    generates: Mapping[str, str] = field(default_factory=dict)
    """The secrets that Wakeline may make up, each with the prefix that it must have."""
    generates_placeholders: bool = False
    """The provider makes those secrets itself once it has the URL, so a made-up one only stands in until then."""
    guide: str = ""
    """Markdown that takes the place of the adapter's own guide."""
