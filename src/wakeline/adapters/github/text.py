"""Mentions and markers in GitHub's Markdown."""

import re
import secrets
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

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
    found = (mention for text in _spoken(markdown) for mention in _MENTION.findall(text))
    return {login.lower() + team[:1] for login, team in found}


def _spoken(markdown: str) -> Iterator[str]:
    quoted = 0
    for token in _parser().parse(markdown):
        if token.tag == "blockquote":
            quoted += token.nesting
        elif not quoted:
            yield from (child.content for child in token.children or [] if child.type == "text")


def _without_team_pings(markdown: str) -> str:
    """Breaks `@org/team` in prose, and leaves code such as `@scope/package` fit to be copied."""
    if not _TEAM_SIGN.search(markdown):
        return markdown
    # Each sign gets a numbered tag, and the parser tells which tags end up in code.
    tag = secrets.token_hex(8)
    tagged = _TEAM_SIGN.sub(lambda sign: f"{sign[0]}{tag}{sign.start()}x", markdown)
    tags = re.compile(rf"{tag}(\d+)x")
    in_code = {
        number
        for block in _parser().parse(tagged)
        for token in block.children or [block]
        if token.type in ("fence", "code_block", "code_inline")
        for number in tags.findall(token.content)
    }
    return tags.sub(lambda found: "" if found[1] in in_code else _ZERO_WIDTH_SPACE, tagged)


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable("table")
