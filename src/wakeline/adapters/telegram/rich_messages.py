"""Reads a Telegram rich message. Its words become Markdown, and its tables and media become content."""

from typing import Any

from msgspec import Struct, convert

from wakeline.adapters.api import Placeholder, Table
from wakeline.adapters.telegram.media import MediaReader, label_of
from wakeline.adapters.telegram.payloads import MISSHAPEN, Payload, Peer
from wakeline.adapters.telegram.text import Body

_MAX_DEPTH = 32
_MEDIA_FIELDS = ("animation", "audio", "document", "location", "photo", "video", "voice_note")
_QUOTATIONS = frozenset({"blockquote", "expandable_blockquote", "pullquote"})
_WORDLESS = frozenset({"anchor", "paragraph", "footer"})


class _Node(Struct):
    """A block, a span of text, a list item, a cell, a caption or a button. A field of type `Any` is rich text."""

    type: str = ""
    text: Any = None
    summary: Any = None
    caption: Any = None
    credit: Any = None
    button: Any = None
    buttons: list[Any] = []
    blocks: list[Any] = []
    items: list[Any] = []
    cells: list[list[Any]] = []
    size: int = 1
    language: str = ""
    label: str = ""
    has_checkbox: bool = False
    is_checked: bool = False
    expression: str = ""
    alternative_text: str = ""
    url: str = ""
    email_address: str = ""
    phone_number: str = ""
    user: Peer | None = None


def markdown_of_blocks(rich_message: Any, body: Body) -> str:
    return _Reader(body).text(rich_message, 0)


class _Reader:
    def __init__(self, body: Body, *, quoting: bool = False) -> None:
        self._body = body
        self._quoting = quoting

    def text(self, value: Any, depth: int) -> str:
        if value is None or isinstance(value, str):
            return value or ""
        if depth > _MAX_DEPTH:
            return self._leave_out("text that is nested too deep")
        if isinstance(value, list):
            return "".join(self.text(item, depth + 1) for item in value)
        try:
            node = convert(value, _Node)
        except MISSHAPEN:
            return self._leave_out("a part of a rich message")
        if node.type in _QUOTATIONS:
            quoted = _Reader(self._body, quoting=True)._node(node, value, depth + 1)
            return "\n".join(f"> {line}" for line in quoted.splitlines())
        return self._node(node, value, depth + 1)

    def _node(self, node: _Node, fields: Payload, depth: int) -> str:
        caption = self.text(node.caption, depth)
        if node.cells:
            self._body.parts.append(Table([self._row(row, depth) for row in node.cells], caption or None))
            return ""
        media = {name: fields[name] for name in _MEDIA_FIELDS if name in fields}
        MediaReader(self._body).read(media)
        lines = [
            self.text(node.summary, depth),
            self._styled(node, self.text(node.text or node.button, depth)),
            *(self.text(child, depth) for child in (*node.blocks, *node.items, *node.buttons)),
            caption,
            node.credit and f"— {self.text(node.credit, depth)}",
        ]
        text = "\n".join(filter(None, lines))
        if node.label:
            box = ("[x] " if node.is_checked else "[ ] ") if node.has_checkbox else ""
            return f"{node.label} {box}" + text.replace("\n", "\n  ")
        is_unread = node.type and node.type not in _WORDLESS and not (text or media or node.blocks or node.text)
        return self._leave_out(f"a rich message's {label_of(node.type)}") if is_unread else text

    def _row(self, cells: list[Any], depth: int) -> list[str]:
        """A cell that spans columns is followed by empty ones, so that later cells stay under their headings."""
        row = []
        for cell in cells:
            span = cell.get("colspan") if isinstance(cell, dict) else None
            row += [self.text(cell, depth), *[""] * (min(span, 20) - 1 if isinstance(span, int) else 0)]
        return row

    def _styled(self, node: _Node, text: str) -> str:
        match node.type:
            case "heading":
                return f"{'#' * min(node.size, 6)} {text}"
            case "divider":
                return "---"
            case "pre":
                return f"```{node.language}\n{text}\n```"
            case "code":
                return f"`{text}`"
            case "strikethrough":
                return f"~~{text}~~"
            case "mention" | "text_mention" | "bot_command" if not self._quoting:
                return self._body.mention(text, node.user)
        if node.expression:
            return f"${node.expression}$"
        target = node.url or node.email_address or node.phone_number
        return f"[{text}]({target})" if target and target != text else text or node.alternative_text

    def _leave_out(self, label: str) -> str:
        self._body.parts.append(Placeholder(label))
        return ""
