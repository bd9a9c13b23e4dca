"""Small conversions that several providers need."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

import emoji

from wakeline.common.markdown import split_code_spans

T = TypeVar("T")

# Converting this much takes about as long as handing it to a thread.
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
    """Converts a long text in a thread, so that the event loop goes on."""
    return convert(text) if len(text) <= _SHORT_TEXT else await asyncio.to_thread(convert, text)
