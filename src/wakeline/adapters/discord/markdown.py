"""Markdown in Discord's dialect, which lacks tables, rules, images and headings past the third level."""

import re

from wakeline.adapters.api import block_parser, utf16_length

TEXT_LIMIT = 2000
_MAY_DIFFER = re.compile(r"\||####|---|\*\*\*|___|!\[")
_CODE_OR_IMAGE = re.compile(r"(`[^`\n]*`)|!(\[[^\[\]\n]+\]\()")


def render(markdown: str) -> str:
    if not _MAY_DIFFER.search(markdown):
        return markdown
    lines = re.split(r"\r\n?|\n", markdown)
    for token in block_parser().parse(markdown):
        first, end = token.map or (0, 0)
        if token.type == "inline" and "![" in token.content:
            lines[first:end] = [_CODE_OR_IMAGE.sub(r"\1\2", line) for line in lines[first:end]]
        elif token.level:
            continue
        elif token.type == "table_open":
            lines[first] = f"```\n{lines[first]}"
            lines[end - 1] += "\n```"
        elif token.type == "hr":
            lines[first] = "─" * 8
        elif token.type == "heading_open" and token.tag > "h3":
            lines[first] = f"**{lines[first].strip().lstrip('#').strip()}**"
    return "\n".join(lines)


def measure(markdown: str) -> int:
    """In UTF-16 units. Discord does not say which unit it counts, and none that it could mean is more."""
    return utf16_length(markdown if len(markdown) > 8 * TEXT_LIMIT else render(markdown))
