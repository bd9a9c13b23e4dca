"""Converts Markdown to WhatsApp's own marks."""

import re

from wakeline.adapters.api import Marks, as_chat_text, utf16_length

TEXT_LIMIT = 4096
# A run of printable ASCII without a backtick, so that a word ends where a script without spaces begins.
_WORD = re.compile(r"[!-_a-~]+")
_OPENS = re.compile(r"(?<![A-Za-z0-9])[*_].")
_OPENS_OR_STRIKES = re.compile(r"(?<![A-Za-z0-9])[*_~].")
_ENDS_STRIKING = re.compile(r"\S~(?![A-Za-z0-9])")


def _protected(prose: str) -> str:
    """WhatsApp has no escapes, so a word such as `__init__.py` becomes code, which it shows as it is."""
    opens = _OPENS_OR_STRIKES if _ENDS_STRIKING.search(prose) else _OPENS
    return _WORD.sub(lambda word: f"`{word[0]}`" if opens.search(word[0]) and "://" not in word[0] else word[0], prose)


_MARKS = Marks(strong="*", emphasis="_", strikethrough="~", code="`", fence="```", prose=_protected)


def render(markdown: str) -> str:
    return as_chat_text(markdown, _MARKS)


def measure(markdown: str) -> int:
    """Meta does not say what a character is. UTF-16 units are the larger of the likely counts."""
    return utf16_length(markdown if len(markdown) > 4 * TEXT_LIMIT else render(markdown))
