"""Converts Markdown to Telegram's plain text and entities, which need no escaping."""

import re
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from wakeline.adapters.api import Dialect, commonmark, keep_visible, utf16_length

if TYPE_CHECKING:
    from telegramify_markdown.config import RenderConfig

TEXT_LIMIT = 4096
_ENTITY_LIMIT = 100
_MAX_EVENTS = 6000
_MAX_DEPTH = 32
_MAX_PADDING = 1_000_000
_MAX_LINK_CHARACTERS = 8 * TEXT_LIMIT
# The converter would swallow `List<T>` as HTML, `$A/$B` as mathematics and `a || b || c` as a spoiler.
# Each such character is swapped for a noncharacter of the same length, and back afterwards.
_MISPARSED = re.compile(r"(?P<escaped>\\[\\<$])|<(?!https?://[^\s<>]{1,2000}>)|\$")
_DIALECT = Dialect(links="https?://")
_HIDE = str.maketrans("<$|", "\ufdd0\ufdd1\ufdd2")
_SHOW = {hidden: shown for shown, hidden in _HIDE.items()}


@dataclass(frozen=True)
class Formatted:
    text: str
    entities: list[dict[str, Any]]


@cache
def _style() -> "RenderConfig":
    from telegramify_markdown.config import RenderConfig

    style = RenderConfig.isolated()
    for level in range(1, 5):
        setattr(style.markdown_symbol, f"heading_level_{level}", "")
    style.markdown_symbol.unordered_list_item = "•"
    return style


def _is_convertible(markdown: str) -> bool:
    """False if converting would cost too much.

    The converter indents every line by its depth, and pads every row of a table to the widest cells.
    """
    if not commonmark.is_parsable(markdown):
        return False
    depth = rows = link_characters = 0
    for count, (name, value) in enumerate(commonmark.events(markdown)):
        if name == "End":
            depth -= 1
        elif name not in ("Text", "Code", "SoftBreak", "HardBreak", "Rule"):
            depth += 1
            rows += name == "TableRow"
            link_characters += len(value["dest_url"]) if name == "Link" else 0
        if count > _MAX_EVENTS or depth > _MAX_DEPTH:
            return False
    return rows * len(markdown) <= _MAX_PADDING and link_characters <= _MAX_LINK_CHARACTERS


def _without_spoilers(markdown: str) -> str:
    """Hides each `||` from the converter. In a table it is an empty cell, which a space keeps."""
    if "||" not in markdown:
        return markdown
    rows = {row for it in commonmark.blocks(markdown) if it.kind == "table" for row in range(it.first, it.end)}
    return "\n".join(
        re.sub(r"(?<!\\)\|(?=\|)", "| ", line) if number in rows else line.replace("||", "||".translate(_HIDE))
        for number, line in enumerate(markdown.split("\n"))
    )


def render(markdown: str) -> Formatted:
    from telegramify_markdown import convert

    markdown = re.sub("[\ud800-\udfff\ufdd0-\ufdd2]", "\ufffd", markdown)
    if not _is_convertible(markdown):
        return Formatted(markdown, [])
    # The converter does not take a lone carriage return for the end of a fence's first line.
    source = _without_spoilers(keep_visible("\n".join(commonmark.split_lines(markdown)), _DIALECT))
    hidden = _MISPARSED.sub(lambda match: match["escaped"] or match[0].translate(_HIDE), source)
    text, entities = convert(hidden, latex_escape=False, config=_style())
    if not text.strip():
        return Formatted(markdown, [])
    kept = [
        entity.copy_with(url=entity.url and entity.url.translate(_SHOW)).to_dict()
        for entity in entities
        # Telegram refuses the whole message over a relative link.
        if entity.url is None or entity.url.lower().startswith(("http://", "https://"))
    ]
    return Formatted(text.translate(_SHOW), kept)


def measure(markdown: str) -> int:
    """The rendered length in UTF-16 units, or more if there are many entities: Telegram drops those past 100."""
    if len(markdown) > 8 * TEXT_LIMIT:
        return utf16_length(markdown)
    formatted = render(markdown)
    return max(utf16_length(formatted.text), len(formatted.entities) * (TEXT_LIMIT // _ENTITY_LIMIT))
