"""Puts arbitrary text in Markdown, on one line or in a block, where it cannot become markup."""

import re

from wakeline.common.markdown import split_code_spans

# Control characters, and those that change the direction of the text after them.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MARKUP = re.compile(r"[\\`*\[\]<>~|]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|^[#+=-]")


def one_line(text: str, limit: int) -> str:
    line = " ".join(_CONTROL.sub(" ", text[: limit * 8]).split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def as_prose(text: str, limit: int) -> str:
    """Escapes everything except code spans."""
    parts = split_code_spans(one_line(text, limit))
    return "".join(part if index % 2 else _MARKUP.sub(r"\\\g<0>", part) for index, part in enumerate(parts))


def as_code_block(text: str, language: str = "") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def as_code(text: str, limit: int) -> str:
    return "`" + (one_line(text.replace("`", "'"), limit) or "…") + "`"
