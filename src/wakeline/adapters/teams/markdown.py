"""Converts Markdown to the subset that Teams shows, as a message or an Adaptive Card.

A mention needs an entity beside the text, and none is ever sent, so an agent's text pings nobody.
"""

import json
import re
from functools import partial
from typing import Any

from wakeline.adapters.api import Card, Dialect, commonmark, keep_visible, outside_code, utf16_length

# The most that rewriting adds for each line, table cell and code fence.
_LINE_GROWTH = 10
_CELL_GROWTH = 24
_FENCE_GROWTH = 100
_MAX_BUTTONS = 6
_AUTOLINK = re.compile(r"<(https?://[^\s<>]+)>")
# Teams would read `List<T>` as HTML and drop the `<T>`.
_DIALECT = Dialect(
    special="<", escape=lambda character: "&lt;" if character == "<" else f"\\{character}", autolinks=False
)
_UNDECIDED = re.compile(r"(?<!\w)\\?(?:_.|\[).*|(?<=/)\\?[_*].*|\b(?:h|ht|htt|https?(?::.*)?)$")
_STAR_RUN = re.compile(r"(?<![\\*])\*+")
_BOLD = re.compile(r"\*\*([^*\s][^*]*+)(?<!\s)\*\*")
_BACKTICKS = re.compile("`+")
_ROW_EDGES = re.compile(r"^\||(?<!\\)\|$")
_HEADING_MARKS = re.compile(r"^#+|(?<=\s)#++$")


def measure(markdown: str) -> int:
    """A bound on the UTF-16 units that the text takes in an activity's JSON."""
    return (
        utf16_length(json.dumps(markdown, ensure_ascii=False))
        + max(len(keep_visible(markdown, _DIALECT)) - len(markdown), 0) * 2
        + _LINE_GROWTH * (markdown.count("\n") + markdown.count("\r") + 1)
        + _CELL_GROWTH * markdown.count("|")
        + _FENCE_GROWTH * (markdown.count("```") + markdown.count("~~~"))
    )


def _table(lines: list[str]) -> str:
    source = "\n".join(lines)
    rows = [[cell.strip() for cell in re.split(r"(?<!\\)\|", _ROW_EDGES.sub("", line.strip()))] for line in lines]
    del rows[1]
    widths = [0] * max(map(len, rows))
    for row in rows:
        widths[: len(row)] = map(max, widths, map(len, row))
    if (sum(widths) + 3 * len(widths)) * len(lines) <= len(source) + _CELL_GROWTH * source.count("|"):
        rows.insert(1, ["-" * width for width in widths])
        source = "\n".join(" | ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    # Only a line with nothing else could close the fence early.
    fence = "~~~" if any(_BACKTICKS.fullmatch(line.strip()) for line in source.split("\n")) else "```"
    return f"{fence}\n{source}\n{fence}"


def _heading(lines: list[str]) -> str:
    """Renders a heading in bold. `lines` is one line that begins with `#`, or text and its underline."""
    source = " ".join(lines[:-1]) or _HEADING_MARKS.sub("", lines[0].strip())
    title = " ".join(outside_code(partial(_BOLD.sub, r"\1"), source).split())
    # A mark that is left in the title would pair with the ones added here.
    has_marks = "*" in "".join(commonmark.split_code_spans(title)[::2]) or title.endswith("\\")
    return title if has_marks or not title else f"**{title}**"


def _with_tables_as_code(markdown: str) -> str:
    """Also takes the brackets off `<https://…>`, which Teams does not know."""
    written = commonmark.split_lines(markdown)
    lines: list[str | None] = list(written)
    for block in commonmark.blocks(markdown) if "|" in markdown or "<http" in markdown else ():
        source = written[block.first : block.end]
        if block.kind == "table" and not block.nested:
            lines[block.first : block.end] = [f"\n{_table(source)}\n", *[None] * (len(source) - 1)]
        elif block.kind != "fence":
            lines[block.first : block.end] = [outside_code(partial(_AUTOLINK.sub, r"\1"), line) for line in source]
    return "\n".join(line for line in lines if line is not None)


def to_teams(markdown: str) -> str:
    """Headings become bold, tables become code, and line breaks are kept."""
    markdown = keep_visible(_with_tables_as_code(markdown), _DIALECT)
    source = commonmark.split_lines(markdown)
    lines: list[str | None] = list(source)
    for block in commonmark.blocks(markdown):
        start, end = block.first, block.end
        if not block.nested and block.kind in ("heading", "rule"):
            shown = "———" if block.kind == "rule" else _heading(source[start:end])
            lines[start:end] = [f"\n{shown}\n", *[None] * (end - start - 1)]
        elif block.kind == "paragraph":
            lines[start : end - 1] = [line.rstrip() + "  " for line in source[start : end - 1]]
    return "\n".join(line for line in lines if line is not None).strip("\n")


def settled_beginning(markdown: str) -> str:
    """`to_teams` of an unfinished text, without the end that more text would make it rewrite. It may be empty."""
    lines = commonmark.split_lines(markdown)
    last = next((block for block in commonmark.blocks(markdown) if block.end >= len(lines)), None)
    if last and last.kind in ("heading", "table") and not last.nested:
        return to_teams("\n".join(lines[: last.first])).rstrip()
    shown = to_teams(markdown).rstrip()
    if last and last.kind == "fence":
        return shown
    # Whether a mark is escaped can depend on the rest of its word. A mark that ends code or emphasis is not held back.
    prose = "".join(commonmark.split_code_spans(shown.rpartition("\n")[2])[::2])
    if len(_STAR_RUN.findall(prose)) % 2:
        shown = shown.rstrip("*")
    last_word = shown.rsplit(maxsplit=1)[-1] if shown.strip() else ""
    undecided = None if last_word.endswith("`") else _UNDECIDED.search(last_word)
    return shown.removesuffix(undecided[0]).rstrip() if undecided else shown


def message(markdown: str) -> dict[str, Any]:
    return {"type": "message", "textFormat": "markdown", "text": to_teams(markdown)}


def card_message(markdown: str, card: Card) -> dict[str, Any]:
    """The text goes inside the card: beside it, Teams would make two messages, which cannot be edited as one."""
    actions = [
        {"type": "Action.Submit", "title": option.label, "data": {"card": card.id, "value": option.value}}
        for option in card.options
    ]
    body = _card_body(markdown)
    if len(actions) > _MAX_BUTTONS:
        # Teams adds the choice to the button's data under the input's id, so a press looks the same either way.
        choices = [{"title": option.label, "value": option.value} for option in card.options]
        body.append(
            {"type": "Input.ChoiceSet", "id": "value", "style": "expanded", "isRequired": True, "choices": choices}
        )
        actions = [{"type": "Action.Submit", "title": "Submit", "data": {"card": card.id}}]
    content = {"type": "AdaptiveCard", "version": "1.4", "body": body, "actions": actions}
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
