"""Converts a Teams message's HTML to plain text, with the same result for the Bot Framework's and Graph's copies."""

import re
from dataclasses import dataclass
from html.parser import HTMLParser

from wakeline.adapters.api import BadRequest

# Teams itself stops at about 100 KB.
_MAX_HTML_LENGTH = 300_000
_BLOCKS = frozenset({"p", "div", "li", "tr", "blockquote", "pre", "h1", "h2", "h3", "h4", "h5", "h6"})
# The standard parser takes quadratic time on tags that never close.
_STRAY_BRACKET = re.compile(r"""<(?!/?[a-zA-Z](?:[^<>"']|"[^"<]*"|'[^'<]*')*+>|!--[^<>]*-->)""")
_AT_TAG = re.compile(r"<at(?: [^<>]*)?>([^<>]*)</at>")
_QUOTE_TAG = re.compile(r"<quoted [^<>]*>")


@dataclass(frozen=True)
class ParsedText:
    text: str
    quoted_id: str | None = None
    quoted_author_id: str | None = None
    image_urls: tuple[str, ...] = ()


def _mention(name: str) -> str:
    return "@" + "".join(name.split())


def _tidy(text: str) -> str:
    return text.replace("\xa0", " ").replace("\r\n", "\n").strip()


def read_plain(text: str) -> ParsedText:
    return ParsedText(_tidy(_AT_TAG.sub(lambda match: _mention(match[1]), _QUOTE_TAG.sub("", text))))


def read_html(html: str) -> ParsedText:
    if len(html) > _MAX_HTML_LENGTH:
        raise BadRequest("The message is longer than Teams allows")
    reader = _HtmlToText()
    try:
        reader.feed(_STRAY_BRACKET.sub("&lt;", html))
        reader.close()
    except ValueError:  # A numeric reference with thousands of digits.
        raise BadRequest("The message's HTML cannot be read") from None
    return ParsedText(_tidy("".join(reader.parts)), reader.quoted_id, reader.quoted_author_id, tuple(reader.image_urls))


class _HtmlToText(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.image_urls: list[str] = []
        self.quoted_id: str | None = None
        self.quoted_author_id: str | None = None
        self._in_quote = self._in_mention = self._in_code_block = False
        self._link: tuple[str, int] | None = None

    def _end_line(self) -> None:
        if self.parts and not self.parts[-1].endswith("\n"):
            self.parts.append("\n")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        item_type = attributes.get("itemtype", "").rpartition("/")[2]
        if self._in_quote:
            if attributes.get("itemprop") == "mri":
                self.quoted_author_id = attributes.get("itemid")
        elif tag == "blockquote" and item_type == "Reply":
            self._in_quote, self.quoted_id = True, attributes.get("itemid")
        elif tag == "at" or item_type == "Mention":
            self._in_mention = True
        elif tag == "emoji" or (tag == "img" and item_type == "Emoji"):
            self.parts.append(attributes.get("alt", ""))
        elif tag == "img":
            self.image_urls.append(attributes.get("src", ""))
        elif tag == "a":
            self._link = (attributes.get("href", ""), len(self.parts))
        elif tag in ("pre", "codeblock"):
            self._end_line()
            self._in_code_block = True
            self.parts.append("```\n")
        elif tag in _BLOCKS:
            self._end_line()
            if tag == "li":
                self.parts.append("- ")
        elif tag == "br":
            self.parts.append("\n")

    def handle_endtag(self, tag: str) -> None:
        if self._in_quote:
            self._in_quote = tag != "blockquote"
        elif tag == "a" and self._link:
            (target, start), self._link = self._link, None
            if target and target.rstrip("/") != "".join(self.parts[start:]).strip().rstrip("/"):
                self.parts.append(f" ({target})")
        elif tag in ("pre", "codeblock"):
            self._end_line()
            self._in_code_block = False
            self.parts.append("```\n")
        elif tag in _BLOCKS:
            self._end_line()
        elif tag in ("td", "th"):
            self.parts.append("\t")
        self._in_mention = False

    def handle_data(self, data: str) -> None:
        is_layout = not self._in_code_block and "\n" in data and data.isspace()
        if not (self._in_quote or is_layout):
            self.parts.append(_mention(data) if self._in_mention else data)
