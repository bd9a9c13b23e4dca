"""Converts Markdown to DingTalk's dialects. A plain message has no tables or code blocks, and a card has both."""

import re

from wakeline.adapters.api import Dialect, commonmark, images_as_links, keep_visible, one_line
from wakeline.adapters.dingtalk.client import compact

# `msgParam` may have 15,000 bytes. The remainder is left for the title, and for the options of a card sent as text.
TEXT_LIMIT = 12_000
_TITLE_LENGTH = 60
# DingTalk reads tags such as `<font>`, and hides those that it does not know.
_DIALECT = Dialect(special=r"<(?=[A-Za-z/!?])", links="https?://", autolinks=False)
_MARKUP = re.compile(r"[\\`*_\[\]<>~&#|]|^[-+=]|(?<=\d)[.)](?= |$)")
_LINE_BREAK = "  "


def title(markdown: str) -> str:
    """What the chat list and notifications show."""
    return one_line(markdown, _TITLE_LENGTH) or "…"


def for_card(markdown: str) -> str:
    return images_as_links(keep_visible(markdown, _DIALECT))


def for_message(markdown: str) -> str:
    text = for_card(markdown)
    lines: list[str | None] = [*(source := commonmark.split_lines(text))]
    for block in commonmark.blocks(text):
        first, end = block.first, block.end
        if block.kind == "fence":
            lines[first:end] = [_as_quote(block, source[first]), *[None] * (end - first - 1)]
        elif block.kind in ("paragraph", "table"):
            # DingTalk joins lines that have no Markdown line break between them.
            lines[first : end - 1] = [line + _LINE_BREAK for line in source[first : end - 1]]
            if block.kind == "table":
                lines[first + 1] = None
    return "\n".join(line for line in lines if line is not None)


def _as_quote(fence: commonmark.Block, opening: str) -> str:
    """Shows code as a quotation in which nothing is markup, at the fence's place in any list."""
    start = opening.partition(fence.marker)[0]
    margin = re.sub(r"[^>\s]", " ", start)
    lines = []
    for line in fence.code.expandtabs(4).splitlines():
        code = line.lstrip(" ")
        lines.append("> " + "\u00a0" * (len(line) - len(code)) + _MARKUP.sub(r"\\\g<0>", code) + _LINE_BREAK)
    return start + f"\n{margin}".join([*lines, ""])


def measure(markdown: str) -> int:
    """The bytes that the text takes in a request."""
    if len(markdown) > 2 * TEXT_LIMIT:
        return 6 * len(markdown)
    return len(compact(for_message(markdown)).encode(errors="replace"))
