"""Small conversions that several providers need."""

import emoji


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def emoji_character(reaction: str) -> str:
    """`eyes`, `:eyes:` and `👀` all give `👀`. An unknown name is returned without colons."""
    return emoji.emojize(f":{reaction.strip(':')}:", language="alias").strip(":")


def emoji_name(reaction: str) -> str:
    """`eyes`, `:eyes:` and `👀` all give `eyes`."""
    return emoji.demojize(reaction, language="alias").strip(":")
