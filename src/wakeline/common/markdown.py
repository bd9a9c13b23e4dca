"""Parses untrusted Markdown in linear time, with pulldown-cmark, which releases the GIL."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Literal

import pyromark

_PARSER = pyromark.Markdown(options=pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_STRIKETHROUGH)
_LINE_END = re.compile(r"\r\n?|\n")
# The parser cannot take NUL or a lone surrogate. The two noncharacters are this module's own markers.
_UNREADABLE = re.compile("[\x00\ud800-\udfff\ufdd0\ufdd1]")
_SEPARATOR, _LONE_TILDE = "\ufdd0", "\ufdd1"
_AUTOLINK = r"[A-Za-z][A-Za-z0-9+.-]{1,31}:[^\x00- <>]*+>|[\w.!#$%&'*+/=?^`{|}~-]++@[A-Za-z0-9.-]++>"
_TAG_OR_IMAGE = re.compile(rf"<(?=[A-Za-z/!?])(?!{_AUTOLINK})|!(?=\[)")
_TILDE = re.compile(r"~(?<![~\\]~)(?!~)")

# A line's prefix of quote and list markers. Its length bounds how deeply the line is nested.
_LONG_MARGIN = re.compile(r"\n([ \t>*+\-0-9.)]{64,}+)")
_MARGIN_STEPS_PER_CHARACTER = 64
_TOO_DEEP = re.compile(r"(?:[ \t]*+(?:>|[-+*][ \t]|[0-9]{1,9}[.)][ \t])){65}")
_DELIMITER_ROW = re.compile(r"\n([ \t>|:-]++)(?![^\n])")
_BLANK_LINE = re.compile(r"\n[ \t]*+\n")
_SPARE_CELLS = 1000

_FENCE = re.compile(rb"`{3,}|~{3,}")
_BACKTICKS = re.compile("`+")
_CONTAINERS = frozenset({"BlockQuote", "List", "Item"})
# The item of a tight list holds these directly, with no paragraph around them.
_INLINE = frozenset({"Text", "Code", "SoftBreak", "HardBreak", "Emphasis", "Strong", "Strikethrough", "Link"})


def split_lines(text: str) -> list[str]:
    return _LINE_END.split(text)


def is_parsable(text: str) -> bool:
    """False for a text that would take the parser more than linear time or memory.

    The parser visits every open quote and list on every line, and fills every short row of a table with empty cells.
    """
    text = "\n" + _with_newlines(text)
    margins = _LONG_MARGIN.findall(text)
    deepest = max(map(len, margins), default=0)
    if any(map(_TOO_DEEP.match, margins)) or deepest * text.count("\n") > _MARGIN_STEPS_PER_CHARACTER * len(text):
        return False
    cells = sum(_max_cells("\n" + lines) for lines in _BLANK_LINE.split(text) if "|" in lines) if "|" in text else 0
    return cells <= len(text) + _SPARE_CELLS


def _max_cells(lines: str) -> int:
    return max((row.count("|") for row in _DELIMITER_ROW.findall(lines)), default=0) * lines.count("\n")


def _with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _prepared(text: str, *, html: bool) -> str:
    """Inserts markers that hide HTML, images and `~one tilde~` from the parser, which cannot turn them off."""
    text = _TILDE.sub(_LONE_TILDE, _UNREADABLE.sub("\ufffd", _with_newlines(text)))
    return text if html else _TAG_OR_IMAGE.sub(lambda sign: sign[0] + _SEPARATOR, text)


def unmarked(text: str) -> str:
    """Removes the markers of `_prepared` from an event's text."""
    return text.replace(_SEPARATOR, "").replace(_LONE_TILDE, "~")


def _named(value: Any) -> tuple[str, Any]:
    return (value, None) if isinstance(value, str) else next(iter(value.items()))


