"""Renders users' Markdown as HTML. Embedded HTML is escaped, and an image becomes a link."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from html import escape
from itertools import cycle, groupby, islice
from typing import Any
from urllib.parse import quote

from markupsafe import Markup

from wakeline.common.markdown import events, is_parsable, unmarked
from wakeline.common.markdown_escapes import Dialect, keep_visible
from wakeline.common.text_html import FindMentions, link_tag, linked

# A page's rendering budget, in parser events. A text that exceeds the remaining budget is shown as plain text.
_EVENTS_PER_PAGE = 150_000
# An extra allowance for each text, so that ordinary texts are still rendered after a huge one.
_EVENTS_PER_TEXT = 1000
_CHARACTERS_PER_EVENT = 16
_MAX_DEPTH = 64
_MAX_GROWTH = 16
_SPARE_CHARACTERS = 4000

# Escaping reads the whole text, outside the budget, so a text longer than any chat message goes without it.
_LONGEST_ESCAPED = 50_000
_DIALECT = Dialect(links="")

_UNSAFE_SCHEMES = ("javascript:", "vbscript:", "file:", "data:")
_TAGS = {
    "Paragraph": ("<p>", "</p>\n"),
    "BlockQuote": ("<blockquote>\n", "</blockquote>\n"),
    "Item": ("<li>", "</li>\n"),
    "Emphasis": ("<em>", "</em>"),
    "Strong": ("<strong>", "</strong>"),
    "Strikethrough": ("<s>", "</s>"),
    "TableHead": ("<thead>\n<tr>\n", "</tr>\n</thead>\n<tbody>\n"),
    "TableRow": ("<tr>\n", "</tr>\n"),
    "HtmlBlock": ("<p>", "</p>\n"),
}
_TEXTS = ("Text", "Html", "InlineHtml")
_CHECK_BOX = re.compile(r"\[([ xX])\](?: +|$)")
_EMPTY_TAGS = {"SoftBreak": "<br>\n", "HardBreak": "<br>\n", "Rule": "<hr>\n"}


@dataclass
class _Budget:
    events: int = _EVENTS_PER_PAGE


_page_budget: ContextVar[_Budget | None] = ContextVar("page_budget", default=None)


@contextmanager
def page_budget() -> Iterator[None]:
    """All Markdown rendered inside this block shares one budget."""
    token = _page_budget.set(_Budget())
    try:
        yield
    finally:
        _page_budget.reset(token)


def markdown(text: str, find_mentions: FindMentions | None = None) -> Markup:
    budget = _page_budget.get() or _Budget()
    left = budget.events + _EVENTS_PER_TEXT - len(text) // _CHARACTERS_PER_EVENT
    if left > 0:
        source = keep_visible(text, _DIALECT) if len(text) <= _LONGEST_ESCAPED else text
        read = list(islice(events(source), left)) if is_parsable(source) else None
        left -= len(read or ())
        budget.events = min(budget.events, left)
        html = _Writer(find_mentions).html(read) if read is not None and left else None
        if html is not None and len(html) <= _MAX_GROWTH * len(text) + _SPARE_CHARACTERS:
            return Markup(html)
    return Markup('<p class="plain">{}</p>\n').format(text)


class _Writer:
    def __init__(self, find_mentions: FindMentions | None) -> None:
        self._find_mentions = find_mentions
        self._parts: list[str] = []
        self._cells: Iterator[tuple[str, str]] = iter(())

    def html(self, read: list[tuple[str, Any]]) -> str | None:
        """Writes the parser's events as HTML. Returns None if they are nested deeper than `_MAX_DEPTH`."""
        parts = self._parts
        closers: list[str] = []
        for name, value in _with_whole_texts(read):
            if name == "End":
                parts.append(closers.pop())
            elif name == "Text":
                is_literal = "</a>" in closers or closers[-1:] in (["</code></pre>\n"], ["</span>"])
                parts.append(escape(value) if is_literal else self._prose(value))
            elif name == "Code":
                parts.append(f"<code>{escape(value)}</code>")
            elif name in _EMPTY_TAGS:
                parts.append(_EMPTY_TAGS[name])
            elif len(closers) == _MAX_DEPTH:
                return None
            else:
                opener, closer = _TAGS.get(name) or self._tags(name, value)
                parts.append(opener)
                closers.append(closer)
        return unmarked("".join(parts))

    def _prose(self, text: str) -> str:
        starts_item = self._parts[-1:] == ["<li>"] or self._parts[-2:] == ["<li>", "<p>"]
        box = _CHECK_BOX.match(text) if starts_item else None
        if box is None:
            return linked(text, self._find_mentions)
        state, text = " checked" if box[1] != " " else "", text[box.end() :]
        label = escape(text[:100] or box[0])
        return f'<input type="checkbox" disabled{state} aria-label="{label}"> {linked(text, self._find_mentions)}'

    def _tags(self, name: str, value: Any) -> tuple[str, str]:
        """Code and tables scroll sideways, and `tabindex` lets a keyboard do so too."""
        match name:
            case "TableCell":
                return next(self._cells)
            case "Table":
                self._cells = _cells(value)
                return '<table tabindex="0">\n', "</tbody>\n</table>\n"
            case "Heading":
                tag = value["level"].lower()
                return f"<{tag}>", f"</{tag}>\n"
            case "List" if value is None:
                return "<ul>\n", "</ul>\n"
            case "List":
                return "<ol>\n" if value == 1 else f'<ol start="{value}">\n', "</ol>\n"
            case "CodeBlock":
                return '<pre><code tabindex="0">', "</code></pre>\n"
        return self._link(value)

    def _link(self, link: dict[str, str]) -> tuple[str, str]:
        target = ("mailto:" if link["link_type"] == "Email" else "") + unmarked(link["dest_url"]).strip()
        # Quoting leaves no space or control character, which a browser would skip in a scheme.
        href = quote(target, safe="%;/?:@&=+$,!*'()#")
        if href.lower().startswith(_UNSAFE_SCHEMES):
            return ("&lt;", "&gt;") if link["link_type"] == "Autolink" else ("[", f"]({escape(target)})")
        if href.lower().startswith(("user:", "agent:")):
            self._parts[-1] = self._parts[-1].removesuffix("@")
            return '<span class="mention">', "</span>"
        return link_tag(href, link["title"]), "</a>"


def _with_whole_texts(read: list[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """The parser splits text at each character that might have been markup, also inside a URL or a name."""
    for is_text, run in groupby(read, key=lambda event: event[0] in _TEXTS):
        if is_text:
            yield "Text", unmarked("".join(value for _, value in run))
        else:
            yield from run


def _cells(alignments: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Yields each table cell's tags. Alignment uses classes, because the content security policy forbids `style`."""
    classes = ["" if side == "None" else f' class="align-{side.lower()}"' for side in alignments]
    yield from ((f"<th{it}>", "</th>\n") for it in classes)
    yield from cycle((f"<td{it}>", "</td>\n") for it in classes)
