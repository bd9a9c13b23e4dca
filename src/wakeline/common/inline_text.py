"""Puts arbitrary text on one line of Markdown, where it cannot become markup."""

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


def as_code(text: str, limit: int) -> str:
    return "`" + (one_line(text.replace("`", "'"), limit) or "…") + "`"
