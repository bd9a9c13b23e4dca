"""Converts Markdown to the subset that Teams shows, as a message or an Adaptive Card.

A mention needs an entity beside the text, and none is ever sent, so an agent's text pings nobody.
"""

import json
import re
from functools import partial
from typing import Any

from wakeline.adapters.api import Card, commonmark, outside_code, utf16_length

# The most that rewriting adds for each line, table cell and code fence.
_LINE_GROWTH = 10
_CELL_GROWTH = 24
_FENCE_GROWTH = 100
_LINK_OR_TAG = re.compile(r"<(https?://[^\s<>]+)>|\\?<")
_HEADING_MARKS = re.compile(r"^#+|(?<=\s)#++$")


def measure(markdown: str) -> int:
    """A bound on the UTF-16 units that the text takes in an activity's JSON."""
    return (
        utf16_length(json.dumps(markdown, ensure_ascii=False))
        + 3 * markdown.count("<")
        + _LINE_GROWTH * (markdown.count("\n") + markdown.count("\r") + 1)
        + _CELL_GROWTH * markdown.count("|")
        + _FENCE_GROWTH * (markdown.count("```") + markdown.count("~~~"))
    )


def _without_tags(line: str) -> str:
    """Escapes `<` outside code, since Teams would read `List<T>` as HTML and drop the `<T>`."""
    return outside_code(partial(_LINK_OR_TAG.sub, lambda match: match[1] or "&lt;"), line)


def _table(lines: list[str]) -> str:
    source = "\n".join(lines)
    rows = [[cell.strip() for cell in re.split(r"(?<!\\)\|", line.strip().strip("|"))] for line in lines]
    del rows[1]
    widths = [0] * max(map(len, rows))
    for row in rows:
        widths[: len(row)] = map(max, widths, map(len, row))
    if (sum(widths) + 3 * len(widths)) * len(lines) <= len(source) + _CELL_GROWTH * source.count("|"):
        rows.insert(1, ["-" * width for width in widths])
        source = "\n".join(" | ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return f"```\n{source}\n```"


def _heading(lines: list[str]) -> str:
    """Renders a heading in bold. `lines` is one line that begins with `#`, or text and its underline."""
    source = " ".join(lines[:-1]) or _HEADING_MARKS.sub("", lines[0].strip())
    title = " ".join(_without_tags(source).replace("**", "").split())
    return f"**{title}**" if title else ""


def to_teams(markdown: str) -> str:
    """Headings become bold, tables become code, and line breaks are kept."""
    source = commonmark.split_lines(markdown)
    lines: list[str | None] = list(source)
    for block in commonmark.blocks(markdown):
        start, end = block.first, block.end
        if not block.nested and block.kind in ("heading", "table", "rule"):
            rewrite = _heading if block.kind == "heading" else _table
            shown = "———" if block.kind == "rule" else rewrite(source[start:end])
            lines[start:end] = [f"\n{shown}\n", *[None] * (end - start - 1)]
        elif block.kind == "paragraph":
            lines[start:end] = [_without_tags(line).rstrip() + "  " for line in source[start:end]]
            lines[end - 1] = _without_tags(source[end - 1])
    return "\n".join(line for line in lines if line is not None).strip("\n")


def message(markdown: str) -> dict[str, Any]:
    return {"type": "message", "textFormat": "markdown", "text": to_teams(markdown)}


def card_message(markdown: str, card: Card) -> dict[str, Any]:
    """The text goes inside the card: beside it, Teams would make two messages, which cannot be edited as one."""
    actions = [
        {"type": "Action.Submit", "title": option.label, "data": {"card": card.id, "value": option.value}}
        for option in card.options
    ]
    content = {"type": "AdaptiveCard", "version": "1.4", "body": _card_body(markdown), "actions": actions}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": content}
    return {"type": "message", "attachments": [attachment]}


def _card_body(markdown: str) -> list[dict[str, Any]]:
    """A card's Markdown does not support code, so fenced code goes in a `TextRun`, which is shown verbatim."""
    lines = commonmark.split_lines(markdown)
    body: list[dict[str, Any]] = []
    done = 0
    for block in commonmark.blocks(markdown):
        if block.kind == "fence":
            run = {"type": "TextRun", "fontType": "Monospace", "text": block.code.rstrip("\n")}
            body += [*_prose(lines[done : block.first]), {"type": "RichTextBlock", "inlines": [run]}]
            done = block.end
    return body + _prose(lines[done:])


def _prose(lines: list[str]) -> list[dict[str, Any]]:
    text = to_teams("\n".join(lines))
    return [{"type": "TextBlock", "wrap": True, "text": text}] if text.strip() else []
