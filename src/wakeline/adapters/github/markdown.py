"""Finds mentions in GitHub's Markdown, and adds and removes the hidden marker on Wakeline's own comments."""

import re
import secrets
from collections.abc import Iterator
from typing import Literal

from wakeline.adapters.api import commonmark

_MARKER = re.compile(r"<!-- wakeline:([0-9a-f]{24}) -->\s{0,4}")
_MENTION = re.compile(r"(?<![A-Za-z0-9_/`])@([A-Za-z0-9][A-Za-z0-9_-]*+)(/[A-Za-z0-9])?")
# The `@` that starts `@org/team`, including its HTML entity spellings.
_TEAM_MENTION_START = re.compile(r"(?<![A-Za-z0-9/])(?:@|&#0*64;|&#x0*40;|&commat;)(?=[\w\\-]*+[/&])", re.IGNORECASE)
_ZERO_WIDTH_SPACE = "\u200b"


def marked(markdown: str, key: str) -> str:
    """The marker goes first, where no open code fence can make it visible."""
    return f"<!-- wakeline:{key} -->\n\n{_without_team_pings(markdown)}"


def split_marker(body: str) -> tuple[str | None, str]:
    marker = _MARKER.match(body)
    return (marker[1], body[marker.end() :]) if marker else (None, body)


def marked_length(markdown: str) -> int:
    return len(marked("", "0" * 24)) + len(markdown) + len(_TEAM_MENTION_START.findall(markdown))


def mentions(markdown: str) -> set[str]:
    """The mentioned logins in lower case, and teams as `org/`. Mentions in code or quotations are skipped."""
    if not _MENTION.search(markdown):
        return set()
    prose = _texts(markdown, "prose") if commonmark.is_parsable(markdown) else [markdown]
    found = (mention for text in prose for mention in _MENTION.findall(text))
    return {login.lower() + team[:1] for login, team in found}


def _texts(markdown: str, wanted: Literal["prose", "code"]) -> Iterator[str]:
    """Either the code, or the text that is neither code nor quoted."""
    quotes, in_code = 0, False
    for name, value in commonmark.events(markdown, html=True):
        if name == "BlockQuote":
            quotes += 1
        elif name == "End" and "BlockQuote" in value:
            quotes -= 1
        elif name == "Code" or (name == "Text" and in_code):
            if wanted == "code":
                yield value
        elif name != "Text":
            in_code = name == "CodeBlock"
        elif wanted == "prose" and not quotes:
            yield value


def _without_team_pings(markdown: str) -> str:
    """Stops `@org/team` in prose from notifying the team. Code such as `@scope/package` is left unchanged."""
    if not _TEAM_MENTION_START.search(markdown):
        return markdown
    # Each `@` gets a numbered tag, and the parser shows which tags end up in code.
    tag = secrets.token_hex(8)
    tagged = _TEAM_MENTION_START.sub(lambda sign: f"{sign[0]}{tag}{sign.start()}x", markdown)
    tags = re.compile(rf"{tag}(\d+)x")
    code = _texts(tagged, "code") if commonmark.is_parsable(tagged) else ()
    in_code = {number for text in code for number in tags.findall(text)}
    return tags.sub(lambda found: "" if found[1] in in_code else _ZERO_WIDTH_SPACE, tagged)
