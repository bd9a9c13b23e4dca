"""Converts Markdown to Discord's dialect, which lacks tables, rules, images and headings past the third level."""

import re

from wakeline.adapters.api import Dialect, commonmark, keep_visible, outside_code, utf16_length

TEXT_LIMIT = 2000
_MAY_DIFFER = re.compile(r"\||####|---|\*\*\*|___|!\[")
# Discord hides `||a spoiler||`, and takes a line that begins with `-# ` for small print.
_DIALECT = Dialect(special=r"\|\|+|^-(?=# )", links="https?://")
_IMAGE = re.compile(r"!(\[[^\[\]\n]+\]\()")


def _images_as_links(prose: str) -> str:
    return _IMAGE.sub(r"\1", prose)


def render(markdown: str) -> str:
    return keep_visible(_with_known_blocks(markdown), _DIALECT)


def _with_known_blocks(markdown: str) -> str:
    if not _MAY_DIFFER.search(markdown):
        return markdown
    lines = commonmark.split_lines(markdown)
    for block in commonmark.blocks(markdown):
        first, end = block.first, block.end
        if block.kind != "fence":
            lines[first:end] = [outside_code(_images_as_links, line) for line in lines[first:end]]
        if block.nested:
            continue
        if block.kind == "table":
            lines[first] = f"```\n{lines[first]}"
            lines[end - 1] += "\n```"
        elif block.kind == "rule":
            lines[first] = "─" * 8
        elif block.level > 3:
            lines[first] = f"**{lines[first].strip().lstrip('#').strip()}**"
    return "\n".join(lines)


def measure(markdown: str) -> int:
    """The rendered length in UTF-16 units. Discord does not document its unit, and no likely one counts more."""
    return utf16_length(markdown if len(markdown) > 8 * TEXT_LIMIT else render(markdown))
