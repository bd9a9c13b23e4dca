"""Finds mentions in GitHub's Markdown, and adds and removes the hidden marker on Wakeline's own comments."""

import re
import secrets
from collections.abc import Iterator
from itertools import groupby
from typing import Literal

from wakeline.adapters.api import Dialect, commonmark, keep_visible

_MARKER = re.compile(r"<!-- wakeline:([0-9a-f]{24}) -->\s{0,4}")
_MENTION = re.compile(r"(?<![A-Za-z0-9_/`])@([A-Za-z0-9][A-Za-z0-9_-]*+)(/[A-Za-z0-9])?")
# The `@` that starts `@org/team`, including its HTML entity spellings.
_TEAM_MENTION_START = re.compile(r"(?<![A-Za-z0-9/])(?:@|&#0*64;|&#x0*40;|&commat;)(?=[\w\\-]*+[/&])", re.IGNORECASE)
_ZERO_WIDTH_SPACE = "\u200b"
# GitHub drops a tag that it does not know, and takes `$x$` for mathematics. Tags that lay out a comment stay.
_DIALECT = Dialect(special=r"<(?!/?(?:details|summary|br|kbd|sub|sup)\b)(?=[A-Za-z/!?])|\$", links="")
_QUOTE_MARK = re.compile(r" {0,3}> ?")
# An alert is written like a quotation, but holds the writer's own words.
_ALERT = re.compile(r"\[!(?:NOTE|TIP|IMPORTANT|WARNING|CAUTION)\]", re.IGNORECASE)


def marked(markdown: str, key: str) -> str:
    """The marker goes first, where no open code fence can make it visible."""
    return f"<!-- wakeline:{key} -->\n\n{_without_team_pings(keep_visible(markdown, _DIALECT))}"


def split_marker(body: str) -> tuple[str | None, str]:
    marker = _MARKER.match(body)
    return (marker[1], body[marker.end() :]) if marker else (None, body)


def marked_length(markdown: str) -> int:
    shown = keep_visible(markdown, _DIALECT)
    return len(marked("", "0" * 24)) + len(shown) + len(_TEAM_MENTION_START.findall(shown))


def split_quotations(markdown: str) -> tuple[str, list[str]]:
    """The writer's own words, and the passages quoted. A numbered mark stands where each quotation was.

    A single quotation at the start, as "Quote reply" makes, gets no mark, so that a command can follow it.
    """
    if ">" not in markdown:
        return markdown, []
    lines = commonmark.split_lines(markdown)
    quoted = [bool(_QUOTE_MARK.match(line)) for line in lines]
    for block in commonmark.blocks(markdown):
        # A line of code may start with `>`, and a quoted paragraph may go on without it.
        if block.kind == "fence" or (block.nested and quoted[block.first]):
            for number in range(block.first, min(block.end, len(lines))):
                quoted[number] = quoted[block.first]
    own: list[str] = []
    quotations: list[str] = []
    for is_quoted, group in groupby(zip(quoted, lines, strict=True), lambda pair: pair[0]):
        run = [line for _, line in group]
        passage = "\n".join(line[mark.end() :] if (mark := _QUOTE_MARK.match(line)) else line for line in run)
        if is_quoted and not _ALERT.match(passage):
            quotations.append(passage)
            own.append(f"[quotation {len(quotations)}]")
        else:
            own += run
    if not quotations:
        return markdown, []
    text = "\n".join(own).strip()
    return (text.removeprefix("[quotation 1]").lstrip("\n") if len(quotations) == 1 else text), quotations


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
        elif name in ("Html", "InlineHtml"):
            quotes = max(quotes + value.lower().count("<blockquote") - value.lower().count("</blockquote"), 0)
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
