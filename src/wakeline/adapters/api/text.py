"""Text and emoji conversions that several adapters need."""

import asyncio
import html
import re
from collections.abc import Callable
from typing import TypeVar

from wakeline.common.markdown import as_html, blocks, is_parsable, split_code_spans, split_lines
from wakeline.common.markdown_escapes import Dialect as Dialect
from wakeline.common.markdown_escapes import keep_visible as keep_visible

T = TypeVar("T")

# A text up to this length is converted inline, since handing it to a thread would take about as long.
_SHORT_TEXT = 1000
_BLOCK_TAG = r"</?(?:p|h\d|[uo]l|li|blockquote|pre|hr|br|table|thead|tbody|tr)\b[^<>]*>"
_LINE_END = re.compile(rf"(<pre>[^<]*<code[^<]*</code></pre>\n|{_BLOCK_TAG}\n|\n(?={_BLOCK_TAG}))|\n")
_UNSAFE_LINK = re.compile(r'<a href="(?!https?://|mailto:)[^<>]*>', re.IGNORECASE)
_MAX_HTML_GROWTH = 16
_IMAGE_MARK = re.compile(r"(?<!!)(!*)!\[")


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def emoji_character(reaction: str) -> str:
    """`eyes`, `:eyes:` and `👀` all give `👀`. An unknown name is returned without colons."""
    import emoji  # Its tables are large, and many servers never need them.

    return emoji.emojize(f":{reaction.strip(':')}:", language="alias").strip(":")


def emoji_name(reaction: str) -> str:
    """`eyes`, `:eyes:` and `👀` all give `eyes`."""
    import emoji

    return emoji.demojize(reaction, language="alias").strip(":")


def outside_code(convert: Callable[[str], str], line: str) -> str:
    """Converts one line of Markdown, except its code spans."""
    return "".join(part if index % 2 else convert(part) for index, part in enumerate(split_code_spans(line)))


def images_as_links(markdown: str) -> str:
    """Turns each image into a link, so that no reader's client loads an address that a reply names."""
    if "![" not in markdown:
        return markdown

    def convert(prose: str) -> str:
        return _IMAGE_MARK.sub(lambda found: f"{found[1]} [" if found[1] else "[", prose)

    lines = split_lines(markdown)
    for block in blocks(markdown):
        if block.kind != "fence":
            lines[block.first : block.end] = [outside_code(convert, line) for line in lines[block.first : block.end]]
    return "\n".join(lines)


def to_html(markdown: str) -> str:
    """A reply as HTML that keeps its line breaks, loads no image, and links only to the web and to mail addresses."""
    source = keep_visible(markdown)
    page = as_html(source) if is_parsable(source) else None
    # One link definition can be used any number of times.
    if page is None or len(page) > _MAX_HTML_GROWTH * len(markdown) + _SHORT_TEXT:
        return f"<pre>{html.escape(markdown)}</pre>"
    return _LINE_END.sub(lambda found: found[1] or "<br>\n", _UNSAFE_LINK.sub("<a>", page)).strip()


async def converted(convert: Callable[[str], T], text: str) -> T:
    """Returns `convert(text)`, run in a thread if the text is long, so that the event loop is not blocked."""
    return convert(text) if len(text) <= _SHORT_TEXT else await asyncio.to_thread(convert, text)
