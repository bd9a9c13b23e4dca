"""Escapes the characters of a reply that Markdown would swallow although they were not meant as formatting.

Models write `__init__.py`, `2*3*4` and `C:\\Users\\.ssh` outside code. The parser says what is prose and what it would
take for markup, and the characters around each mark say whether it was meant.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from wakeline.common.markdown import blocks, is_parsable, spans, split_code_spans, split_lines


@dataclass(frozen=True)
class Dialect:
    """How one renderer differs from CommonMark with tables and strikethrough."""

    special: str = "(?!)"
    """A pattern for the ASCII punctuation in prose that this renderer would also take for markup."""
    escape: Callable[[str], str] = "\\{}".format
    """Writes one character so that it is shown as it is."""
    links: str = "https?://|mailto:"
    """A pattern for the start of the targets that it can link to. Any other link is shown as it was written."""
    autolinks: bool = True
    """Whether it takes `<https://…>` for a link."""


_PUNCTUATION = r"[!-/:-@\[-`{-~]"
_WORD_WITH_BACKSLASH = re.compile(r"(?<!\S)[^\s\\]*+\\\S*+")
_PATH_OR_PATTERN = re.compile(r"\\[^\W_]|\b[A-Za-z]:\\|^\.{1,2}\\|^\\$")
_ESCAPE = re.compile(
    r"(?P<meant>\\[`|]|\\\\(?=[<*\[])|^\\[-+]|(?<=\d)\\[.)]$)|(?P<usual>\\[*_~<>\[\]#$&!])|(?P<quote>\\\")|\\"
)
# Each of these is replaced by `%` before parsing, so that the parser reads it as prose.
_NOT_MARKUP = re.compile(
    r"<(?![A-Za-z][A-Za-z0-9+.-]{1,31}://[^\x00- <>]*+>|[\w.+-]++@[A-Za-z0-9.-]++>)(?<!\]\(<)"
    r"|(?<!~)~(?!~)|^>(?=[=\d]|>> \S)|\x00",
    re.MULTILINE,
)
_LABEL = re.compile(r"\[([^\[\]\n]{1,200})\]")
_DEFINITION = re.compile(rf"^ {{0,3}}{_LABEL.pattern}:", re.MULTILINE)
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_ITEM_NUMBER = re.compile(r" *(\d{1,9})[.)]")
_MARK_LENGTHS = {"Emphasis": 1, "Strong": 2, "Strikethrough": 2}
_IDENTIFIER = re.compile(r"__\w+__", re.ASCII)
_IN_PROSE = (
    r"(?P<url>https?://[^\s<>]*[^\s<>.,:;!?'\")\]*])"
    rf"|(?P<backslash>\\(?:{_PUNCTUATION}|$))"
    r"|(?P<harmless>(?<=[^\W_])_(?=[^\W_])|(?<=\S )[*_](?= ))"
    r"|[*_]|~~+|&(?=#?\w{1,32};)|^>(?=[=\d]|>> )"
)
_MAY_BE_LOST = r"[*_~\\&|]|\][(:]|^>|^ *\d+[.)] "
_CLOSING_TILDE = re.compile(r"[^\s~]~(?!~)")
_COMMONMARK = Dialect()


def keep_visible(markdown: str, dialect: Dialect = _COMMONMARK) -> str:
    """Returns Markdown that shows every character of `markdown`, except the marks of the formatting that was meant."""
    if not re.search(f"{_MAY_BE_LOST}|{dialect.special}", markdown, re.MULTILINE):
        return markdown
    if not is_parsable(markdown):
        return re.sub(dialect.special, lambda mark: "".join(map(dialect.escape, mark[0])), markdown)
    markdown = _with_whole_rows(markdown)
    # The parser counts in bytes of UTF-8. Read as Latin-1, the text has one character for each of them.
    source = markdown.encode(errors="surrogatepass").decode("latin-1")
    masked = _masked(markdown)
    reading = _Reading(source, masked, dialect)
    edits = {at: (at + 1, dialect.escape(source[at])) for at in reading.false_marks}
    tilde = "|~" if source.count("~") > 1 and _CLOSING_TILDE.search(source) else ""
    pattern = re.compile(f"{_IN_PROSE}{tilde}|{dialect.special}", re.MULTILINE | re.ASCII)
    for start, end in reading.prose():
        at = start
        while found := pattern.search(source, at, end):
            at, text = found.end(), found[0]
            if found["backslash"]:
                is_meant = reading.masked[found.start()] == "\\"
                if not is_meant:
                    at = found.start() + 1
                text = dialect.escape(text[-1] if is_meant else "\\")
            elif found["url"]:
                # An escape would become part of the address, so the address is marked as a link instead.
                if not re.search(r"[*~]|\W_|_\W|__|&\w+;", text) or reading.in_link[found.start()]:
                    continue
                label = re.sub(r"[*_~&\[\]]", lambda mark: dialect.escape(mark[0]), text)
                text = f"<{text}>" if dialect.autolinks else f"[{label}]({text})"
            elif found["harmless"]:
                continue
            else:
                text = "".join(map(dialect.escape, text))
            edits[found.start()] = (at, text)
    parts, done = [], 0
    for start, (end, text) in sorted(edits.items()):
        if start >= done:
            parts += [source[done:start], text]
            done = end
    return "".join([*parts, source[done:]]).encode("latin-1").decode(errors="surrogatepass")


def _with_whole_rows(markdown: str) -> str:
    """Escapes the bars that would give a row more cells than its header, since the extra cells would be dropped."""
    tables = [block for block in blocks(markdown) if block.kind == "table"] if "|" in markdown else []
    lines = split_lines(markdown)
    for table in tables:
        width = len(re.findall("-+", lines[table.first + 1]))
        for number in range(table.first + 2, table.end):
            parts = split_code_spans(lines[number])
            parts[1::2] = [_CELL_BORDER.sub(r"\\|", code) for code in parts[1::2]]
            row = "".join(parts).rstrip()
            margin = re.match(r"[\s>]*\|?", row)
            start, end = margin.end() if margin else 0, len(row.removesuffix("|"))
            cells = _CELL_BORDER.split(row[start:end])
            kept = [*cells[: width - 1], "\\|".join(cells[width - 1 :])] if len(cells) > width else cells
            lines[number] = row[:start] + "|".join(kept) + row[max(start, end) :]
    return "\n".join(lines) if tables else markdown


def _masked(markdown: str) -> str:
    """The text for the parser, of the same length in bytes, without what is known in advance not to be markup."""
    text = re.sub("[\ud800-\udfff]", "\ufffd", re.sub(r"\r(?!\n)", "\n", markdown))
    text = _NOT_MARKUP.sub("%", _WORD_WITH_BACKSLASH.sub(_without_literal_backslashes, text))
    used = {label.lower() for label in _LABEL.findall(_DEFINITION.sub("", text))}
    return _DEFINITION.sub(lambda it: it[0] if it[1].lower() in used else it[0].replace("[", "%", 1), text)


def _without_literal_backslashes(word: re.Match[str]) -> str:
    is_path = _PATH_OR_PATTERN.search(word[0])

    def masked(escape: re.Match[str]) -> str:
        if escape["meant"] or (escape["usual"] and not is_path):
            return escape[0]
        # A bare quotation mark would end a link's title.
        return "//" if escape["quote"] else "/" + escape[0][1:]

    return _ESCAPE.sub(masked, word[0])


class _Reading:
    """What the parser makes of each byte of the text."""

    def __init__(self, source: str, masked: str, dialect: Dialect) -> None:
        self._source = source
        self.masked = masked.encode().decode("latin-1")
        self._is_prose = bytearray(len(source))
        self.in_link = bytearray(len(source))
        self.false_marks: list[int] = []
        """Where a link, a definition or a list item begins that was not meant as one."""
        numbers: list[list[int]] = []
        verbatim_until = 0
        for name, value, start, end in spans(masked):
            if start < verbatim_until and name != "End":
                continue
            if name == "Text":
                self._add_text(start, end)
            elif name == "CodeBlock" or (name == "Link" and value["link_type"] in ("Autolink", "Email")):
                verbatim_until = end
            elif name in _MARK_LENGTHS and not self._is_meant(start, end, _MARK_LENGTHS[name]):
                self._add_prose(start, start + _MARK_LENGTHS[name])
                self._add_prose(end - _MARK_LENGTHS[name], end)
            elif name in ("Link", "Image"):
                self._add_link(value, start + (name == "Image"), end, dialect)
            elif name == "List":
                numbers.append([])
            elif name == "End" and isinstance(value, dict) and "List" in value:
                numbers.pop()
            elif name == "Item" and (item := _ITEM_NUMBER.match(source, start)):
                # A renderer counts on from the first number. Only `1. 1. 1.` asks for that.
                earlier, number = numbers[-1], int(item[1])
                if earlier and number not in (earlier[0], earlier[0] + len(earlier)):
                    self.false_marks.append(item.end() - 1)
                else:
                    earlier.append(number)
        hidden = (it.start(1) - 1 for it in _DEFINITION.finditer(source))
        self.false_marks += [at for at in hidden if self.masked[at] == "%" and self._is_prose[at]]

    def prose(self) -> Iterator[tuple[int, int]]:
        return (run.span() for run in re.finditer(b"\x01+", self._is_prose))

    def _add_prose(self, start: int, end: int) -> None:
        self._is_prose[start:end] = b"\x01" * (end - start)

    def _add_text(self, start: int, end: int) -> None:
        """The parser leaves an escape's backslash out of the text that follows it."""
        self._add_prose(start - (self.masked[start - 1 : start] == "\\"), end)

    def _add_link(self, link: dict[str, str], start: int, end: int, dialect: Dialect) -> None:
        target = link["dest_url"]
        is_call = re.match(r"[\w\])]", self._source[start - 1 : start], re.ASCII) and ":" not in target
        if link["link_type"] == "Inline" and (is_call or not re.match(dialect.links, target, re.IGNORECASE)):
            self.false_marks.append(start)
            self._add_prose(self._source.rfind("](", start, end), end)
        else:
            self.in_link[start:end] = b"\x01" * (end - start)

    def _is_meant(self, start: int, end: int, length: int) -> bool:
        """Formatting stands apart from its neighbours. A mark inside a name, a path or a formula does not."""
        source = self._source
        before, after = source[start - 1 : start], source[end : end + 2]
        first, last = source[start + length], source[end - length - 1]
        if re.match(r"[A-Za-z0-9/\\)\]]", before) or (last in "/\\(" and after[:1] in ("/", ".", ")", "*")):
            return False
        if source[start] == "_":
            is_name = _IDENTIFIER.fullmatch(source, start, end) or re.match(r"[./\\][A-Za-z0-9_]", after)
            return not (is_name or before == ".")
        is_argument = before == "(" and source[start - 2 : start - 1].isalnum()
        is_quoted = first == last == before and first in "'\""
        return length == 2 or not (is_argument or is_quoted or first in ")," or re.match("[A-Za-z0-9(]", after))
