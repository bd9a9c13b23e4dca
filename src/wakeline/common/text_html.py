"""Renders plain text as HTML, with its bare URLs as links."""

import re
from collections.abc import Callable, Iterable
from html import escape

from markupsafe import Markup

FindMentions = Callable[[str], Iterable[tuple[int, int]]]
"""Gives the start and end of each mention in a text, with its `@`."""

# A URL ends before CJK or full-width punctuation, which those scripts write without a space.
_URL = re.compile(r"(?<![A-Za-z0-9])https?://[^\s<>\"`\u3000-\u303f\uff01-\uff20]{1,2000}", re.IGNORECASE)
_CLOSING_PUNCTUATION = ".,:;!?'*"
_BRACKETS = {")": "(", "]": "[", "}": "{"}


def as_typed(text: str) -> Markup:
    return Markup(f'<p class="plain">{linked(text)}</p>\n')


def linked(text: str, find_mentions: FindMentions | None = None) -> str:
    parts, done = [], 0
    for found in _URL.finditer(text):
        url = _without_punctuation(found[0])
        parts += [_with_mentions(text[done : found.start()], find_mentions), link_tag(url), escape(url), "</a>"]
        done = found.start() + len(url)
    return "".join([*parts, _with_mentions(text[done:], find_mentions)])


def link_tag(href: str, title: str = "") -> str:
    titled = f' title="{escape(title)}"' if title else ""
    return f'<a href="{escape(href)}"{titled} rel="noreferrer" target="_blank">'


def _without_punctuation(url: str) -> str:
    """A closing bracket belongs to the URL only if the URL opened it."""
    unopened = {closer: url.count(closer) - url.count(opener) for closer, opener in _BRACKETS.items()}
    end = len(url)
    while (last := url[end - 1]) in _CLOSING_PUNCTUATION or unopened.get(last, 0) > 0:
        unopened[last] = unopened.get(last, 0) - 1
        end -= 1
    return url[:end]


def _with_mentions(text: str, find_mentions: FindMentions | None) -> str:
    parts, done = [], 0
    for start, end in find_mentions(text) if find_mentions else ():
        if start >= done:
            parts += [escape(text[done:start]), f'<span class="mention">{escape(text[start + 1 : end])}</span>']
            done = end
    return "".join([*parts, escape(text[done:])])
