"""Small conversions that several providers need."""

from functools import cache
from typing import TYPE_CHECKING

import emoji

if TYPE_CHECKING:
    from markdown_it import MarkdownIt


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def emoji_character(reaction: str) -> str:
    """`eyes`, `:eyes:` and `👀` all give `👀`. An unknown name is returned without colons."""
    return emoji.emojize(f":{reaction.strip(':')}:", language="alias").strip(":")


def emoji_name(reaction: str) -> str:
    """`eyes`, `:eyes:` and `👀` all give `eyes`."""
    return emoji.demojize(reaction, language="alias").strip(":")


@cache
def block_parser() -> "MarkdownIt":
    """Finds Markdown's blocks, tables included, and leaves the text inside them unparsed."""
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline")
