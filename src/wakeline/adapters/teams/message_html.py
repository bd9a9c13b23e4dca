"""Reads a Teams message's HTML, with the same result for the Bot Framework's and Graph's copies."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from html.parser import HTMLParser

from wakeline.adapters.api import AttachedFile, BadRequest, Forward, Part, Placeholder, Quote, Table, Text, full_text

# Teams itself stops at about 100 KB.
_MAX_HTML_LENGTH = 300_000
# A quotation or table that is nested deeper is read as plain text of the one around it.
_MAX_DEPTH = 5
_BLOCKS = frozenset({"p", "div", "li", "tr", "hr", "blockquote", "table", "h1", "h2", "h3", "h4", "h5", "h6"})
_STRUCK = frozenset({"s", "strike", "del"})
# The standard parser takes quadratic time on tags that never close.
_STRAY_BRACKET = re.compile(r"""<(?!/?[a-zA-Z](?:[^<>"']|"[^"<]*"|'[^'<]*')*+>|!--[^<>]*-->)""")
_AT_TAG = re.compile(r"<at(?: [^<>]*)?>([^<>]*)</at>")
_QUOTE_TAG = re.compile(r"<quoted [^<>]*>")

ReadImage = Callable[[str, str], Part | None]
"""Gives the part for an `<img>`, from its address and its description."""


@dataclass
class Body:
    """What a message's body shows. Mentions and the reply are those of the sender's own words."""

    text: str = ""
    content: list[Part] = field(default_factory=list)
    mentions: set[str] = field(default_factory=set)
    """The mentioned names, as `mention_of` writes them."""
    reply_to_id: str | None = None
    reply_to_author_id: str | None = None
    attachment_ids: list[str] = field(default_factory=list)

    def parts(self) -> list[Part]:
        return [Text(self.text), *self.content] if self.text else self.content


def mention_of(name: str) -> str:
    return "@" + "".join(_AT_TAG.sub(r"\1", name).split())


def image_placeholder(url: str, description: str) -> Part:
    return Placeholder(f"an image: {description}" if description else "an image")


def _tidy(text: str) -> str:
    return text.replace("\xa0", " ").replace("\r\n", "\n").strip()


def read_plain(text: str) -> Body:
    shown = _AT_TAG.sub(lambda match: mention_of(match[1]), _QUOTE_TAG.sub("", text))
    return Body(_tidy(shown), mentions=set(map(mention_of, _AT_TAG.findall(text))))


def read_html(html: str, read_image: ReadImage = image_placeholder) -> Body:
    if len(html) > _MAX_HTML_LENGTH:
        raise BadRequest("The message is longer than Teams allows")
    reader = _Reader(read_image)
    try:
        reader.feed(_STRAY_BRACKET.sub("&lt;", html))
        reader.close()
    except ValueError:  # A numeric reference with thousands of digits.
        raise BadRequest("The message's HTML cannot be read") from None
    return reader.finish()


@dataclass
class _Section:
    """The message itself, or an open quotation, forward or table in it."""

    tag: str = ""
    item_type: str = ""
    pieces: list[str] = field(default_factory=list)
    content: list[Part] = field(default_factory=list)
    rows: list[list[list[str]]] = field(default_factory=list)
    """A table's cells, each as its pieces of text."""
    author: list[str] = field(default_factory=list)
    flattened: int = 0
    """How many open elements with the same tag were too deep to get a section."""

    def parts(self) -> list[Part]:
        text, author = _joined(self.pieces), _joined(self.author) or None
        if self.tag == "table":
            return [Table([[_joined(cell) for cell in row] for row in self.rows if row], text or None), *self.content]
        if self.item_type == "Forward":
            return [Forward(Body(text, self.content).parts(), author=author)]
        files = [part for part in self.content if isinstance(part, AttachedFile)]
        quoted = full_text(text, [part for part in self.content if not isinstance(part, AttachedFile)])
        return [Quote(quoted, author), *files] if quoted or author else [*files]


def _joined(pieces: list[str]) -> str:
    return _tidy("".join(pieces))


class _Reader(HTMLParser):
    def __init__(self, read_image: ReadImage) -> None:
        super().__init__()
        self._read_image = read_image
        self._body = Body()
        self._sections = [_Section()]
        self._in_mention = self._in_author = self._in_code_block = self._in_hidden = False
        self._link: tuple[str, list[str], int] | None = None
        self._list_numbers: list[int | None] = []

    def finish(self) -> Body:
        while len(self._sections) > 1:
            self._close_section()
        self._body.text, self._body.content = _joined(self._sections[0].pieces), self._sections[0].content
        return self._body

    @property
    def _pieces(self) -> list[str]:
        section = self._sections[-1]
        if self._in_author:
            return section.author
        return section.rows[-1][-1] if section.rows and section.rows[-1] else section.pieces

    @property
    def _open_quotations(self) -> int:
        return sum(section.tag == "blockquote" for section in self._sections)

    def _end_line(self) -> None:
        if self._pieces and not self._pieces[-1].endswith("\n"):
            self._pieces.append("\n")

    def _open_section(self, tag: str, item_type: str, item_id: str) -> None:
        self._end_line()
        # The outermost quotation always gets a section, or its words would count as the sender's.
        if len(self._sections) > _MAX_DEPTH and (tag == "table" or self._open_quotations):
            self._sections[-1].flattened += tag == self._sections[-1].tag
            return
        if item_type == "Reply" and not self._open_quotations:
            self._body.reply_to_id = self._body.reply_to_id or item_id or None
        self._sections.append(_Section(tag, item_type))

    def _close_section(self) -> None:
        closed = self._sections.pop()
        self._sections[-1].content += closed.parts()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        item_type, item_id = attributes.get("itemtype", "").rpartition("/")[2], attributes.get("itemid", "")
        section = self._sections[-1]
        if tag in ("blockquote", "table"):
            self._open_section(tag, item_type, item_id)
        elif attributes.get("itemprop") == "mri" and section.tag == "blockquote":
            self._in_author = True
            if section.item_type == "Reply" and self._open_quotations == 1:
                self._body.reply_to_author_id = self._body.reply_to_author_id or item_id
        elif section.tag == "table" and tag in ("tr", "td", "th"):
            if tag == "tr" or not section.rows:
                section.rows.append([])
            if tag != "tr":
                section.rows[-1].append([])
        elif tag == "at" or item_type == "Mention":
            self._in_mention = True
        elif tag == "emoji" or (tag == "img" and item_type == "Emoji"):
            self._pieces.append(attributes.get("alt") or attributes.get("title", ""))
        elif tag == "customemoji":
            self._pieces.append(f":{attributes.get('alt', '')}:")
        elif tag == "img":
            if part := self._read_image(attributes.get("src", ""), attributes.get("alt", "")):
                section.content.append(part)
        elif tag in ("video", "audio"):
            section.content.append(Placeholder(f"a {tag} clip" if tag == "video" else "an audio clip"))
        elif tag == "attachment":
            self._body.attachment_ids.append(attributes.get("id", ""))
        else:
            self._start_formatting(tag, attributes)

    def _start_formatting(self, tag: str, attributes: dict[str, str]) -> None:
        pieces = self._pieces
        if tag == "a":
            self._link = (attributes.get("href", ""), pieces, len(pieces))
        elif tag in ("pre", "codeblock"):
            self._end_line()
            self._in_code_block = True
            pieces.append("```\n")
        elif tag in ("ol", "ul"):
            start = attributes.get("start", "")[:9]
            self._list_numbers.append(None if tag == "ul" else int(start) if start.isdecimal() else 1)
        elif tag in _BLOCKS:
            self._end_line()
            if tag == "li":
                pieces.append(self._next_list_marker())
        elif tag in _STRUCK:
            pieces.append("~~")
        elif tag == "br":
            pieces.append("\n")
        elif tag in ("style", "script"):
            self._in_hidden = True

    def _next_list_marker(self) -> str:
        numbers = self._list_numbers
        indent = "  " * min(len(numbers) - 1, _MAX_DEPTH)
        if not numbers or (number := numbers[-1]) is None:
            return f"{indent}- "
        numbers[-1] = number + 1
        return f"{indent}{number}. "

    def handle_endtag(self, tag: str) -> None:
        self._in_mention = self._in_author = self._in_hidden = False
        section = self._sections[-1]
        if tag == section.tag and not section.flattened:
            self._close_section()
        elif tag == "a" and self._link:
            (target, pieces, start), self._link = self._link, None
            if target and target.rstrip("/") != "".join(pieces[start:]).strip().rstrip("/"):
                pieces.append(f" ({target})")
        elif tag in ("pre", "codeblock"):
            self._end_line()
            self._in_code_block = False
            self._pieces.append("```\n")
        elif tag in ("ol", "ul"):
            del self._list_numbers[-1:]
        elif tag in _BLOCKS:
            section.flattened -= tag == section.tag
            self._end_line()
        elif tag in _STRUCK:
            self._pieces.append("~~")
        elif tag in ("td", "th"):
            self._pieces.append("\t")

    def handle_data(self, data: str) -> None:
        is_layout = not self._in_code_block and "\n" in data and data.isspace()
        if self._in_hidden or is_layout:
            return
        if self._in_mention:
            data = mention_of(data)
            if not self._open_quotations:
                self._body.mentions.add(data)
        self._pieces.append(data)


def own_mentions(body: Body, mentions: list[tuple[str, str]]) -> set[str]:
    """Of a message's mentions, given as id and name, the ids of those that its sender wrote.

    Teams lists them apart from the text, and so also lists those inside a quotation or a forward.
    """
    others = [part for part in body.content if isinstance(part, Quote | Forward)]
    if not others:
        return {mentioned_id for mentioned_id, _ in mentions}
    return {mentioned_id for mentioned_id, name in mentions if mention_of(name) in body.mentions}
