"""Text and emoji conversions that several adapters need."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

import emoji

from wakeline.common.markdown import split_code_spans
from wakeline.common.markdown_escapes import Dialect as Dialect
from wakeline.common.markdown_escapes import keep_visible as keep_visible

T = TypeVar("T")

# A text up to this length is converted inline, since handing it to a thread would take about as long.
_SHORT_TEXT = 1000


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def emoji_character(reaction: str) -> str:
    """`eyes`, `:eyes:` and `👀` all give `👀`. An unknown name is returned without colons."""
    return emoji.emojize(f":{reaction.strip(':')}:", language="alias").strip(":")


def emoji_name(reaction: str) -> str:
    """`eyes`, `:eyes:` and `👀` all give `eyes`."""
    return emoji.demojize(reaction, language="alias").strip(":")


def outside_code(convert: Callable[[str], str], line: str) -> str:
    """Converts one line of Markdown, except its code spans."""
    return "".join(part if index % 2 else convert(part) for index, part in enumerate(split_code_spans(line)))


async def converted(convert: Callable[[str], T], text: str) -> T:
    """Returns `convert(text)`, run in a thread if the text is long, so that the event loop is not blocked."""
    return convert(text) if len(text) <= _SHORT_TEXT else await asyncio.to_thread(convert, text)
