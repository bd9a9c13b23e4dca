"""Renders the console's own texts as HTML: adapters' guides and Wakeline's messages."""

import re

from markupsafe import Markup

from wakeline.common.markdown import blocks, split_lines
from wakeline.common.markdown_html import markdown

_URL = re.compile(r"(?<![`\w])https://[\w./-]*[\w/](?=[.,]?(?:\s|$))")
_LINE_MARGIN = re.compile(r"[ >]*(?:(?:[-*+]|\d+[.)]|#+) +)*")


def guide(text: str) -> Markup:
    """Renders an adapter's instructions, with each paragraph unwrapped and its bare URLs turned into links."""
    lines = split_lines(text)
    for block in reversed(blocks(text)):
        if block.kind in ("paragraph", "heading"):
            source = "\n".join(lines[block.first : block.end])
            paragraph = _LINE_MARGIN.sub("", source, count=1)
            linked = _URL.sub(r"<\g<0>>", " ".join(paragraph.split()))
            lines[block.first : block.end] = [source.removesuffix(paragraph) + linked]
    return markdown("\n".join(lines))


def with_code(message: str) -> Markup:
    """Renders one of Wakeline's own messages: text in backticks becomes code, and the rest is escaped."""
    parts = message.split("`")
    return Markup().join(Markup("<code>{}</code>").format(part) if i % 2 else part for i, part in enumerate(parts))
