"""Mentions and markers in GitHub's Markdown."""

import re
import secrets
from collections.abc import Iterator
from typing import Literal

from wakeline.adapters.api import commonmark

_MARKER = re.compile(r"<!-- wakeline:([0-9a-f]{24}) -->\s{0,4}")
_MENTION = re.compile(r"(?<![A-Za-z0-9_/`])@([A-Za-z0-9][A-Za-z0-9_-]*+)(/[A-Za-z0-9])?")
# The sign that opens `@org/team`, however Markdown lets that be spelled.
_TEAM_SIGN = re.compile(r"(?<![A-Za-z0-9/])(?:@|&#0*64;|&#x0*40;|&commat;)(?=[\w\\-]*+[/&])", re.IGNORECASE)
_ZERO_WIDTH_SPACE = "\u200b"


def marked(markdown: str, key: str) -> str:
    """The marker goes first, where no open code fence can make it visible."""
    return f"<!-- wakeline:{key} -->\n\n{_without_team_pings(markdown)}"


def split_marker(body: str) -> tuple[str | None, str]:
    marker = _MARKER.match(body)
    return (marker[1], body[marker.end() :]) if marker else (None, body)


def marked_length(markdown: str) -> int:
    return len(marked("", "0" * 24)) + len(markdown) + len(_TEAM_SIGN.findall(markdown))


def mentions(markdown: str) -> set[str]:
    """Logins in lower case, and teams as `org/`. Those in code or in a quotation are not meant."""
    if not _MENTION.search(markdown):
        return set()
    spoken = _texts(markdown, "speech") if commonmark.is_parsable(markdown) else [markdown]
    found = (mention for text in spoken for mention in _MENTION.findall(text))
    return {login.lower() + team[:1] for login, team in found}


def _texts(markdown: str, wanted: Literal["speech", "code"]) -> Iterator[str]:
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
        elif wanted == "speech" and not quotes:
            yield value


def _without_team_pings(markdown: str) -> str:
    """Breaks `@org/team` in prose, and leaves code such as `@scope/package` fit to be copied."""
    if not _TEAM_SIGN.search(markdown):
        return markdown
    # Each sign gets a numbered tag, and the parser tells which tags end up in code.
    tag = secrets.token_hex(8)
    tagged = _TEAM_SIGN.sub(lambda sign: f"{sign[0]}{tag}{sign.start()}x", markdown)
    tags = re.compile(rf"{tag}(\d+)x")
    code = _texts(tagged, "code") if commonmark.is_parsable(tagged) else ()
    in_code = {number for text in code for number in tags.findall(text)}
    return tags.sub(lambda found: "" if found[1] in in_code else _ZERO_WIDTH_SPACE, tagged)
