"""Writes Markdown as text for a chat that shows no Markdown, or only a few marks of its own."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from wakeline.common.markdown import events, is_parsable, unmarked
from wakeline.common.markdown_escapes import keep_visible


@dataclass(frozen=True)
class Marks:
    """What a chat puts on both sides of each kind of formatting. The defaults give plain text."""

    strong: str = ""
    emphasis: str = ""
    strikethrough: str = "~~"
    """Kept even in plain text, where struck-out words would otherwise read as meant."""
    code: str = ""
    fence: str = ""
    prose: Callable[[str], str] = str
    """Protects the words that the chat would take for formatting."""


_PLAIN = Marks()
# A link's address is written out at each use, so a text could grow to many times its size.
_MAX_GROWTH = 3
_BLOCKS = frozenset({"Paragraph", "Heading", "CodeBlock", "BlockQuote", "List", "Table", "Rule"})
_BREAKS = {"SoftBreak": "\n", "HardBreak": "\n", "Rule": "———"}
_SEPARATORS = {"List": "\n", "Table": "\n", "TableHead": " | ", "TableRow": " | "}


@dataclass
class _Element:
    name: str
    value: Any = None
    children: list[tuple[str, str]] = field(default_factory=list)
    """The name and the finished text of each."""

    def text(self) -> str:
        if self.name in _SEPARATORS:
            return _SEPARATORS[self.name].join(text for _, text in self.children)
        gap = "\n" if self.name == "Item" else "\n\n"
        pieces, after_block = [], False
        for index, (name, text) in enumerate(self.children):
            pieces += [gap if index and (after_block or name in _BLOCKS) else "", text]
            after_block = name in _BLOCKS
        return "".join(pieces)


def as_chat_text(markdown: str, marks: Marks = _PLAIN) -> str:
    """A link becomes `label (address)`, and a table lines of cells. What cannot be parsed stays as it was written."""
    markdown = re.sub("[\ud800-\udfff]", "\ufffd", markdown)
    if not is_parsable(markdown):
        return markdown
    opened = [_Element("")]
    for name, value in events(keep_visible(markdown)):
        parent = opened[-1]
        if name == "End":
            opened.pop()
            opened[-1].children.append((parent.name, _written(parent, opened[-1], marks)))
        elif name == "Text":
            words = unmarked(value)
            parent.children.append((name, words if parent.name == "CodeBlock" else marks.prose(words)))
        elif name == "Code":
            parent.children.append((name, _between(marks.code, unmarked(value))))
        elif name in _BREAKS:
            parent.children.append((name, _BREAKS[name]))
        else:
            opened.append(_Element(name, value))
    text = opened[0].text()
    return text if text.strip() and len(text) <= _MAX_GROWTH * len(markdown) else markdown


def _written(element: _Element, parent: _Element, marks: Marks) -> str:
    text = element.text()
    match element.name:
        case "Strong" | "Heading":
            return _between(marks.strong, text)
        case "Emphasis":
            return _between(marks.emphasis, text)
        case "Strikethrough":
            return _between(marks.strikethrough, text)
        case "CodeBlock":
            return _between(marks.fence, text.removesuffix("\n"))
        case "BlockQuote":
            return "> " + text.replace("\n", "\n> ")
        case "Item":
            bullet = "•" if parent.value is None else f"{parent.value + len(parent.children)}."
            return f"{bullet} " + text.replace("\n", "\n  ")
        case "Link":
            address = unmarked(element.value["dest_url"])
            return text if text == address.removeprefix("mailto:") else f"{text} ({address})".lstrip()
    return text


def _between(mark: str, text: str) -> str:
    """A text that has the mark itself goes without, since a chat would end the formatting there."""
    return text if mark in text or not text else f"{mark}{text}{mark}"