def events(text: str, *, html: bool = False) -> Iterator[tuple[str, Any]]:
    """Pairs such as `("Link", {...})`, `("Text", "a")` and `("End", None)`, for a text that `is_parsable`.

    Without `html`, a tag is text and an image is `!` and a link. Their texts must go through `unmarked`.
    """
    for event in _PARSER.events(_prepared(text, html=html)):
        name, value = _named(event)
        yield _named(value) if name == "Start" else (name, value)


def as_html(text: str) -> str:
    """The HTML of a text that `is_parsable`. A tag in it stays text, and an image becomes `!` and a link."""
    return unmarked(_PARSER.html(_prepared(text, html=False)))


def spans(text: str) -> Iterator[tuple[str, Any, int, int]]:
    """Like `events`, with each one's start and end in bytes of UTF-8. The text goes to the parser as it is."""
    for event, span in _PARSER.events_with_range(text, merge_text=False):
        name, value = _named(event)
        yield *(_named(value) if name == "Start" else (name, value)), span["start"], span["end"]


@dataclass
class Block:
    kind: Literal["paragraph", "heading", "table", "rule", "fence"]
    first: int
    end: int
    """The block is the slice `first:end` of the text's lines."""
    nested: bool = False
    """Whether the block is inside a quote or a list."""
    level: int = 0
    """A heading's level."""
    marker: str = ""
    """The backticks or tildes of a fence."""
    language: str = ""
    code: str = ""


def blocks(text: str) -> list[Block]:
    """The blocks that hold text, in order, except indented code. A text that cannot be parsed is one paragraph."""
    if not is_parsable(text):
        return [Block("paragraph", 0, len(split_lines(text)))]
    source = _prepared(text, html=False)
    encoded = source.encode()
    line_ends = list(accumulate(len(line) + 1 for line in encoded.split(b"\n")))
    found: list[Block] = []
    opened: list[str] = []
    current: Block | None = None
    for event, span in _PARSER.events_with_range(source, merge_text=True):
        name, value = _named(event)
        if name == "End":
            if opened.pop() not in _INLINE:
                current = None
            continue
        between_blocks, nested = not opened or opened[-1] in _CONTAINERS, bool(opened)
        if name == "Start":
            name, value = _named(value)
            opened.append(name)
        if not between_blocks:
            if current and current.kind == "fence":
                current.code += unmarked(value)
            continue
        first, end = bisect_right(line_ends, span["start"]), bisect_right(line_ends, span["end"] - 1) + 1
        if name in _INLINE and current and current.kind == "paragraph":
            current.end = end
        elif current := _block(name, value, first, end, nested):
            found.append(current)
            if current.kind == "fence" and (marker := _FENCE.search(encoded, span["start"])):
                current.marker = marker[0].decode()
                current.language = unmarked(encoded[marker.end() : line_ends[first]].decode()).strip()
    return found


def _block(name: str, value: Any, first: int, end: int, nested: bool) -> Block | None:
    if name == "Paragraph" or name in _INLINE:
        return Block("paragraph", first, end, nested)
    if name == "Heading":
        return Block("heading", first, end, nested, level=int(value["level"][1]))
    if name == "CodeBlock" and value != "Indented":
        return Block("fence", first, end, nested)
    if name in ("Table", "Rule"):
        return Block("table" if name == "Table" else "rule", first, end, nested)
    return None


def split_code_spans(line: str) -> list[str]:
    """Splits a line into alternating prose and code spans, beginning and ending with prose."""
    runs = [run.span() for run in _BACKTICKS.finditer(line)]
    last_of_length = {end - start: start for start, end in runs}
    parts: list[str] = []
    done = closing_length = 0
    for start, end in runs:
        if end - start == closing_length:
            parts.append(line[done:end])
            done, closing_length = end, 0
        elif not closing_length and line[start - 1 : start] != "\\" and last_of_length[end - start] > start:
            parts.append(line[done:start])
            done, closing_length = start, end - start
    return [*parts, line[done:]]
