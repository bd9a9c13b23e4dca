"""Turns an HTML mail into plain text, in linear time. A quotation becomes lines that start with `>`."""

import html
import re

# No alternative can fail after it has read past the next `<`, so no part of the page is read twice.
_TOKEN = re.compile(
    r"<!--.*?(?:-->|\Z)|<(?P<hidden>style|script|title)\b.*?(?:</(?P=hidden)\s*+>|\Z)|<[!?][^<>]*+>"
    r"|<(?P<end>/?)(?P<tag>[a-z][\w:]*+)(?P<attributes>[^<>]*+)>|(?P<text>[^<]++|<)",
    re.IGNORECASE | re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""\s(href|alt)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S++))""", re.IGNORECASE)
_HUGE_REFERENCE = re.compile(r"&#\d{10,}")
_SPACES = re.compile(r"[ \t\r\n]+")
_LINES = frozenset({"div", "li", "tr", "hr", "dt", "dd", "blockquote"})
_PARAGRAPHS = frozenset({"p", "pre", "table", "h1", "h2", "h3", "h4", "h5", "h6"})
_DEEPEST_QUOTE = 5


def html_to_text(page: str) -> str:
    writer = _Writer()
    for token in _TOKEN.finditer(page):
        if token["text"]:
            writer.write(_unescape(token["text"]))
        elif token["tag"] and token["end"]:
            writer.close(token["tag"].lower())
        elif token["tag"]:
            found = _ATTRIBUTE.findall(token["attributes"])
            writer.open(token["tag"].lower(), {name.lower(): _unescape("".join(value)) for name, *value in found})
    writer.end_line()
    return re.sub(r"\n{3,}", "\n\n", "\n".join(writer.lines)).strip()


def _unescape(text: str) -> str:
    return html.unescape(_HUGE_REFERENCE.sub("\ufffd", text))


class _Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._pieces: list[str] = []
        self._quotes = 0
        self._preformatted = False
        self._link = ""

    def write(self, text: str) -> None:
        if not self._preformatted:
            text = _SPACES.sub(" ", text)
            text = text if self._pieces else text.lstrip(" ")
        for number, line in enumerate(text.split("\n")):
            if number:
                self.end_line(even_if_empty=True)
            if line:
                self._pieces.append(line)

    def end_line(self, *, even_if_empty: bool = False) -> None:
        if self._pieces or even_if_empty:
            line = "> " * min(self._quotes, _DEEPEST_QUOTE) + "".join(self._pieces)
            self.lines.append(line.replace("\xa0", " ").rstrip())
        self._pieces = []

    def open(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in _LINES or tag in _PARAGRAPHS or tag == "br":
            self.end_line(even_if_empty=tag == "br")
        match tag:
            case "blockquote":
                self._quotes += 1
            case "pre":
                self._preformatted = True
            case "a":
                self._link = attributes.get("href", "")
            case "li":
                self.write("- ")
            case "td" | "th" if self._pieces:
                self.write(" | ")
            case "s" | "del" | "strike":
                self.write("~~")
            case "img" if attributes.get("alt"):
                self.write(f"[image: {attributes['alt']}]")

    def close(self, tag: str) -> None:
        if tag in _LINES or tag in _PARAGRAPHS:
            self.end_line()
        if tag in _PARAGRAPHS:
            self.end_line(even_if_empty=True)
        match tag:
            case "blockquote":
                self._quotes = max(self._quotes - 1, 0)
            case "pre":
                self._preformatted = False
            case "s" | "del" | "strike":
                self.write("~~")
            case "a":
                target, self._link = self._link.removeprefix("mailto:"), ""
                if target and target.rstrip("/") not in "".join(self._pieces[-1:]):
                    self.write(f" ({target})")
