"""Cuts Markdown into messages that fit a provider's limit, in the provider's own unit."""

from collections.abc import Callable, Iterator

import regex
from msgspec import Struct

from wakeline.common.markdown import blocks

Measure = Callable[[str], int]

_LINE = regex.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_JOINS_PREVIOUS = r"[\p{GCB=Extend}\p{GCB=ZWJ}\p{GCB=SpacingMark}]"
# Places to cut, best first, each searched backwards. No cut at a space may put a fence marker at a line start.
_BOUNDARIES = [
    regex.compile(pattern, regex.REVERSE)
    for pattern in (r"\n[ \t]{0,8}\r?\n", r"\n", rf"[ \t。！？](?!{_JOINS_PREVIOUS}|```|~~~)")
]
# Flag emoji are matched first, because `\X` alone takes quadratic time on a run of them.
_GRAPHEME = regex.compile(rf"\p{{GCB=RI}}{{2}}(?!{_JOINS_PREVIOUS})|\X")
_LOOKAHEAD = 3
_LONGEST_FENCE_PART = 32
_WINDOW_STEP = 32


class _Section(Struct, frozen=True):
    """Prose, or one fenced block of code."""

    source: str
    body: str
    marker: str = ""
    language: str = ""
    lead: str = ""
    """A list item's bullet on the fence's first line."""

    def enclose(self, body: str) -> str:
        if not self.marker:
            return body.strip()
        code = body.removesuffix("\n")
        return f"{self.marker}{self.language}\n{code}\n{self.marker}"


class _Piece(Struct, frozen=True):
    alone: str
    """The piece's text if it starts a message, outside any list or quote that it was in."""
    source: str
    """The piece's text if it follows the previous piece in the same message."""
    size: int


def split_markdown(text: str, limit: int, measure: Measure) -> list[str]:
    """Parts of `text`, in order, none blank and none measuring more than `limit`. Blank text has no parts.

    Only a grapheme cluster that exceeds the limit by itself is cut. Raises `ValueError` if one character does.
    """
    if not text.strip():
        return []
    if measure(text) <= limit:
        return [text]
    pieces = (piece for section in _sections(text) for piece in _pieces(section, limit, measure))
    return [part for group in _groups(pieces, limit) for part in _join(group, limit, measure)]


def _sections(text: str) -> Iterator[_Section]:
    done = 0
    lines = _LINE.findall(text)
    for block in blocks(text) if "```" in text or "~~~" in text else ():
        if block.kind == "fence":
            first, end = block.first, block.end
            prose = "".join(lines[done:first])
            yield _Section(prose, prose)
            yield _Section(
                source="".join(lines[first:end]),
                body=block.code,
                marker=block.marker,
                language=block.language,
                lead=lines[first].partition(block.marker)[0].strip("> \t"),
            )
            done = end
    prose = "".join(lines[done:])
    yield _Section(prose, prose)


def _pieces(section: _Section, limit: int, measure: Measure) -> Iterator[_Piece]:
    if not section.marker:
        yield from _cut(section, limit, measure)
        return
    whole = f"{section.lead}\n{section.enclose(section.body)}".lstrip()
    if (size := measure(whole)) <= limit:
        yield _Piece(whole, section.source, size)
    elif code := _cut_code(section, limit, measure):
        yield from _cut(_Section(section.lead, f"{section.lead}\n"), limit, measure)
        yield from code
    else:
        yield from _cut(_Section(section.source, section.source), limit, measure)


def _cut_code(section: _Section, limit: int, measure: Measure) -> list[_Piece]:
    """Cuts a code block into fenced pieces. Returns none if the repeated fence leaves too little room."""
    if max(len(section.language), len(section.marker)) > _LONGEST_FENCE_PART:
        return []
    try:
        return list(_cut(section, limit, measure))
    except ValueError:
        return []


def _cut(section: _Section, limit: int, measure: Measure) -> Iterator[_Piece]:
    """Cuts a section into pieces that fit.

    Only a window of the text is measured at a time, so the work stays linear.
    """
    body, start, window = section.body, 0, max(limit, 1)
    while start < len(body):
        end = start + _first_cut(body[start : start + window + _LOOKAHEAD], window)
        source = body[start:end]
        if source.strip():
            alone = section.enclose(source)
            size = measure(alone)
            if size > limit:
                if len(source) == 1:
                    raise ValueError(f"A limit of {limit} leaves no room for a single character")
                window = max(1, min(len(source) * limit // size, len(source) * 19 // 20))
                continue
            yield _Piece(alone, f"{alone}\n" if section.marker else source, size)
        start, window = end, min(max(limit, 1), window * 2 + _WINDOW_STEP)


def _first_cut(text: str, window: int) -> int:
    """The best place to cut within the first `window` characters."""
    if len(text) <= window:
        return len(text)
    for boundary in _BOUNDARIES:
        # The first quarter is skipped, since a cut there would leave a very short message.
        for match in boundary.finditer(text, window // 4):
            if match.end() <= window:
                return match.end()
    last_cluster = _GRAPHEME.findall(text[: window + 1])[-1]
    return window + 1 - len(last_cluster) or window


def _groups(pieces: Iterator[_Piece], limit: int) -> Iterator[list[_Piece]]:
    """Groups consecutive pieces that will probably fit in one message."""
    group: list[_Piece] = []
    size = 0
    for piece in pieces:
        if group and size + piece.size > limit:
            yield group
            group, size = [], 0
        group.append(piece)
        size += piece.size + len("\n\n")
    if group:
        yield group


def _join(group: list[_Piece], limit: int, measure: Measure) -> list[str]:
    first, *rest = group
    if not rest:
        return [first.alone]
    gap = first.source[len(first.source.rstrip()) :]
    text = (first.alone + gap + "".join(piece.source for piece in rest)).rstrip()
    if measure(text) <= limit:
        return [text]
    half = len(group) // 2
    return _join(group[:half], limit, measure) + _join(group[half:], limit, measure)
