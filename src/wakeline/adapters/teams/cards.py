"""Reads what a card shows: Adaptive, hero, thumbnail, list, receipt, sign-in and connector cards alike."""

from collections.abc import Iterator
from typing import Any

from wakeline.adapters.api import Embed, Part, Placeholder, Table, Text, full_text
from wakeline.adapters.teams.message_html import ReadImage

_MAX_DEPTH = 40
# The properties that are shown as text, across all the card schemas. Other strings are layout, ids and hidden data.
_SHOWN = frozenset(
    {"title", "subtitle", "text", "label", "placeholder", "description", "name", "value", "codeSnippet"}
    | {"activityTitle", "activitySubtitle", "activityText", "headerTitle", "url", "uri", "target"}
    | {"price", "quantity", "total", "tax", "vat", "legend", "x", "y", "xAxisTitle", "yAxisTitle", "count", "max"}
)
_HIDDEN = frozenset({"backgroundImage", "msteams", "msTeams", "refresh", "authentication", "metadata", "fallback"})
_BUTTONS = frozenset({"actions", "buttons", "potentialAction"})
_IMAGES = frozenset({"images", "image", "heroImage", "activityImage"})


def read_card(card: Any, read_image: ReadImage) -> Part:
    content: list[Part] = list(_CardReader(read_image).parts(card, 0))
    return Embed(content=content) if content else Placeholder("a card")


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool) and value != ""


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


class _CardReader:
    def __init__(self, read_image: ReadImage) -> None:
        self._read_image = read_image

    def parts(self, node: Any, depth: int) -> Iterator[Part]:
        if depth > _MAX_DEPTH:
            yield Placeholder("a deeply nested part of a card")
            return
        for element in _objects(node):
            yield from self._element(element, depth + 1)

    def _element(self, element: dict[str, Any], depth: int) -> Iterator[Part]:
        match element:
            case {"type": "Image"}:
                yield from self._images(element)
            case {"type": "Media"}:
                yield Placeholder(f"a media player {element.get('altText') or ''}".strip())
            case {"type": "RichTextBlock", "inlines": list(inlines)}:
                yield Text("".join(str(run.get("text", "") if isinstance(run, dict) else run) for run in inlines))
            case {"type": "Table", "rows": rows}:
                cells = (_objects(row.get("cells")) for row in _objects(rows))
                yield Table([[full_text("", list(self.parts(cell, depth))) for cell in row] for row in cells])
            case _:
                for key, value in element.items():
                    yield from self._property(key, value, depth)

    def _property(self, key: str, value: Any, depth: int) -> Iterator[Part]:
        if key == "facts":
            for fact in _objects(value):
                yield Text(f"{fact.get('title') or fact.get('name') or fact.get('key') or ''}: {fact.get('value', '')}")
        elif key in _BUTTONS:
            for button in _objects(value):
                yield from self._button(button, depth)
        elif key == "choices":
            yield Text("Choices: " + ", ".join(str(it.get("title") or it.get("display")) for it in _objects(value)))
        elif key in _IMAGES:
            yield from self._images({"url": value} if isinstance(value, str) else value)
        elif key in ("selectAction", "tap"):
            yield from (Text(link) for action in _objects(value) if (link := _link_of(action)))
        elif key in _SHOWN and _is_scalar(value):
            yield Text(str(value))
        elif key not in _HIDDEN:
            yield from self.parts(value, depth)

    def _button(self, button: dict[str, Any], depth: int) -> Iterator[Part]:
        yield Text(f"[Button: {button.get('title') or button.get('name') or ''}] {_link_of(button)}".strip())
        for key in ("card", "inputs", "actions"):
            if key in button and depth <= _MAX_DEPTH:
                yield from self._property(key, button[key], depth + 1)

    def _images(self, images: Any) -> Iterator[Part]:
        for image in _objects(images):
            description = image.get("altText") or image.get("alt") or image.get("title") or ""
            if part := self._read_image(str(image.get("url") or image.get("image") or ""), str(description)):
                yield part


def _link_of(action: dict[str, Any]) -> str:
    """The address that an action opens. What other actions submit is hidden from the person."""
    match action:
        case {"url": str(url)} | {"type": "openUrl", "value": str(url)} | {"targets": [{"uri": str(url)}, *_]}:
            return url
        case {"@type": "ViewAction", "target": [str(url), *_]}:
            return url
    return ""
