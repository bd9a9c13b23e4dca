"""Makes the beginning of a reply safe to show."""

import re
from collections.abc import Callable

from wakeline.common.markdown import blocks, split_code_spans, split_lines
from wakeline.common.mentions import with_mentions_broken
from wakeline.wire.daemon import NO_REPLY, is_silent
from wakeline.wire.text import without_bom

_MORE = " …"
_MENTION = re.compile(r"(?<!\w)@\w|<@|<at\b|\btg://user", re.IGNORECASE)
_UNFINISHED_TAIL = re.compile(r"(?:<[^\s<>]{0,300}|&#?\w{0,8}|\\|\btg:/?/?[a-z]{0,3})\Z")
_UNFINISHED_LINK = re.compile(r"!?\[([^\[\]]{0,300})(?:\](?:\([^()\s]{0,2000})?)?\Z")
_MARKERS_ONLY = re.compile(r"[\s>#*+\-=_~`|:]*(?:\d{1,9}[.)]?\s*)?")
_INLINE_MARK = re.compile(r"\\.|https?://[^\s*`]+|`+|\*+|_+|~~+")
_NOT_MARGIN = re.compile(r"[^>\s]")


def cleaned(raw: str, *, append_only: bool = False) -> str:
    """Returns `raw` as well-formed Markdown without anything that may yet become `NO_REPLY`. It may be empty.

    Open markup is closed. With `append_only` it is held back instead, so that later results extend this one.
    """
    if is_silent(raw):
        return ""
    lines = split_lines(without_bom(raw).strip())
    last_is_whole = raw.rstrip(" \t").endswith("\n")
    if any(is_silent(lines[-1] + NO_REPLY[written:]) for written in range(len(NO_REPLY))):
        lines, last_is_whole = split_lines("\n".join(lines[:-1]).rstrip()), True
    if closing := _closing_fence(lines):
        return "\n".join(lines if append_only else [*lines, closing])
    if not last_is_whole and not _is_fence(lines[-1]):
        lines[-1] = _finished_line(lines[-1], append_only)
    text = "\n".join(lines).rstrip()
    before, _, last = text.rpartition("\n")
    # A table's header is only a row of bars until the next line has arrived.
    return before.rstrip() if _is_row(last) and not _is_row(before.rpartition("\n")[2]) else text


def for_provider(raw: str, limit: int, measure: Callable[[str], int], *, append_only: bool) -> str:
    """Returns the cleaned text with its mentions broken. Of a text past the limit, only the beginning is kept."""
    length = min(len(raw), limit)
    while length:
        text = with_mentions_broken(cleaned(raw[:length], append_only=append_only))
        if text and length < len(raw) and not append_only:
            text += f"\n{_MORE.strip()}" if _is_fence(text.rpartition("\n")[2]) else _MORE
        size = measure(text)
        if size <= limit:
            return text
        length = min(length * limit // size, length * 19 // 20)
    return ""


def mentions_somebody(text: str) -> bool:
    if not _MENTION.search(text):
        return False
    lines = split_lines(text)
    prose = (line for block in blocks(text) if block.kind != "fence" for line in lines[block.first : block.end])
    return any(_MENTION.search(part) for line in prose for part in split_code_spans(line)[::2])


def _is_row(line: str) -> bool:
    return line.lstrip().startswith("|")


def _is_fence(line: str) -> bool:
    return line.lstrip("> \t").startswith(("```", "~~~"))


def _closing_fence(lines: list[str]) -> str | None:
    """Returns the line that would close the code block in which `lines` end, if there is one."""
    text = "\n".join(lines)
    if "```" not in text and "~~~" not in text:
        return None
    found = blocks(text)
    if not found or found[-1].kind != "fence" or found[-1].end < len(lines):
        return None
    block, last = found[-1], lines[-1].strip("> \t")
    if block.first < len(lines) - 1 and last.startswith(block.marker) and not last.strip(block.marker):
        return None
    return _NOT_MARGIN.sub(" ", lines[block.first].partition(block.marker)[0]) + block.marker


def _finished_line(line: str, append_only: bool) -> str:
    """Closes or holds back the markup of the line that is being written."""
    if _is_row(line) or _MARKERS_ONLY.fullmatch(line):
        return ""
    if "`" not in split_code_spans(line)[-1]:
        line = _UNFINISHED_LINK.sub("" if append_only else r"\1", _UNFINISHED_TAIL.sub("", line))
    line = line.rstrip()
    opened = _open_marks(line)
    if append_only:
        line = line[: opened[0][0]] if opened else line
        return "" if _MARKERS_ONLY.fullmatch(line) else line
    # A mark with nothing after it yet is dropped, since an empty pair would show as it is.
    while opened and opened[-1][0] + len(opened[-1][1]) >= len(line):
        line = line[: opened.pop()[0]].rstrip()
    return line + "".join(mark for _, mark in reversed(opened))


def _open_marks(line: str) -> list[tuple[int, str]]:
    """Returns the position and text of each emphasis or code mark that is still open, outermost first."""
    opened: list[tuple[int, str]] = []
    for match in _INLINE_MARK.finditer(line):
        run, start = match[0], match.start()
        if opened and opened[-1][1][0] == "`":
            if run == opened[-1][1]:
                opened.pop()
        elif run[0] == "`":
            opened.append((start, run))
        elif run[0] in "*_~":
            before, after = line[start - 1 : start] or " ", line[match.end() : match.end() + 1]
            left = len(run)
            while left and opened and opened[-1][1] == run[0] and not before.isspace():
                opened.pop()
                left -= 1
            # In `snake_case` and `2*3`, a single mark inside a word opens nothing.
            in_word = before.isalnum() and (run[0] == "_" or run == "*") and after
            if not after.isspace() and not in_word:
                opened += [(position, run[0]) for position in range(match.end() - left, match.end())]
    return opened
